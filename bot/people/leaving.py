"""What becomes of all that a name held, when its person goes."""

import secrets

from engine.act.requests import Requests
from engine.act.standing import can_cancel
from engine.config.settings import Settings
from engine.deliver import deliveries
from engine.deliver.directory import Directory
from engine.deliver.messages import REROUTE, inbox_of
from engine.memory.scrubbing import SCRUB
from engine.observe.live import pass_on_overrides
from engine.permit.evidence import Record
from engine.permit.grants import Grants
from engine.store.housekeeping import REMOVED, rename
from engine.store.models import (
    Account,
    Checkpoint,
    Delivery,
    Grant,
    Learning,
    Memory,
    Message,
    Nudge,
    Plan,
    Profile,
    Request,
    Task,
    Token,
)
from engine.store.rows import marks
from engine.store.transactions import Tx

_UNSENT = "state IN ('held', 'digest', 'taken', 'sending', 'failed')"


async def retire(tx: Tx, settings: Settings, name: str, by: str) -> None:
    """End every right that the name has, and file its history under one that nobody can take."""
    await _redirect_messages(tx, settings, name)
    await _end_keys(tx, name, by)
    await revoke_grants(tx, name, by)
    for task in await Task.where("owner = ? AND state != 'deleted'", name):
        task.state, task.next_at = "deleted", None
        await task.put()
        tx.journal("task.deleted", task.id, by)
    await Token.filter(subject=name).delete()
    await Profile.filter(name=name).delete()
    for model in (Account, Checkpoint, Learning, Nudge, Plan):
        await model.filter(person=name).delete()
    if await Memory.filter(person=name).delete():
        tx.schedule(SCRUB)
    await pass_on_overrides(tx, name, settings.owner)
    await rename(name, f"{name}{REMOVED}{secrets.token_hex(3)})")
    tx.forget(f"recipient {name}")
    # Their open pages wake, and find the session gone.
    tx.signal(inbox_of(name))


async def revoke_grants(tx: Tx, name: str, by: str) -> None:
    grants = Grants(Record())
    for grant in await Grant.where("? IN (holder, granted_by, requester) AND ends_at > ?", name, tx.now):
        await grants.revoke(tx, grant, by=by)


async def _end_keys(tx: Tx, name: str, by: str) -> None:
    for key in await Token.where("purpose = 'key'"):
        # With an empty list, a key would reach the owner, which it was never allowed to.
        if key.acts_as == name or key.users == [name]:
            await key.delete()
            tx.journal("key.revoked", key.subject, by)
            await revoke_grants(tx, key.subject, by)
        elif name in key.users:
            key.users = [user for user in key.users if user != name]
            await key.put()


async def _redirect_messages(tx: Tx, settings: Settings, name: str) -> None:
    """What programs sent and they never got is the owner's. Reminders and the like were theirs alone."""
    keys = [key.name for key in settings.api_keys] + [
        key.subject for key in await Token.where("purpose = 'key'")
    ]
    told = f"kind IN ('notification', 'suggestion') AND sender IN ({marks(keys)})"
    for message in await Message.where(f"recipient = ? AND {_UNSENT} AND {told}", name, *keys):
        await deliveries.cancel_unsent(message)
        message.recipient, message.state = settings.owner, "held"
        message.deliver_at = None
        await message.put()
        tx.schedule(REROUTE, settings.owner)
    await Delivery.sql(
        "UPDATE delivery SET state = 'cancelled' WHERE recipient = ? AND state = 'waiting'", name
    )
    await Message.sql(f"UPDATE message SET state = 'dropped' WHERE recipient = ? AND {_UNSENT}", name)
    # Without a key, the cards in their chat no longer follow what the owner does.
    await Message.filter(recipient=name).update(key=None, open=False)


async def hand_over(requests: Requests, directory: Directory, tx: Tx) -> None:
    """Withdraw what removed people and their tasks asked for, and give the owner what else is unfinished."""
    gone = f"%{REMOVED}%"
    unfinished = "(status = 'pending' OR outcome IN ('queued', 'running', 'accepted', 'unknown'))"
    theirs = "asked_by LIKE ? OR requester LIKE ? OR id IN (SELECT running FROM task WHERE owner LIKE ?)"
    for request in await Request.where(f"{unfinished} AND ({theirs})", gone, gone, gone):
        if request.status == "pending" or can_cancel(request):
            await requests.withdraw(tx, request.id)
    # Those that are pending are reviewed next, as after any change of who may answer.
    for request in await Request.where(f"{unfinished} AND status != 'pending' AND holder LIKE ?", gone):
        request.addressee = request.holder = directory.owner
        request.approvers = [directory.owner]
        await request.put()
        if request.outcome == "unknown":
            await requests.report(tx, request, directory.owner, trouble=True)
