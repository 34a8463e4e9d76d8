"""/syncs and /triggers."""

from collections.abc import Collection

from bot.commands.paging import Page
from bot.commands.registry import Commands, Reply, Use
from engine.config.settings import Settings
from engine.config.triggers import OnEvent, OnSilence, OnThreshold, Trigger
from engine.config.values import suggest
from engine.deliver.cards import Card, Choice, Item
from engine.deliver.directory import Directory
from engine.errors import Invalid, NotAllowed
from engine.observe.polls import ITSELF, Polls
from engine.observe.silence import SILENCE
from engine.observe.trouble import state_of
from engine.store.models import SyncState
from engine.store.tokens import digest
from engine.text import count, listing, one_line, show, span


def _button(kind: str, name: str, verb: str, label: str) -> Choice:
    """A name may be too long for a button."""
    return Choice(id=f"{kind}:{digest(name)[:16]}:{verb}", label=label)


def _read(words: str, names: Collection[str], verbs: Collection[str]) -> tuple[str, str]:
    """`pause NAME` as typed, or a button's words."""
    typed, _, verb = words.partition(":") if ":" in words else reversed(words.partition(" "))
    name = next((name for name in names if typed.strip().lower() in (name.lower(), digest(name)[:16])), None)
    if verb.lower() not in verbs:
        raise Invalid(f"Say {listing(verbs, 'or')}, and a name.")
    if not name:
        raise Invalid(f"You have none called {one_line(typed, 40)}. {suggest(typed, names)}")
    return name, verb.lower()


class WatchingCommands:
    def __init__(self, settings: Settings, polls: Polls, directory: Directory) -> None:
        self._triggers, self._polls, self._directory = (
            {t.name: t for t in settings.triggers.all},
            polls,
            directory,
        )

    def register(self, commands: Commands) -> None:
        commands.command(
            "syncs [run|pause NAME]",
            "What Leeway polls, and the latest values",
            self._syncs,
            group="Watching",
        )
        commands.command(
            "triggers [pause|resume NAME]", "What sets Leeway off", self._triggers_command, group="Watching"
        )
        commands.button("sync", self._syncs)
        commands.button("trigger", self._triggers_command)

    def _sees(self, person: str, recipients: Collection[str]) -> bool:
        return self._directory.is_admin(person) or not set(recipients).isdisjoint(
            self._directory.audiences(person)
        )

    def _check(self, person: str, recipients: Collection[str]) -> None:
        if not self._directory.is_admin(person) and set(recipients) != {person}:
            raise NotAllowed("That is shared, so only an admin can change it.")

    def _addressees(self, trigger: Trigger) -> list[str]:
        usual = trigger.to or self._directory.owner
        parts = (trigger.notice, trigger.insight, trigger.request)
        return [part.to or usual for part in parts if part] + [usual] * trigger.evaluate

    async def failing(self, use: Use) -> str:
        states = await SyncState.where("failures > 0")
        names = [
            s.name
            for s in states
            if (p := self._polls.polled.get(s.name)) and self._sees(use.person, [p.owner])
        ]
        return f"Failing: {listing(names)}. See /syncs." if names else ""

    async def _syncs(self, use: Use) -> Reply:
        names = [
            name for name, polled in self._polls.polled.items() if self._sees(use.person, [polled.owner])
        ]
        if use.words and not use.words.isdecimal():
            name, verb = _read(use.words, names, ("run", "pause", "resume"))
            self._check(use.person, [self._polls.polled[name].owner])
            await self._polls.set_paused(use.tx, name, use.person if verb == "pause" else None)
            return f"Paused {name}." if verb == "pause" else f"Polling {name} now."
        page = Page.of(use.words, len(names))
        return Card(
            title=count(len(names), "sync")
            if names
            else "No syncs. Declare them under data_syncs in the config",
            items=tuple([await self._sync_item(use, name) for name in page.slice(names)]),
            status=page.status(),
            choices=page.choices("sync"),
            view="syncs",
        )

    async def _sync_item(self, use: Use, name: str) -> Item:
        state, hours = await SyncState.load(name), (await self._directory.recipient(use.tx, use.person)).hours
        paused = state.paused_by is not None
        how = f"every {span(self._polls.polled[name].frequency)}"
        how = (
            how
            if not paused
            else "paused itself"
            if state.paused_by == ITSELF
            else f"paused by {state.paused_by}"
        )
        lines = (
            one_line(" · ".join(f"{field}: {show(value)}" for field, value in state.values.items()), 300),
            f"Read {hours.say(state.read_at, use.tx.now)}." if state.read_at else "Not read yet.",
            state.error,
            *state.problems[:2],
        )
        run = _button("sync", name, "run", "Resume" if paused else "Run now")
        choices = (run,) if paused else (run, _button("sync", name, "pause", "Pause"))
        return Item(text=f"{name}: {how}", detail="\n".join(filter(None, lines)), choices=choices)

    async def _triggers_command(self, use: Use) -> Reply:
        owners = {name: self._addressees(trigger) for name, trigger in self._triggers.items()}
        names = [name for name in owners if self._sees(use.person, owners[name])]
        if use.words and not use.words.isdecimal():
            name, verb = _read(use.words, names, ("pause", "resume", "widen"))
            self._check(use.person, owners[name])
            state = await state_of(self._triggers[name])
            if verb == "widen":
                state.narrowed = None
            else:
                state.paused = verb == "pause"
            await state.put()
            use.tx.schedule(SILENCE, name)
            use.tx.journal(f"trigger.{verb}", name, use.person)
            return (
                f"Paused {name}. Its events are stored, and set nothing off."
                if state.paused
                else f"{name} is on."
            )
        page = Page.of(use.words, len(names))
        return Card(
            title=count(len(names), "trigger")
            if names
            else "No triggers. Declare them under triggers in the config",
            items=tuple([await self._trigger_item(use, self._triggers[name]) for name in page.slice(names)]),
            status=page.status(),
            choices=page.choices("trigger"),
            view="triggers",
        )

    async def _trigger_item(self, use: Use, trigger: Trigger) -> Item:
        state, hours = await state_of(trigger), (await self._directory.recipient(use.tx, use.person)).hours
        last = f", last {hours.say(state.fired_at, use.tx.now)}" if state.fired_at else ""
        narrowed = state.narrowed and f"Set here: only if {state.narrowed}"
        verb = "resume" if state.paused else "pause"
        return Item(
            text=f"{trigger.name}: {'paused' if state.paused else 'firing' if state.firing_since else 'on'}",
            detail="\n".join(
                filter(
                    None,
                    (_watches(trigger), narrowed, f"Fired {count(state.fired, 'time')}{last}.", state.error),
                )
            ),
            choices=(
                _button("trigger", trigger.name, verb, verb.title()),
                *([_button("trigger", trigger.name, "widen", "Drop the filter")] * bool(narrowed)),
            ),
        )


def _watches(trigger: Trigger) -> str:
    if isinstance(trigger, OnThreshold):
        return f"{trigger.source}: {trigger.condition.source}"
    assert isinstance(trigger, OnEvent)
    events = f"{trigger.source}: {listing(trigger.event, 'or') or 'any event'}"
    events += f" where {trigger.when.source}" if trigger.when else ""
    return f"{events}, silent for {span(trigger.quiet_for)}" if isinstance(trigger, OnSilence) else events
