"""Noting attempts that were refused."""

from engine.errors import LeewayError, NotAllowed
from engine.store.transactions import Tx


async def note_refusal(tx: Tx, error: LeewayError, who: str) -> None:
    """In a write of its own, since the refused one is rolled back."""
    if isinstance(error, NotAllowed):
        tx.journal("refused", error.subject, who, reason=str(error))
