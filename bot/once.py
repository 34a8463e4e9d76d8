"""Doing a thing once however often it arrives, and noting attempts that were refused."""

from typing import Any

from engine.errors import LeewayError, NotAllowed
from engine.store.models import Receipt
from engine.store.transactions import Tx


async def receipt_for(event_id: str) -> Receipt | None:
    return await Receipt.get_or_none(id=event_id)


async def keep_receipt(
    tx: Tx, event_id: str, reply: dict[str, Any] | None = None, fingerprint: str = ""
) -> None:
    await Receipt.create(id=event_id, at=tx.now, reply=reply, fingerprint=fingerprint)


async def note_refusal(tx: Tx, error: LeewayError, who: str) -> None:
    """In a write of its own, since the refused one is rolled back."""
    if isinstance(error, NotAllowed):
        tx.journal("refused", error.subject, who, reason=str(error))
