"""Doing a thing once however often it arrives, and noting attempts that were refused."""

from engine.errors import LeewayError, NotAllowed
from engine.store.models import Receipt
from engine.store.transactions import Tx


async def is_first(tx: Tx, event_id: str) -> bool:
    if await Receipt.find(event_id):
        return False
    await Receipt(id=event_id, at=tx.now).put()
    return True


async def note_refusal(tx: Tx, error: LeewayError, who: str) -> None:
    """In a write of its own, since the refused one is rolled back."""
    if isinstance(error, NotAllowed):
        tx.journal("refused", error.subject, who, reason=str(error))
