"""The journal as JSON Lines."""

import json
from collections.abc import AsyncIterator
from datetime import datetime

from engine.store.models import Entry

_AT_A_TIME = 1000


async def export(since: datetime, after: int = 0) -> AsyncIterator[str]:
    """Many lines at a time. To read on later, pass the last `id` as `after`."""
    if not await Entry.ids("id = (SELECT min(id) FROM journal WHERE id > ?) AND at >= ?", after, since):
        # The sum makes it go by the index of times, and not through all that came before.
        [(first,)] = await Entry.sql("SELECT min(id + 0) FROM journal WHERE at >= ?", since)
        if first is None:
            return
        after = max(after, first - 1)
    while entries := await Entry.where("id > ? AND at >= ? ORDER BY id LIMIT ?", after, since, _AT_A_TIME):
        yield "".join(f"{_line(entry)}\n" for entry in entries)
        after = entries[-1].id


def _line(entry: Entry) -> str:
    head = {"id": entry.id, "at": entry.at.isoformat(), "event": entry.event}
    return json.dumps(head | {"subject": entry.subject, "actor": entry.actor, "detail": entry.detail})
