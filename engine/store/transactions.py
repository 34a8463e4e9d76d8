"""One commit: a state change, its journal entries, and the work and signals that follow from it."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from engine.store.models import Entry, Work

Clock = Callable[[], datetime]

WORK = "work"
# Workers look this far ahead, and at least this often. Only nearer work needs a signal.
HORIZON = timedelta(seconds=30)
# Work is taken oldest first, so this due time jumps the queue.
FIRST = datetime(2000, 1, 1, tzinfo=UTC)


def system_clock() -> datetime:
    return datetime.now(UTC)


class Tx:
    def __init__(self, now: datetime) -> None:
        self.now = now
        self.topics: set[str] = set()
        self._entries: list[Entry] = []
        self._due: dict[str, datetime] = {}
        self._recalled: dict[str, Any] = {}

    def journal(self, event: str, subject: str, actor: str = "", **detail: Any) -> None:
        self._entries.append(Entry(at=self.now, event=event, subject=subject, actor=actor, detail=detail))

    def schedule(self, kind: str, subject: str = "", at: datetime | None = None) -> None:
        """Have `kind`'s handler look at `subject` no later than `at`."""
        work_id, at = f"{kind} {subject}", (at or self.now).astimezone(UTC)
        self._due[work_id] = min(at, self._due.get(work_id, at))
        if at <= self.now + HORIZON:
            self.signal(WORK)

    def signal(self, topic: str) -> None:
        """Sent after the commit."""
        self.topics.add(topic)

    async def recall(self, name: str, read: Callable[[], Awaitable[Any]]) -> Any:
        """Read something once for all the writes in this commit. Whoever changes it must `forget` it."""
        if name not in self._recalled:
            self._recalled[name] = await read()
        return self._recalled[name]

    def forget(self, name: str) -> None:
        self._recalled.pop(name, None)

    async def flush(self) -> None:
        if self._entries:
            await Entry.bulk_create(self._entries)
        if self._due:
            await self._flush_due()

    async def _flush_due(self) -> None:
        for work in await Work.filter(id__in=list(self._due)):
            column = "again_at" if work.lease else "due_at"
            at, promised = self._due.pop(work.id), getattr(work, column)
            if promised is None or at < promised:
                setattr(work, column, at)
                await work.save(update_fields=[column])
        if fresh := [Work(id=id_, kind=id_.partition(" ")[0], due_at=at) for id_, at in self._due.items()]:
            await Work.bulk_create(fresh)
