"""/tasks, /task and /remind."""

import re
from collections.abc import Mapping
from functools import partial

from bot.commands import task_words, typed
from bot.commands.paging import Page
from bot.commands.registry import Commands, Reply, Use
from engine.config.values import suggest
from engine.deliver.cards import Card, Field, Form
from engine.deliver.directory import Directory
from engine.deliver.hours import Hours
from engine.deliver.messages import Messages
from engine.errors import Conflict, Invalid, NotAllowed, NotFound
from engine.schedule import cards
from engine.schedule.firing import Firing
from engine.schedule.tasks import Tasks, save, schedule_of, slug_of
from engine.schedule.when import Ambiguous, Reading, Schedule, parse
from engine.schedule.when.resolve import NoSchedule
from engine.store.models import Task
from engine.store.rows import marks
from engine.text import count, one_line

VERBS = ("add", "show", "edit", "pause", "resume", "skip", "run", "delete", "history")
EXAMPLE = "Try /remind tomorrow 9am call the bank, or /task add every weekday at 8:30 daily briefing."
_LIVE = "state IN ('active', 'paused')"


class TaskCommands:
    def __init__(self, tasks: Tasks, firing: Firing, directory: Directory, messages: Messages) -> None:
        self._tasks, self._firing, self._directory, self._messages = tasks, firing, directory, messages

    def register(self, commands: Commands) -> None:
        commands.command("remind WHEN WHAT", "Set a reminder", partial(self._remind, commands), group="Tasks")
        commands.command("tasks", "Your tasks and reminders", self._list, group="Tasks")
        commands.command(f"task {'|'.join(VERBS)}", "Make or manage a task", self._command, group="Tasks")
        commands.button("tasks", self._list)
        commands.button("task", self._button)
        commands.button("newtask", self._add_from_form)

    async def _hours(self, use: Use) -> Hours:
        return (await self._directory.recipient(use.tx, use.person)).hours

    async def _show(self, use: Use, task: Task, status: str = "") -> Card:
        return cards.task_card(
            task, await self._hours(use), use.tx.now, has_model=bool(self._firing.instructor), status=status
        )

    async def _list(self, use: Use) -> Card:
        # A room is named only if it has tasks, since one owner's come from the index already in order.
        mine = [
            name
            for name in self._directory.audiences(use.person)
            if await Task.ids(f"owner = ? AND {_LIVE} LIMIT 1", name)
        ]
        listed = f"owner IN ({marks(mine)}) AND {_LIVE}"
        [(total,)] = await Task.sql(f"SELECT count(*) FROM task WHERE {listed}", *mine)
        page, hours = Page.of(use.words, total), await self._hours(use)
        found = await Task.where(
            f"{listed} ORDER BY state, next_at, id LIMIT ? OFFSET ?", *mine, page.size, page.offset
        )
        return Card(
            title=count(total, "task") if total else "No tasks yet",
            body="" if total else EXAMPLE,
            items=tuple(cards.task_item(task, hours, use.tx.now) for task in found),
            notes=() if hours.preferences.proactive else ("Recurring tasks are switched off.",),
            status=page.status(),
            choices=page.choices("tasks"),
            view="tasks",
        )

    async def _remind(self, commands: Commands, use: Use) -> Reply:
        try:
            return await self._add(use, re.sub(r"(?i)^me\b", "remind me", use.words), reminder=True)
        except NoSchedule:
            return await commands.on_untimed(use)

    async def _add(self, use: Use, text: str, *, reminder: bool) -> Card:
        phrase, options = task_words.split_options(text)
        if not phrase:
            raise Invalid(f"Say when and what, with any options last. {EXAMPLE}")
        task, readings = await self._tasks.draft(use.tx, use.person), await self._read(use, phrase)
        reminder = reminder or bool(re.search(r"(?i)\bremind me\b", phrase.partition("=")[0]))
        return await self._create(use, task, readings, readings[0].rest, options, reminder=reminder)

    async def _add_from_form(self, use: Use) -> Card:
        """When and what come apart, so that neither can be read as the other, or as an option."""
        options = dict(use.values or {})
        readings, what = await self._read_time(use, options.pop("when", "")), options.pop("what", "")
        task, reminder = await self._tasks.draft(use.tx, use.person), use.words == "reminder"
        return await self._create(use, task, readings, what, options, reminder=reminder)

    async def _create(
        self,
        use: Use,
        task: Task,
        readings: list[Reading],
        what: str,
        options: dict[str, str],
        *,
        reminder: bool,
    ) -> Card:
        task_words.set_what(self._tasks, task, what, reminder=reminder)
        task_words.apply_options(self._tasks, task, options)
        task.slug = slug_of(task)
        use.tx.journal("task.added", task.id, use.person)
        return await self._reschedule(use, task, readings)

    async def _read(self, use: Use, phrase: str) -> list[Reading]:
        try:
            return [parse(phrase, use.tx.now, (await self._hours(use)).zone)]
        except Ambiguous as error:
            return list(error.readings)

    async def _read_time(self, use: Use, phrase: str) -> list[Reading]:
        readings = await self._read(use, typed.unquoted(phrase) or phrase)
        if readings[0].rest:
            raise Invalid(f"“{one_line(readings[0].rest, 60)}” is not part of a time.")
        return readings

    async def _reschedule(self, use: Use, task: Task, readings: list[Reading]) -> Card:
        if len(readings) == 1:
            return await self._settle(use, task, readings[0].schedule)
        task.readings = [reading.schedule.model_dump(mode="json") for reading in readings]
        await task.put()
        zone = (await self._hours(use)).zone
        choices = (
            cards.button(task, f"pick{n}", reading.schedule.describe(zone))
            for n, reading in enumerate(readings)
        )
        return Card(
            title="Which do you mean?", body=task.name, choices=tuple(choices), view=task.id, tone="asking"
        )

    async def _settle(self, use: Use, task: Task, schedule: Schedule) -> Card:
        if not schedule.next_after(use.tx.now, (await self._hours(use)).zone):
            raise Invalid("That time has passed.")
        task.state, task.last_slot = "paused" if task.state == "paused" else "active", None
        await self._tasks.plan(use.tx, task, schedule)
        return await self._show(use, task)

    async def _command(self, use: Use) -> Reply:
        verb, *rest = use.words.split(maxsplit=1) or ["list"]
        verb, words = (
            {"new": "add", "remove": "delete", "cancel": "delete"}.get(verb.lower(), verb.lower()),
            "".join(rest),
        )
        if verb == "add":
            return await self._add(use, words, reminder=False)
        if verb not in (*VERBS, "list"):
            raise Invalid(f"/task cannot {one_line(verb, 30)}. {suggest(verb, VERBS)}")
        words, options = task_words.split_options(words) if verb == "edit" else (words, {})
        name, pairs = (
            re.split(r"(?=(?:^|\s)\w+[ \t]*=)|\Z", words, maxsplit=1) if verb == "edit" else (words, "")
        )
        if verb == "list" or not (name := typed.unquoted(name.strip()) or name.strip()):
            return await self._list(use)
        found, changes = (
            await _named(self._directory.audiences(use.person), name),
            typed.pairs(pairs) | options,
        )
        if len(found) == 1 and (verb not in ("delete", "run") or _says(found[0], name)):
            return await self._do(use, found[0], verb, changes or None)
        if changes:
            raise Invalid(f"Several tasks fit. Name one of these: {', '.join(task.slug for task in found)}.")
        hours = await self._hours(use)
        items = (
            cards.task_item(t, hours, use.tx.now).model_copy(update={"choices": (cards.button(t, verb),)})
            for t in found
        )
        return Card(title="Which task?", items=tuple(items))

    async def _button(self, use: Use) -> Reply:
        task_id, _, verb = use.words.partition(":")
        if not (task := await Task.find(task_id)) or task.owner not in self._directory.audiences(use.person):
            raise NotFound("You have no such task.")
        return await self._do(use, task, verb, use.values)

    async def _do(self, use: Use, task: Task, verb: str, values: Mapping[str, str] | None) -> Reply:
        if readings := {f"pick{n}": reading for n, reading in enumerate(task.readings)}.get(verb):
            return await self._settle(use, task, Schedule.model_validate(readings))
        if verb not in ("show", "history") and not self._directory.manages(use.person, task.owner):
            raise NotAllowed("That task is shared, so only an admin can change it.")
        if task.state == "draft":
            raise Conflict("Pick its time first.")
        if verb == "history":
            return cards.history_card(task, await self._hours(use), use.tx.now)
        if verb in ("edit", "delete", "restore") and (place := cards.where_declared(task)):
            raise Invalid(f"This task is declared in {place}, so change it there. Here you can pause it.")
        if (task.state == "deleted") != (verb == "restore"):
            return await self._show(use, task)
        if verb == "edit":
            return await self._edit(use, task, values)
        return await self._show(use, task, await self._change(use, task, verb))

    async def _change(self, use: Use, task: Task, verb: str) -> str:
        note = f"Set here by {use.person}." if cards.where_declared(task) else ""
        if verb in ("run", f"run{task.run_count}"):
            await self._firing.run_now(use.tx, task)
            return "Started."
        if verb == "delete" or (verb == "skip" and schedule_of(task).once):
            await self._firing.stop(use.tx, task)
            await self._tasks.set_state(use.tx, task, "deleted", use.person, task.state)
        elif verb == "restore":
            await self._tasks.set_state(
                use.tx, task, "paused" if task.note == "paused" else "active", use.person
            )
        elif (verb, task.state) in (("pause", "active"), ("resume", "paused")):
            await self._tasks.set_state(
                use.tx, task, "paused" if verb == "pause" else "active", use.person, note
            )
        elif task.next_at and verb in ("skip", f"skip{task.next_at:%m%d%H%M%S}"):
            skipped = task.next_at
            await self._tasks.skip(use.tx, task, use.person)
            return f"Skipping {(await self._hours(use)).say(skipped, use.tx.now)}."
        return ""

    async def _edit(self, use: Use, task: Task, values: Mapping[str, str] | None) -> Card:
        if values is None:
            fields = tuple(
                Field(name=name, value=value) for name, value in task_words.shown_values(task).items()
            )
            names = ", ".join(field.name for field in fields)
            return Card(
                title=f"Edit {task.name}",
                body=f"Give each change on its own line, like when=every day at 7am\nYou can change {names}.",
                form=Form(choice=f"task:{task.id}:edit", submit="Save", fields=fields),
            )
        task_words.apply_options(self._tasks, task, values)
        use.tx.journal("task.edited", task.id, use.person)
        if not (
            phrase := next((text for name, text in values.items() if name.lower() == "when"), "").strip()
        ):
            await save(use.tx, task)
            return await self._show(use, task, "Saved.")
        return await self._reschedule(use, task, await self._read_time(use, phrase))


def _says(task: Task, name: str) -> bool:
    """Whether whole words named it."""
    return name in (task.slug, task.id) or bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", task.name))


async def _named(owners: list[str], name: str) -> list[Task]:
    """By id, by its whole name, or else by part of its name."""
    mine = f"owner IN ({marks(owners)}) AND state IN ('active', 'paused', 'done')"
    part = "%" + re.sub(r"([%_!])", r"!\1", name.lower()) + "%"
    for test, values in (
        ("slug = ? OR id = ?", (name, name)),
        ("lower(name) = ? OR name = ?", (name.lower(), name)),
        ("lower(name) LIKE ? ESCAPE '!'", (part,)),
    ):
        if found := await Task.where(
            f"{mine} AND ({test}) ORDER BY state, id DESC LIMIT 8", *owners, *values
        ):
            return [task for task in found if task.state != "done"] or found[:1]
    raise NotFound(f"You have no task called {one_line(name, 60)}. See /tasks.")
