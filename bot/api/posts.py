"""What every POST has in common: a checked body, one commit, and an optional idempotency key."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ValidationError

from bot.api.problems import LARGEST_BODY, Rejected, unreadable
from bot.api.schemas import RequestView
from bot.refusals import note_refusal
from engine.errors import Invalid, NotAllowed, NotFound
from engine.store.database import Store
from engine.store.models import Receipt, Request
from engine.store.transactions import Tx

M = TypeVar("M", bound=BaseModel)


async def read(http: web.Request, model: type[M]) -> M:
    if (http.content_length or 0) > LARGEST_BODY:
        raise web.HTTPRequestEntityTooLarge(LARGEST_BODY, http.content_length or 0)
    try:
        return model.model_validate_json(await http.read())
    except ValidationError as error:
        raise unreadable(error) from None


async def commit(
    store: Store, http: web.Request, caller: str, view: type[M], change: Callable[[Tx], Awaitable[M]]
) -> M:
    """Apply the change, unless this caller has sent this idempotency key before."""
    key = http.headers.get("Idempotency-Key")
    if key and len(key) > 255:
        raise Rejected(400, "An Idempotency-Key may be 255 characters at most.")
    try:
        if not key:
            return await store.write(change)
        said = json.dumps([http.path, json.loads(await http.read() or "{}")], sort_keys=True)
        fingerprint = hashlib.sha256(said.encode()).hexdigest()
        return await store.write(_first_time, f"key {caller} {key}", fingerprint, view, change)
    except NotAllowed as error:
        await store.write(note_refusal, error, caller)
        raise


async def _first_time(
    tx: Tx, event_id: str, fingerprint: str, view: type[M], change: Callable[[Tx], Awaitable[M]]
) -> M:
    if not (receipt := await Receipt.find(event_id)):
        reply = await change(tx)
        kept = reply.model_dump(mode="json", include={"id"} if view is RequestView else None)
        await Receipt(id=event_id, at=tx.now, reply=kept, fingerprint=fingerprint).put()
        return reply
    if receipt.fingerprint != fingerprint:
        raise Invalid("This Idempotency-Key was already used for a different call.")
    if view is RequestView and receipt.reply:
        # A caller acts on the status, so a repeat gets the request as it is now.
        if not (request := await Request.find(receipt.reply["id"])):
            raise NotFound("That call was made, and its request is no longer kept.")
        return view.model_validate(RequestView.of(request))
    return view.model_validate(receipt.reply)
