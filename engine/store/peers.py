"""The other servers on one PostgreSQL: hearing their signals, and taking turns to lead."""

import asyncio
import json
import logging
import secrets
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager

import asyncpg

from engine.store.models import Work
from engine.store.postgres import CONNECT_TIMEOUT
from engine.store.signals import Signals

log = logging.getLogger(__name__)

WRITERS_LOCK, MIGRATING_LOCK, LEADERS_LOCK = 7308604, 7308605, 7308606
# The signal that this process has begun or ceased to lead.
LEADING = "leading"
# A leader that cannot reach the database stands down within BEAT + PATIENCE seconds, which is before
# PostgreSQL gives its lock to another.
BEAT, PATIENCE, _SILENT_FOR = 1, 3, "6s"
_CHANNEL = "leeway"
# A payload may be 8,000 bytes.
_PAYLOAD = 7000


@asynccontextmanager
async def turn_to_migrate(url: str) -> AsyncIterator[None]:
    connection = await asyncpg.connect(url, timeout=CONNECT_TIMEOUT)
    try:
        await connection.execute("SELECT pg_advisory_lock($1)", MIGRATING_LOCK)
        yield
    finally:
        await connection.close()


class Peers:
    def __init__(self, url: str, signals: Signals) -> None:
        self._url, self._signals, self._me = url, signals, secrets.token_hex(4)
        self.leading = False

    async def announce(self, topics: Iterable[str]) -> None:
        """Within a transaction, so that they hear it only if it commits."""
        for some in _in_payloads(topics):
            await Work.sql("SELECT pg_notify(?, ?)", _CHANNEL, json.dumps([self._me, *some]))

    async def run(self) -> None:
        complained = False
        while True:
            try:
                await self._attend()
            except Exception as error:
                # Whatever it is: a server that stopped trying would never hear or lead again.
                if not complained or self.leading:
                    log.warning("Lost touch with the database (%s)", type(error).__name__)
                complained = True
            finally:
                self._lead(False)
            await asyncio.sleep(BEAT)

    async def _attend(self) -> None:
        settings = {"idle_session_timeout": _SILENT_FOR, "application_name": "leeway peer"}
        connection = await asyncpg.connect(
            self._url, timeout=CONNECT_TIMEOUT, command_timeout=PATIENCE, server_settings=settings
        )
        try:
            await connection.add_listener(_CHANNEL, self._heard)
            # Anything may have happened while it was not listening.
            self._signals.send_all()
            while True:
                if self.leading:
                    await connection.execute("SELECT 1")
                else:
                    self._lead(await connection.fetchval("SELECT pg_try_advisory_lock($1)", LEADERS_LOCK))
                await asyncio.sleep(BEAT)
        finally:
            connection.terminate()

    def _heard(self, connection: object, pid: int, channel: str, payload: str) -> None:
        sender, *topics = json.loads(payload)
        if sender != self._me:
            self._signals.send(topics)

    def _lead(self, leading: bool) -> None:
        if leading != self.leading:
            log.info("This server %s the chat services", "now talks to" if leading else "no longer talks to")
            self.leading = leading
            self._signals.send([LEADING])


def _in_payloads(topics: Iterable[str]) -> Iterator[list[str]]:
    some: list[str] = []
    size = 0
    for topic in topics:
        if (size := size + (length := len(json.dumps(topic)) + 2)) > _PAYLOAD:
            yield some
            some, size = [], length
        some.append(topic)
    if some:
        yield some
