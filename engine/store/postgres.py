"""Tortoise's PostgreSQL backend, with the URL read by asyncpg, which knows `sslmode` and the rest."""

from typing import Any

import asyncpg
from tortoise.backends.asyncpg.client import AsyncpgDBClient

# Writers take turns, so one whose machine has frozen must lose its turn.
_SETTINGS = {"idle_in_transaction_session_timeout": "15s", "application_name": "leeway"}
CONNECT_TIMEOUT = 5


async def _leave_as_it_is(connection: asyncpg.Connection) -> None:
    """Nothing outlives a transaction here, and a reset would double the round trips of every read."""


class _Client(AsyncpgDBClient):
    async def create_pool(self, **_: Any) -> asyncpg.Pool:
        return await asyncpg.create_pool(
            self.extra["url"],
            min_size=1,
            max_size=8,
            timeout=CONNECT_TIMEOUT,
            server_settings=_SETTINGS,
            reset=_leave_as_it_is,
        )


client_class = _Client
