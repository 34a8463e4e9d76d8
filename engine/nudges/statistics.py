"""How many nudges a person has had, and how the checks stand."""

from typing import get_args

from pydantic import BaseModel

from engine.nudges.checks import Checks, CheckStatus
from engine.nudges.nudges import PRIORITIES
from engine.store.models import Nudge
from engine.store.models.nudges import NudgeType
from engine.store.rows import marks


class Statistics(BaseModel):
    """`by_type` and `by_priority` count the active ones."""

    enabled: bool
    total_nudges: int
    active_nudges: int
    by_type: dict[str, int]
    by_priority: dict[str, int]
    background_running: bool
    checks: list[CheckStatus]


async def statistics(names: list[str], checks: Checks, *, enabled: bool) -> Statistics:
    counting = (
        f"SELECT type, priority, state, count(*) FROM nudge WHERE person IN ({marks(names)}) GROUP BY 1, 2, 3"
    )
    rows = await Nudge.sql(counting, *names)
    active = [(type_, priority, number) for type_, priority, state, number in rows if state == "active"]
    return Statistics(
        enabled=enabled,
        total_nudges=sum(row[3] for row in rows),
        active_nudges=sum(number for *_, number in active),
        by_type={name: sum(n for type_, _, n in active if type_ == name) for name in get_args(NudgeType)},
        by_priority={name: sum(n for _, priority, n in active if priority == name) for name in PRIORITIES},
        background_running=checks.background,
        checks=await checks.statuses(),
    )
