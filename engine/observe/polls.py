"""Polling syncs, and sources that have no webhook: on time, with backoff, and with a baseline first."""

import asyncio
import logging
from datetime import datetime, timedelta
from importlib import import_module
from typing import Any

from engine.config.settings import Settings
from engine.config.triggers import OnThreshold
from engine.deliver import keyed
from engine.deliver.cards import Card, Choice, Item
from engine.deliver.directory import Directory
from engine.deliver.messages import Messages, draft
from engine.observe import rows, thresholds
from engine.observe.events import Observed, PollFailed, Snapshot
from engine.observe.fetch import Fetcher, Poll
from engine.observe.intake import Intake
from engine.observe.live import Live, Polled
from engine.observe.syncs.values import typed_fields
from engine.store.database import Store
from engine.store.fields import new_id
from engine.store.models import Sample, SyncState
from engine.store.tokens import digest
from engine.store.transactions import Tx
from engine.text import count, one_line, show

log = logging.getLogger(__name__)

POLL, ITSELF = "poll", ""
FAILURES_TO_PAUSE, MOST_PROBLEMS = 8, 20
FIRST_RETRY = timedelta(minutes=1)


class Polls:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        live: Live,
        intake: Intake,
        directory: Directory,
        messages: Messages,
    ) -> None:
        self._settings, self._store, self._intake = settings, store, intake
        self._directory, self._messages = directory, messages
        self._live, self._fetcher = live, Fetcher()
        self._guarded = Fetcher(public_only=not settings.self_evolution.allow_private_hosts)

    async def close(self) -> None:
        await self._fetcher.close()
        await self._guarded.close()

    async def resume(self, tx: Tx) -> None:
        for polled in (await self._live.view(tx)).polled.values():
            await self._take_up(tx, polled)

    async def _take_up(self, tx: Tx, polled: Polled, *, afresh: bool = False) -> None:
        """It is also a second chance for one that paused itself."""
        state = await SyncState.find(polled.name) or SyncState(name=polled.name, declared="")
        if state.declared != polled.fingerprint:
            await Sample.sql("DELETE FROM sample WHERE sync = ?", polled.name)
            state.declared, state.cursor, state.values, state.read_at = polled.fingerprint, {}, {}, None
        if afresh:
            state.cursor = {}
        if state.paused_by == ITSELF or not state.read_at or afresh:
            state.paused_by, state.next_at = state.paused_by or None, tx.now
        state.next_at = min(state.next_at, tx.now + polled.frequency)
        await state.put()
        tx.schedule(POLL, polled.name, state.next_at)

    async def changed(self, tx: Tx, name: str, before: Polled | None) -> None:
        """After an override. With other fields, a document is read again even if it has not changed."""
        if polled := (await self._live.view(tx)).polled.get(name):
            old, new = (getattr(one.settings, "fields", None) for one in (before or polled, polled))
            await self._take_up(tx, polled, afresh=old != new)

    async def set_paused(self, tx: Tx, name: str, by: str | None) -> None:
        """With nobody, it is polled at once."""
        state = await SyncState.load(name)
        state.paused_by, state.next_at, state.failures = by, tx.now, 0
        await state.put()
        tx.journal("sync.paused" if by else "sync.resumed", name, by or "")
        tx.schedule(POLL, name)

    async def hurry(self, tx: Tx) -> str:
        """Poll all that are well, now."""
        well = [
            state.name
            for state in await SyncState.where("paused_by IS NULL AND failures = 0")
            if state.name in (await self._live.view(tx)).polled
        ]
        for name in well:
            await SyncState.sql("UPDATE sync_state SET next_at = ? WHERE name = ?", tx.now, name)
            tx.schedule(POLL, name)
        return f"Polling {count(len(well), 'sync')}."

    async def poll(self, name: str) -> datetime | None:
        """The due-work handler."""
        polled = (await self._store.jot(self._live.view)).polled.get(name)
        state, now = await SyncState.find(name), self._store.clock()
        if not polled or not state or state.paused_by is not None:
            return None
        if state.next_at > now:
            return state.next_at
        zone = (await self._store.jot(self._directory.recipient, polled.owner)).hours.zone
        try:
            reader = await asyncio.to_thread(import_module, polled.reader)
            snapshot: Snapshot = await reader.read(
                polled.settings,
                Poll(self._guarded if polled.made else self._fetcher, state.cursor, now, zone),
            )
            if not snapshot.unchanged:
                await self._keep_rows(name, snapshot, baseline=not state.read_at)
            return await self._store.write(
                self._read, polled, snapshot, *typed_fields(snapshot.fields, polled.types, zone)
            )
        except Exception as error:
            if not isinstance(error, PollFailed):
                log.exception("Cannot poll %s", name)
            return await self._store.write(self._failed, polled, error)

    async def _keep_rows(self, name: str, snapshot: Snapshot, *, baseline: bool) -> None:
        async def keep(tx: Tx, changes: list[rows.Change]) -> None:
            events = await rows.apply(name, snapshot.noun, changes)
            if snapshot.noun and not baseline:
                await self._intake.take(tx, name, self._intake.match(name, events))

        known, removals = await rows.fingerprints(name), baseline or snapshot.removals or not snapshot.noun
        for changes in await asyncio.to_thread(rows.differences, name, snapshot, known, removals=removals):
            await self._store.write(keep, changes)

    async def _read(
        self, tx: Tx, polled: Polled, snapshot: Snapshot, values: dict[str, Any], problems: list[str]
    ) -> datetime:
        view = await self._live.view(tx)
        if view.polled.get(polled.name) != polled:
            return tx.now  # It was changed or removed while it was being read.
        state, events = await SyncState.load(polled.name), list(snapshot.events)
        if not snapshot.unchanged:
            await self._tell_problems(tx, polled, state, [*problems, *snapshot.problems])
            if values != state.values:
                await Sample(id=new_id("smp"), sync=polled.name, at=tx.now, values=values).put()
                events += [_changed(polled.name, snapshot, state.values, values)] if state.read_at else []
            state.values = values
        arrivals = self._intake.match(polled.name, events)
        for trigger in view.watching(polled.name):
            if isinstance(trigger, OnThreshold) and (
                arrival := await thresholds.check(tx, trigger, polled.types)
            ):
                arrivals.append(arrival)
        await self._intake.take(tx, polled.name, arrivals)
        state.cursor, state.read_at, state.next_at = snapshot.cursor, tx.now, tx.now + polled.frequency
        state.failures, state.error = 0, ""
        await state.put()
        return state.next_at

    async def _tell_problems(self, tx: Tx, polled: Polled, state: SyncState, found: list[str]) -> None:
        told, state.problems = (
            state.problems,
            [one_line(self._settings.secrets.scrub(p), 300) for p in found[:MOST_PROBLEMS]],
        )
        if set(state.problems) - set(told):
            card = Card(
                title=f"{polled.name}: {count(len(found), 'problem')}",
                body="The rest was read as usual.",
                items=tuple(Item(text=problem) for problem in state.problems),
                key=f"problems {polled.name}",
            )
            await keyed.tell(tx, self._messages, draft(tx, polled.owner, card))

    async def _failed(self, tx: Tx, polled: Polled, error: Exception) -> datetime | None:
        state, known = await SyncState.load(polled.name), isinstance(error, PollFailed)
        state.error = (
            one_line(self._settings.secrets.scrub(str(error)), 400)
            if known
            else f"It could not be read ({type(error).__name__})."
        )
        asked = timedelta(seconds=min(getattr(error, "wait", None) or 0, 86400))
        state.next_at = tx.now + max(
            asked, min(polled.frequency, FIRST_RETRY) * 2 ** min(state.failures, FAILURES_TO_PAUSE)
        )
        state.failures += 1
        if state.failures >= FAILURES_TO_PAUSE:
            state.paused_by = ITSELF
        if state.failures == FAILURES_TO_PAUSE:
            tx.journal("sync.paused", polled.name)
            resume = Choice(id=f"sync:{digest(polled.name)[:16]}:run", label="Try again")
            body = f"It failed {FAILURES_TO_PAUSE} times in a row. {state.error}"
            card = Card(title=f"Paused: {polled.name}", body=body, choices=(resume,), tone="bad")
            await self._messages.post(tx, draft(tx, polled.owner, card, urgency="high"))
        await state.put()
        return state.next_at


def _changed(name: str, snapshot: Snapshot, before: dict[str, Any], values: dict[str, Any]) -> Observed:
    changed = [field for field in values | before if values.get(field) != before.get(field)]
    lines = [
        f"{field}: {one_line(show(before.get(field)), 200)} → {one_line(show(values.get(field)), 200)}"
        for field in changed
    ]
    beside_others = snapshot.rows or snapshot.events or snapshot.noun != "row"
    payload = {**values, "previous": before, "changed": changed}
    return Observed(
        "totals.changed" if beside_others else "value.changed",
        payload,
        (),
        f"{name} changed",
        "\n".join(lines[:20]),
        key=name,
    )


async def latest_values() -> dict[str, Any]:
    return {state.name: state.values for state in await SyncState.all()}
