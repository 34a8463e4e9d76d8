"""Keeping tasks: making them, changing them, and knowing when each is next due."""

import re
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from engine.act.actions import Actions
from engine.act.requests import TASK
from engine.config.values import keyword, suggest
from engine.deliver.directory import Directory
from engine.errors import Invalid
from engine.schedule.when import Schedule
from engine.store.fields import new_id
from engine.store.models import Task
from engine.store.transactions import Tx

OUTCOMES_KEPT = 5
# A schedule with more slots than this in a day names no time that the person chose to be told at.
MOST_CHOSEN_TIMES = 6

# Leeway's own work that a task can name. It says what it did.
BuiltIn = Callable[[Tx, Task], Awaitable[str]]
Ending = Literal["succeeded", "failed", "missed", "skipped"]


def schedule_of(task: Task) -> Schedule:
    return Schedule.model_validate(task.schedule)


def slug_of(task: Task) -> str:
    return f"{'-'.join(re.findall(r'[a-z0-9]+', task.name.lower())[:3])[:30]}-{task.id[-6:]}".lstrip("-")


def slot_after(task: Task, moment: datetime) -> datetime | None:
    return schedule_of(task).next_after(max(moment, task.last_slot or moment), ZoneInfo(task.zone))


def due_at(task: Task) -> datetime | None:
    """Work is taken oldest first, so a head start of microseconds puts a higher priority first."""
    return task.next_at - timedelta(microseconds=100 - task.priority) if task.next_at else None


def is_timely(task: Task, now: datetime) -> bool:
    """Whether what it says goes out even in quiet hours."""
    slots = schedule_of(task).upcoming(now, ZoneInfo(task.zone), MOST_CHOSEN_TIMES + 1)
    return len(slots) <= MOST_CHOSEN_TIMES or slots[-1] - slots[0] >= timedelta(days=1)


def note_outcome(tx: Tx, task: Task, ending: Ending, summary: str) -> None:
    outcome = {"at": tx.now.isoformat(), "ending": ending, "summary": summary[:500]}
    task.outcomes = [*task.outcomes, outcome][-OUTCOMES_KEPT:]
    tx.journal(f"task.{ending}", task.id)


class Tasks:
    def __init__(self, actions: Actions, directory: Directory) -> None:
        self._actions, self._directory = actions, directory
        self.built_in: dict[str, BuiltIn] = {}

    async def draft(self, tx: Tx, owner: str) -> Task:
        zone, task_id = (await self._directory.recipient(tx, owner)).hours.zone, new_id("tsk")
        return Task(
            id=task_id,
            slug=task_id,
            created_at=tx.now,
            owner=owner,
            zone=zone.key,
            state="draft",
            schedule={},
            name="",
            does="remind",
            what="",
        )

    def action_named(self, words: str) -> str | None:
        """A declared action or a built-in, as people spell it."""
        if words in self._actions.runnable:
            return words
        plain = re.sub(r"^(generate_|me_|the_|my_|a_)+", "", keyword(words.rstrip(".!")))
        return next(
            (name for name in (*self._actions.runnable, *self.built_in) if name.lower() == plain), None
        )

    def check(self, task: Task) -> None:
        if task.does != "action":
            return
        if not (name := self.action_named(task.what)):
            hint = suggest(task.what, [*self._actions.runnable, *self.built_in])
            raise Invalid(f"No action {task.what} is declared. {hint}")
        if name in self.built_in and (task.tier > 1 or task.params):
            raise Invalid(f"{name} is built in and only tells, so it takes no params and never asks.")
        task.what = name
        self._actions.check(name, task.params)

    async def plan(self, tx: Tx, task: Task, schedule: Schedule | None = None) -> None:
        """Save it, with its next slot counted from now."""
        if schedule:
            task.zone = (await self._directory.recipient(tx, task.owner)).hours.zone.key
            task.schedule, task.readings = schedule.model_dump(mode="json", exclude_defaults=True), []
        task.next_at = slot_after(task, tx.now) if task.state == "active" else None
        if task.state == "active" and not task.next_at:
            task.state = "done"
        await save(tx, task)

    async def set_state(
        self, tx: Tx, task: Task, state: Literal["active", "paused", "deleted"], by: str, note: str = ""
    ) -> None:
        """A one-off that is resumed or restored after its time is still owed."""
        task.state, task.note, task.failures, task.readings = state, note, 0, []
        tx.journal(f"task.{state}", task.id, by)
        if state == "active" and schedule_of(task).once and not task.last_slot:
            task.next_at = slot_after(task, task.created_at)
            await save(tx, task)
        else:
            await self.plan(tx, task)

    async def skip(self, tx: Tx, task: Task, by: str) -> None:
        task.last_slot = task.next_at
        await self.plan(tx, task)
        tx.journal("task.skipped", task.id, by)

    async def follow_zone(self, tx: Tx, owner: str) -> None:
        """Recurring tasks keep their time of day when their owner moves."""
        zone = (await self._directory.recipient(tx, owner)).hours.zone.key
        moved = "owner = ? AND (zone < ? OR zone > ?) AND state IN ('active', 'paused')"
        for task in await Task.where(moved, owner, zone, zone):
            if not schedule_of(task).once:
                task.zone = zone
                await (save if task.next_at and task.next_at <= tx.now else self.plan)(tx, task)

    async def resume(self, tx: Tx) -> None:
        for owner in self._directory.names:
            await self.follow_zone(tx, owner)


async def save(tx: Tx, task: Task) -> None:
    await task.put()
    if task.next_at:
        tx.schedule(TASK, task.id, due_at(task))
