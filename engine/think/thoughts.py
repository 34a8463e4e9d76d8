"""What all of the model's durable work has in common."""

from datetime import datetime, timedelta
from typing import Any, Literal

from engine.store.fields import new_id
from engine.store.models import Thought
from engine.store.transactions import Tx
from engine.think.exchange import Unavailable

# Kinds of due work. Apart, so that a storm of events does not hold up a conversation.
CONVERSE, EVALUATE = "converse", "evaluate"
_PAUSES = (timedelta(seconds=5), timedelta(seconds=30))


def new_thought(
    tx: Tx,
    kind: Literal["chat", "task", "evaluation"],
    person: str,
    requester: str,
    subject: str = "",
    **given: Any,
) -> Thought:
    return Thought(
        id=new_id("tht"),
        created_at=tx.now,
        due_at=tx.now,
        kind=kind,
        person=person,
        requester=requester,
        subject=subject,
        given=given,
    )


async def try_again(tx: Tx, thought: Thought, error: Unavailable) -> datetime | None:
    """When to, if that is worth it."""
    if not error.transient or thought.failures >= len(_PAUSES):
        return None
    thought.due_at, thought.failures = tx.now + _PAUSES[thought.failures], thought.failures + 1
    return (await thought.put()).due_at


async def end(thought: Thought) -> None:
    await Thought.sql("DELETE FROM thought WHERE id = ?", thought.id)
