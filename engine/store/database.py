"""The database, and the one way to change it."""

import asyncio
import fcntl
import pkgutil
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import asyncpg
from tortoise import Tortoise, connections
from tortoise.context import TortoiseContext
from tortoise.exceptions import BaseORMException
from tortoise.migrations.api import migrate
from tortoise.transactions import in_transaction

from engine.errors import StartupError
from engine.store import migrations
from engine.store.models import Work
from engine.store.peers import LEADING, WRITERS_LOCK, Peers, turn_to_migrate
from engine.store.signals import Signals
from engine.store.sqlite import writing
from engine.store.tally import Tally
from engine.store.transactions import Clock, Tx

P = ParamSpec("P")
T = TypeVar("T")

LARGEST_GROUP = 100
APPLIED = "SELECT name FROM tortoise_migrations"
# What is raised while the database is down, full or read-only.
UNAVAILABLE = (
    OSError,
    sqlite3.OperationalError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    BaseORMException,
)


@dataclass
class _Write:
    apply: Callable[[Tx], Awaitable[Any]]
    durable: bool
    done: asyncio.Future[Any] = field(default_factory=asyncio.Future)


class Store:
    def __init__(self, url: str, clock: Clock) -> None:
        self.clock = clock
        self.signals, self.tally = Signals(), Tally()
        # On SQLite there can be no other server.
        self.peers = None if sqlite_file(url) else Peers(url, self.signals)
        self._writes: asyncio.Queue[_Write] = asyncio.Queue()

    @property
    def leading(self) -> bool:
        """One server at a time leads, and does what must not be done twice at once."""
        return self.peers is None or self.peers.leading

    async def while_leading(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run `work` whenever this server leads, and cancel it when it ceases to."""
        with self.signals.listen(LEADING) as listener:
            while True:
                while not self.leading:
                    await listener.wait(60)
                async with asyncio.TaskGroup() as group:
                    task = group.create_task(work())
                    while self.leading:
                        await listener.wait(60)
                    task.cancel()

    async def write(
        self, change: Callable[Concatenate[Tx, P], Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Apply `change` whole or not at all, and return once it is on disk.

        Concurrent writes share a commit. If one of them raises, each is applied again alone, so a change
        must touch nothing but the database: no network call, and no object that outlives it.
        """
        return await self._submit(lambda tx: change(tx, *args, **kwargs), durable=True)

    async def jot(
        self, change: Callable[Concatenate[Tx, P], Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `write`, without waiting for the disk: for what a power cut may harmlessly take, such as a lease."""
        return await self._submit(lambda tx: change(tx, *args, **kwargs), durable=False)

    def _submit(self, apply: Callable[[Tx], Awaitable[T]], *, durable: bool) -> asyncio.Future[T]:
        self._writes.put_nowait(write := _Write(apply, durable))
        return write.done

    async def _commit_forever(self) -> None:
        while True:
            group = [await self._writes.get()]
            while len(group) < LARGEST_GROUP and not self._writes.empty():
                group.append(self._writes.get_nowait())
            await self._commit(group)
            for _ in group:
                self._writes.task_done()

    async def _commit(self, group: list[_Write]) -> None:
        applied = False
        try:
            async with _turn_to_write(durable=any(write.durable for write in group)):
                tx = Tx(self.clock())
                results = [await write.apply(tx) for write in group]
                await tx.flush()
                if self.peers:
                    await self.peers.announce(tx.topics)
                applied = True
        except Exception as error:
            # A commit that reported failure may still have happened, so it is never repeated.
            for write in group:
                if len(group) > 1 and not applied:
                    await self._commit([write])
                elif not write.done.done():
                    write.done.set_exception(error)
        else:
            self.signals.send(tx.topics)
            self.tally.note(tx.journalled)
            for write, result in zip(group, results, strict=True):
                if not write.done.done():
                    write.done.set_result(result)

    @asynccontextmanager
    async def running(self, *, serving: bool) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._commit_forever(), name="commit")]
        tasks += [asyncio.create_task(self.peers.run(), name="peers")] if self.peers and serving else []
        try:
            yield
        finally:
            tasks.append(asyncio.ensure_future(self._writes.join()))
            await asyncio.wait(tasks[-1:], timeout=2)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


@asynccontextmanager
async def _turn_to_write(*, durable: bool) -> AsyncIterator[None]:
    """Writers take turns, across processes too, so no write ever has to reason about another."""
    on_sqlite = Work._meta.db.capabilities.dialect == "sqlite"
    if on_sqlite:
        await Work.sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
    async with in_transaction() as transaction:
        if not on_sqlite:
            relax = "" if durable else ", set_config('synchronous_commit', 'off', true)"
            await Work.sql(f"SELECT pg_advisory_xact_lock({WRITERS_LOCK}){relax}")
        with writing(transaction) if on_sqlite else nullcontext():
            yield


def sqlite_file(url: str) -> Path | None:
    return Path(url.removeprefix("sqlite://")) if url.startswith("sqlite://") else None


def tortoise_config(url: str) -> dict[str, Any]:
    app = {"models": ["engine.store.models"], "migrations": "engine.store.migrations"}
    # Tortoise caches SQL by connection name, so each dialect needs its own.
    file = sqlite_file(url)
    name, credentials = ("sqlite", {"file_path": str(file)}) if file else ("postgres", {"url": url})
    connection = {"engine": f"engine.store.{name}", "credentials": credentials}
    return {"connections": {name: connection}, "apps": {"leeway": {**app, "default_connection": name}}}


# For `make migration`, which only compares the models with the migrations.
DEVELOPMENT = tortoise_config("sqlite://:memory:")


@asynccontextmanager
async def open_store(
    url: str, clock: Clock, *, serving: bool = True, create: bool = False
) -> AsyncIterator[Store]:
    """Connect and migrate. Only this task, and tasks that it starts, can use the models."""
    file = sqlite_file(url)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(TortoiseContext())
        try:
            if file and not (serving or create or file.exists()):
                raise StartupError(
                    f"There is no database at {file}. Run this in the folder that Leeway serves from."
                )
            if file:
                file.touch(mode=0o600)
            if file and serving:
                stack.enter_context(only_server(file))
            await _connect(url)
        except StartupError:
            raise
        except Exception as error:
            raise StartupError(
                f"Cannot open the database {file or url.rpartition('@')[2]}: {error}"
            ) from error
        store = Store(url, clock)
        await stack.enter_async_context(store.running(serving=serving))
        yield store


async def _connect(url: str) -> None:
    config = tortoise_config(url)
    async with nullcontext() if sqlite_file(url) else turn_to_migrate(url):
        await migrate(config=config)
    await connections.close_all()
    await Tortoise.init(config=config)
    refuse_newer(name for (name,) in await Work.sql(APPLIED))


def refuse_newer(applied: Iterable[str]) -> None:
    if unknown := set(applied) - {module.name for module in pkgutil.iter_modules(migrations.__path__)}:
        raise StartupError(
            f"This database was made by a newer Leeway: it has the migration {max(unknown)}. "
            "Upgrade, or restore a backup that this version made."
        )


@contextmanager
def only_server(file: Path, refusal: str = "") -> Iterator[None]:
    with Path(f"{file.resolve()}-lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StartupError(
                refusal
                or f"Another Leeway is serving from {file}. Stop it, or use PostgreSQL to run several."
            ) from None
        yield
