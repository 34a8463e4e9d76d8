"""Due work: the one mechanism behind deliveries, runs, expiries and periodic jobs."""

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from engine.store.database import Store
from engine.store.models import Work
from engine.store.transactions import HORIZON, WORK, Tx

log = logging.getLogger(__name__)

# Looks at a subject, does whatever its stored state calls for, and says when to look again.
# It may be called early or twice, but never twice at once for one subject.
Handler = Callable[[str], Awaitable[datetime | None]]

LEASE = timedelta(seconds=20)
AFTER_A_CRASH = timedelta(seconds=10)
MOST_CLAIMED = 100


@dataclass(frozen=True)
class _Kind:
    handler: Handler
    capacity: int


class Worker:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lease = secrets.token_hex(8)
        self._kinds: dict[str, _Kind] = {}
        self._finished: dict[str, datetime | None] = {}
        self._renewed_at = store.clock()
        self.running: dict[str, asyncio.Task[None]] = {}

    def register(self, kind: str, handler: Handler, capacity: int = 32) -> None:
        """Each kind has its own capacity, so that a stuck one starves no other."""
        self._kinds[kind] = _Kind(handler, capacity)

    def register_write(self, kind: str, change: Callable[[Tx, str], Awaitable[datetime | None]]) -> None:
        """For a handler that needs only the database."""
        self.register(kind, lambda subject: self._store.write(change, subject))

    async def recover(self, tx: Tx) -> None:
        """A lone server need not wait out the leases that its last life left behind."""
        if self._store.alone:
            await Work.filter(lease__isnull=False).update(lease=None, due_at=tx.now)

    async def run(self) -> None:
        with self._store.signals.listen(WORK) as listener:
            while True:
                try:
                    pause = await self.step()
                except Exception:
                    log.exception("Cannot claim due work")
                    pause = timedelta(seconds=1)
                await listener.wait(pause.total_seconds())

    async def step(self) -> timedelta:
        """Record what has finished, start what is due, and say how long nothing else will be."""
        finished = dict(self._finished)
        claimed, next_at = await self._store.write(self._turn, finished)
        for work_id in finished:
            del self._finished[work_id]
        for work_id in claimed:
            self.running[work_id] = asyncio.create_task(self._handle(work_id), name=work_id)
        return min(next_at - self._store.clock(), LEASE / 4 if self.running else HORIZON)

    async def stop(self, grace: float) -> None:
        """Let handlers finish, cut off those that do not, and hand their leases back."""
        if self.running:
            await asyncio.wait(self.running.values(), timeout=grace)
        late = list(self.running.values())
        for task in late:
            task.cancel()
        await asyncio.gather(*late, return_exceptions=True)
        await self._store.write(self._leave)

    async def _leave(self, tx: Tx) -> None:
        await self._release(tx, self._finished)
        await Work.filter(lease=self._lease).update(lease=None, due_at=tx.now)

    async def _handle(self, work_id: str) -> None:
        kind, _, subject = work_id.partition(" ")
        again: datetime | None = self._store.clock()
        try:
            again = await self._kinds[kind].handler(subject)
        except Exception:
            log.exception("Postponing %s", work_id)
            again = self._store.clock() + AFTER_A_CRASH
        finally:
            del self.running[work_id]
            self._finished[work_id] = again
            self._store.signals.send([WORK])

    async def _turn(self, tx: Tx, finished: dict[str, datetime | None]) -> tuple[list[str], datetime]:
        await self._release(tx, finished)
        held = [work_id for work_id in (*self.running, *self._finished) if work_id not in finished]
        if held and abs(tx.now - self._renewed_at) >= LEASE / 4:
            await Work.filter(id__in=held, lease=self._lease).update(due_at=tx.now + LEASE)
            self._renewed_at = tx.now
        return await self._claim(tx, held)

    async def _release(self, tx: Tx, finished: dict[str, datetime | None]) -> None:
        if not finished:
            return
        over = []
        for work in await Work.filter(id__in=list(finished), lease=self._lease):
            if times := [at for at in (finished[work.id], work.again_at) if at]:
                work.update_from_dict({"due_at": min(times), "lease": None, "again_at": None})
                await work.save(update_fields=["due_at", "lease", "again_at"])
            else:
                over.append(work.id)
        if over:
            await Work.filter(id__in=over).delete()

    async def _claim(self, tx: Tx, held: list[str]) -> tuple[list[str], datetime]:
        busy = Counter(work_id.partition(" ")[0] for work_id in held)
        free = [name for name, kind in self._kinds.items() if busy[name] < kind.capacity]
        soon = Work.filter(due_at__lte=tx.now + HORIZON, kind__in=free).order_by("due_at").limit(MOST_CLAIMED)
        rows, claimed = await soon, []
        for work in rows:
            if (
                work.due_at <= tx.now
                and work.id not in held
                and busy[work.kind] < self._kinds[work.kind].capacity
            ):
                busy[work.kind] += 1
                claimed.append(work.id)
        if claimed:
            await Work.filter(id__in=claimed, due_at__lte=tx.now).update(
                lease=self._lease, due_at=tx.now + LEASE
            )
        later = [work.due_at for work in rows if work.due_at > tx.now]
        more_are_due = len(rows) == MOST_CLAIMED and not later
        return claimed, tx.now if more_are_due else min(later, default=tx.now + HORIZON)
