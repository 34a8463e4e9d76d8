"""Moving all that is filed under one person's name to another name."""

from tortoise import Model

from engine.config.settings import DEFAULT_OWNER, Settings
from engine.store.facts import fact_named
from engine.store.models import (
    Account,
    Checkpoint,
    Delivery,
    Dismissal,
    Evidence,
    Grant,
    Guardrail,
    Learning,
    Memory,
    Message,
    Nudge,
    Plan,
    Profile,
    Request,
    SyncState,
    Task,
    Thought,
    Token,
)
from engine.store.transactions import Tx

# No name can hold this, so nobody can ever be given what is filed under it.
REMOVED = " (removed "
_NAMES_A_PERSON: tuple[tuple[type[Model], str], ...] = (
    (Account, "person"),
    (Checkpoint, "person"),
    (Delivery, "recipient"),
    (Dismissal, "person"),
    (Evidence, "holder"),
    (Evidence, "requester"),
    (Grant, "granted_by"),
    (Grant, "holder"),
    (Grant, "requester"),
    (Guardrail, "holder"),
    (Guardrail, "made_by"),
    (Learning, "person"),
    (Memory, "person"),
    (Message, "recipient"),
    (Nudge, "person"),
    (Plan, "person"),
    (Request, "addressee"),
    (Request, "answered_by"),
    (Request, "asked_by"),
    (Request, "holder"),
    (Request, "requester"),
    (SyncState, "paused_by"),
    (Task, "owner"),
    (Thought, "person"),
    (Token, "acts_as"),
    (Token, "subject"),
)


async def rename(old: str, new: str) -> None:
    for model, column in _NAMES_A_PERSON:
        await model.filter(**{column: old}).update(**{column: new})
    await Profile.sql("UPDATE profile SET name = ? WHERE name = ?", new, old)
    for column in ("approvers", "told"):
        await Request.filter(**{column: [old]}).update(**{column: [new]})
    for key in await Token.where("purpose = 'key'"):
        key.users = [new if user == old else user for user in key.users]
        await key.put()


async def adopt_default_owner(tx: Tx, settings: Settings) -> None:
    """When a first config gives the owner a name, their pairing, inbox and grants go with them."""
    fact = await fact_named("owner", name=settings.owner)
    if fact.value["name"] == DEFAULT_OWNER and DEFAULT_OWNER not in (*settings.users, *settings.rooms):
        await rename(DEFAULT_OWNER, settings.owner)
        tx.journal("owner.named", settings.owner)
    fact.value = {"name": settings.owner}
    await fact.put()
