"""A calendar: what is coming, and what has been added, changed or cancelled."""

import asyncio
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import Any, NamedTuple

from engine.config.syncs.streams import Calendar
from engine.observe.events import Observed, PollFailed, Row, Snapshot
from engine.observe.fetch import SECONDS, Poll
from engine.observe.syncs.documents import fetch
from engine.observe.syncs.occurrences import Entry, entries
from engine.observe.syncs.prose import fingerprint, line

MOST_OCCURRENCES = 10_000
Payload = dict[str, Any]
_at = datetime.fromisoformat


class _Seen(NamedTuple):
    """What the cursor keeps of an occurrence: enough to notice a change, and to say what was cancelled."""

    fingerprint: str
    title: str
    start: str
    end: str
    all_day: bool

    @classmethod
    def of(cls, payload: Payload) -> "_Seen":
        return cls(fingerprint(payload), *(payload[name] for name in cls._fields[1:]))

    @property
    def payload(self) -> Payload:
        blank = {"location": "", "description": "", "attendees": [], "organizer": "", "url": ""}
        return dict(zip(self._fields[1:], self[1:], strict=True)) | blank


async def read(sync: Calendar, poll: Poll) -> Snapshot:
    # The window moves even when the document does not.
    fetched = await fetch(sync, poll, conditional=False)
    try:
        return await asyncio.wait_for(asyncio.to_thread(_snapshot, fetched.body, sync.days, poll), SECONDS)
    except TimeoutError:
        raise PollFailed(f"The calendar took over {SECONDS} s to read.") from None


def _snapshot(body: bytes, days: int, poll: Poll) -> Snapshot:
    today = datetime.combine(poll.now.astimezone(poll.zone).date(), time(), poll.zone)
    until = today + timedelta(days=days + 1)
    # Fingerprints hold local times, so another zone is a new baseline.
    last = poll.cursor if poll.cursor.get("zone") == poll.zone.key else {}
    before = {uid: {k: _Seen(*v) for k, v in kept.items()} for uid, kept in last.get("seen", {}).items()}
    watched = min(until, _at(last["until"])) if last else None
    rows: dict[str, Row] = {}
    seen: dict[str, dict[str, _Seen]] = {}
    events: list[Observed] = []
    problems = []
    for entry in entries(body, poll.zone):
        was = before.pop(entry.uid, {})
        try:
            found = entry.between(today, until)
            events += list(_news(was, found, poll.now, watched, entry)) if watched else []
        except Exception as error:  # Whatever one entry raises, the others are still read.
            problems.append(f"{entry.title}: {line(error).rstrip('.')}.")
            seen[entry.uid] = was
            continue
        seen[entry.uid] = {key: _Seen.of(payload) for key, payload in found.items()}
        rows |= {key: Row(one, one["title"], _when(one), one["url"]) for key, one in found.items()}
        if len(rows) > MOST_OCCURRENCES:
            raise PollFailed(f"There are over {MOST_OCCURRENCES:,} occurrences. Lower days.")
    if watched:
        events += [event for was in before.values() for event in _news(was, {}, poll.now, watched, None)]
    starts = {key: _at(row.payload["start"]) for key, row in rows.items()}
    kept = {uid: {key: list(one) for key, one in each.items()} for uid, each in seen.items() if each}
    return Snapshot(
        fields={
            "today": sum(start < today + timedelta(days=1) for start in starts.values()),
            "upcoming": sum(start >= poll.now for start in starts.values()),
        },
        rows={key: rows[key] for key in sorted(rows, key=starts.__getitem__)},
        noun="",
        removals=not problems,
        events=sorted(events, key=lambda event: _at(event.payload["start"])),
        problems=problems,
        cursor={"zone": poll.zone.key, "until": until.isoformat(), "seen": kept},
    )


def _news(
    was: dict[str, _Seen], found: dict[str, Payload], now: datetime, watched: datetime, entry: Entry | None
) -> Iterator[Observed]:
    """Of one entry. Only what both polls' windows cover, up to `watched`, can have come or gone."""

    def matters(start: str, end: str) -> bool:
        return _at(end) > now and _at(start) < watched

    gone = [key for key, one in was.items() if key not in found and matters(one.start, one.end)]
    new = [key for key, one in found.items() if key not in was and matters(one["start"], one["end"])]
    new.sort(key=lambda key: _at(found[key]["start"]))
    known = (entry.one_offs() if entry and gone else {}) | found
    for key, old in was.items():
        if key in known and (key in found or key in gone):
            if fingerprint(known[key]) != old.fingerprint:
                yield _event("changed", key, known[key], old)
        elif key in gone and new:
            # Moving a whole series gives each occurrence another key.
            yield _event("changed", successor := new.pop(0), found[successor], old)
        elif key in gone:
            yield _event("cancelled", key, old.payload)
    yield from (_event("added", key, found[key]) for key in new)


def _event(change: str, key: str, payload: Payload, old: _Seen | None = None) -> Observed:
    moved = f" (was {_when(old.payload)})" if old and old.start != payload["start"] else ""
    return Observed(
        f"event.{change}",
        {**payload, "previous_start": old.start} if old else payload,
        # The cursor already prevents repeats, and a meeting can be moved back to where it was.
        marks=(),
        title=f"{change.capitalize()}: {payload['title']}",
        body=_when(payload) + moved,
        link=payload["url"],
        key=key,
    )


def _when(payload: Payload) -> str:
    start = _at(payload["start"])
    return f"{start:%a} {start.day} {start:%b}, {'all day' if payload['all_day'] else f'{start:%H:%M}'}"
