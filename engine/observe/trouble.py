"""A trigger that cannot do its work says so, once a day at most."""

from datetime import timedelta

from engine.config.triggers import Trigger
from engine.deliver.cards import Card
from engine.deliver.directory import Directory
from engine.deliver.messages import Messages, draft
from engine.store.models import TriggerState
from engine.store.transactions import Tx
from engine.text import one_line


async def state_of(trigger: Trigger) -> TriggerState:
    return await TriggerState.find(trigger.name) or TriggerState(name=trigger.name)


def sender_of(trigger: Trigger) -> str:
    return f"trigger:{trigger.name}"


def model_of(trigger: Trigger) -> str:
    """The requester of what the model proposes about its events."""
    return f"model:{sender_of(trigger)}"


class Trouble:
    def __init__(self, directory: Directory, messages: Messages) -> None:
        self._directory, self._messages = directory, messages

    async def note(self, tx: Tx, trigger: Trigger, problem: str) -> None:
        state = await state_of(trigger)
        state.error = one_line(problem, 300)
        if not state.paused and (
            not state.error_told_at or tx.now - state.error_told_at >= timedelta(days=1)
        ):
            state.error_told_at = tx.now
            card = Card(title=f"The trigger {trigger.name} has a problem", body=state.error, tone="bad")
            await self._messages.post(tx, draft(tx, self._directory.owner, card))
        await state.put()
