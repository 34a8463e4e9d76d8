"""The database, and the one way to change it."""

import asyncio
import fcntl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from tortoise import Tortoise, connections
from tortoise.context import TortoiseContext
from tortoise.migrations.api import migrate
from tortoise.transactions import in_transaction

from engine.errors import StartupError
from engine.store.signals import Signals
from engine.store.transactions import Clock, Tx

P = ParamSpec("P")
T = TypeVar("T")

LARGEST_GROUP = 200
# Writers take turns, across processes too, so no write ever has to reason about another.
_TAKE_TURN = {"sqlite": "DELETE FROM work WHERE 0", "postgres": "SELECT pg_advisory_xact_lock(7308604)"}


@dataclass
class _Write:
    apply: Callable[[Tx], Awaitable[Any]]
    done: asyncio.Future[Any]


class Store:
    def __init__(self, clock: Clock, *, alone: bool) -> None:
        self.clock = clock
        # No other server can be using this database.
        self.alone = alone
        self.signals = Signals()
        self._writes: asyncio.Queue[_Write] = asyncio.Queue()

    async def write(
        self, change: Callable[Concatenate[Tx, P], Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Apply `change` whole or not at all, and return once it is on disk.

        Concurrent writes share a commit. If one of them raises, each is applied again alone, so a change
        must touch nothing but the database: no network call, and no object that outlives it.
        """
        write = _Write(lambda tx: change(tx, *args, **kwargs), asyncio.get_running_loop().create_future())
        self._writes.put_nowait(write)
        result: T = await write.done
        return result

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
            async with in_transaction() as connection:
                await connection.execute_query(_TAKE_TURN[connection.capabilities.dialect])
                tx = Tx(self.clock())
                results = [await write.apply(tx) for write in group]
                await tx.flush()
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
            for write, result in zip(group, results, strict=True):
                if not write.done.done():
                    write.done.set_result(result)

    @asynccontextmanager
    async def _committing(self) -> AsyncIterator[None]:
        committer = asyncio.create_task(self._commit_forever(), name="commit")
        try:
            yield
        finally:
            await asyncio.wait([asyncio.ensure_future(self._writes.join())], timeout=2)
            committer.cancel()
            await asyncio.wait([committer])


def tortoise_config(url: str) -> dict[str, Any]:
    app = {"models": ["engine.store.models"], "migrations": "engine.store.migrations"}
    # Tortoise caches SQL by connection name, so each dialect needs its own.
    name = url.partition("://")[0]
    return {"connections": {name: url}, "apps": {"leeway": {**app, "default_connection": name}}}


# For `make migration`, which only compares the models with the migrations.
DEVELOPMENT = tortoise_config("sqlite://:memory:")


@asynccontextmanager
async def open_store(url: str, clock: Clock, *, serving: bool = True) -> AsyncIterator[Store]:
    """Connect and migrate. Only this task, and tasks that it starts, can use the models."""
    file = Path(url.removeprefix("sqlite://").partition("?")[0]) if url.startswith("sqlite://") else None
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(TortoiseContext())
        try:
            if file:
                file.touch(mode=0o600)
            if file and serving:
                stack.enter_context(_only_server(file))
            await _connect(tortoise_config(url.replace("postgresql://", "postgres://", 1)))
        except StartupError:
            raise
        except Exception as error:
            raise StartupError(
                f"Cannot open the database {file or url.rpartition('@')[2]}: {error}"
            ) from error
        store = Store(clock, alone=bool(file) and serving)
        await stack.enter_async_context(store._committing())
        yield store


async def _connect(config: dict[str, Any]) -> None:
    await migrate(config=config)
    await connections.close_all()
    await Tortoise.init(config=config)


@contextmanager
def _only_server(file: Path) -> Iterator[None]:
    with Path(f"{file.resolve()}-lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StartupError(
                f"Another Leeway is serving from {file}. Stop it, or use PostgreSQL to run several."
            ) from None
        yield
