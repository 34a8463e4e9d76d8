"""Due work: the one mechanism behind deliveries, runs, expiries and periodic jobs."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass
from datetime import datetime, timedelta

from engine.store.database import Store
from engine.store.models import Work
from engine.store.peers import LEADING
from engine.store.rows import marks
from engine.store.transactions import HORIZON, WORK, Tx

log = logging.getLogger(__name__)

# Looks at a subject, does whatever its stored state calls for, and says when to look again.
# It may be called early or twice, but never twice at once for one subject.
Handler = Callable[[str], Awaitable[datetime | None]]

LEASE = timedelta(seconds=20)
AFTER_A_CRASH = timedelta(seconds=10)
WHEN_LOCKED = timedelta(milliseconds=20)
MOST_CLAIMED = 100


@dataclass(frozen=True)
class _Kind:
    handler: Handler
    capacity: int
    leader_only: bool


class Worker:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lease = secrets.token_hex(8)
        self._kinds: dict[str, _Kind] = {}
        self._finished: dict[str, datetime | None] = {}
        self._renewed_at = store.clock()
        # How often each kind's handler has raised.
        self.errors: dict[str, int] = {}
        self.running: dict[str, asyncio.Task[None]] = {}

    def register(self, kind: str, handler: Handler, capacity: int = 32, *, leader_only: bool = False) -> None:
        """Each kind has its own capacity, so that a stuck one starves no other."""
        self._kinds[kind] = _Kind(handler, capacity, leader_only)
        self.errors[kind] = 0

    def register_write(self, kind: str, change: Callable[[Tx, str], Awaitable[datetime | None]]) -> None:
        """For a handler that needs only the database."""
        self.register(kind, lambda subject: self._store.write(change, subject))

    async def recover(self, tx: Tx) -> None:
        """A lone server need not wait out the leases that its last life left behind."""
        if not self._store.peers:
            await Work.filter(lease__isnull=False).update(lease=None, due_at=tx.now)

    async def run(self) -> None:
        with self._store.signals.listen(WORK, LEADING) as listener:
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
        if self._store.peers:
            # Claiming waits for no writer, so an idle server holds up no busy one.
            if finished or self._renewal_is_due(self._store.clock()):
                await self._store.jot(self._keep_books, finished)
            claimed, next_at = await self._claim(self._store.clock(), finished)
        else:
            claimed, next_at = await self._store.jot(self._turn, finished)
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
            self.errors[kind] += 1
            again = self._store.clock() + AFTER_A_CRASH
        finally:
            del self.running[work_id]
            self._finished[work_id] = again
            self._store.signals.send([WORK])

    async def _turn(self, tx: Tx, finished: dict[str, datetime | None]) -> tuple[list[str], datetime]:
        await self._keep_books(tx, finished)
        return await self._claim(tx.now, finished)

    def _held(self, finished: Container[str]) -> set[str]:
        return {work_id for work_id in (*self.running, *self._finished) if work_id not in finished}

    def _renewal_is_due(self, now: datetime) -> bool:
        return bool(self.running) and abs(now - self._renewed_at) >= LEASE / 4

    async def _keep_books(self, tx: Tx, finished: dict[str, datetime | None]) -> None:
        await self._release(tx, finished)
        if self._renewal_is_due(tx.now):
            await Work.filter(id__in=self._held(finished), lease=self._lease).update(due_at=tx.now + LEASE)
            self._renewed_at = tx.now

    async def _release(self, tx: Tx, finished: dict[str, datetime | None]) -> None:
        """Drop the finished rows, and promise afresh whatever the handler or anyone else asked for since."""
        if not finished:
            return
        ours = f"lease = ? AND id IN ({marks(finished)})", self._lease, *finished
        for work in await Work.where(*ours):
            for at in filter(None, (finished[work.id], work.again_at)):
                tx.schedule(work.kind, work.id.partition(" ")[2], at)
        await Work.sql(f"DELETE FROM work WHERE {ours[0]}", *ours[1:])

    async def _claim(self, now: datetime, finished: Container[str]) -> tuple[list[str], datetime]:
        held = self._held(finished)
        room = {
            name: kind.capacity * (self._store.leading or not kind.leader_only)
            for name, kind in self._kinds.items()
        }
        for work_id in held:
            room[work_id.partition(" ")[0]] -= 1
        free = [kind for kind in room if room[kind] > 0]
        due = await Work.ids(
            f"due_at <= ? AND kind IN ({marks(free)}) ORDER BY due_at LIMIT ?", now, *free, MOST_CLAIMED
        )
        wanted = []
        for work_id in due:
            if room[kind := work_id.partition(" ")[0]] > 0 and work_id not in held:
                room[kind] -= 1
                wanted.append(work_id)
        claimed = await self._take(wanted, now) if wanted else []
        if len(due) == MOST_CLAIMED or len(claimed) < len(wanted):
            return claimed, now if claimed else now + WHEN_LOCKED
        upcoming = await Work.where("due_at > ? ORDER BY due_at LIMIT 1", now)
        return claimed, upcoming[0].due_at if upcoming else now + HORIZON

    async def _take(self, wanted: list[str], now: datetime) -> list[str]:
        """Those that nobody else has taken, or is changing."""
        free = f"SELECT id FROM work WHERE due_at <= ? AND id IN ({marks(wanted)})"
        locking = " FOR UPDATE SKIP LOCKED" if self._store.peers else ""
        take = f"UPDATE work SET lease = ?, due_at = ? WHERE id IN ({free}{locking}) RETURNING id"
        taken = {row[0] for row in await Work.sql(take, self._lease, now + LEASE, now, *wanted)}
        return [work_id for work_id in wanted if work_id in taken]
