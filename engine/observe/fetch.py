"""Getting a document over HTTP or from a file, within limits."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from http.client import responses
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import aiohttp
from yarl import URL

from engine.observe.addresses import NOT_PUBLIC, public_socket
from engine.observe.events import PollFailed

LARGEST = 50 * 1024 * 1024
SECONDS = 60
MOST_REDIRECTS = 5
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_TOO_LARGE = f"It is over {LARGEST >> 20} MiB."


@dataclass(frozen=True)
class Fetched:
    url: str
    body: bytes
    headers: Mapping[str, str]
    charset: str | None = None
    # The address that a `Link: rel=next` header gives.
    next: str | None = None
    unchanged: bool = False

    @property
    def validators(self) -> dict[str, str]:
        """To keep in a cursor, and give to the next `get`."""
        return {ask: self.headers[name] for name, ask in _VALIDATORS.items() if name in self.headers}


class Fetcher:
    def __init__(self, *, public_only: bool = False) -> None:
        self._sockets = public_socket if public_only else None
        self._session: aiohttp.ClientSession | None = None

    async def get(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        *,
        validators: Mapping[str, str] | None = None,
        json: Any = None,
    ) -> Fetched:
        """With `json` it is a POST. Headers may hold secrets, so a redirect to another origin leaves them behind."""
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(socket_factory=self._sockets), cookie_jar=aiohttp.DummyCookieJar()
        )
        first = address = URL(url)
        try:
            async with asyncio.timeout(SECONDS):
                for _ in range(MOST_REDIRECTS):
                    sent = {
                        **(validators or {}),
                        **((headers or {}) if address.origin() == first.origin() else {}),
                    }
                    method = "GET" if json is None else "POST"
                    async with self._session.request(
                        method, address, headers=sent, json=json, allow_redirects=False
                    ) as reply:
                        if reply.status not in (301, 302, 303, 307, 308) or json is not None:
                            return await _read(reply)
                        address = address.join(URL(reply.headers.get("Location", "")))
        except TimeoutError:
            raise PollFailed(f"{first.host} did not answer within {SECONDS} s.") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            why = f" {NOT_PUBLIC}" if NOT_PUBLIC in str(error) else ""
            raise PollFailed(f"Cannot read from {first.host} ({type(error).__name__}).{why}") from None
        raise PollFailed(f"{first.host} redirects too often.")

    async def file(self, path: Path) -> Fetched:
        try:
            if path.stat().st_size > LARGEST:
                raise PollFailed(_TOO_LARGE)
            return Fetched(str(path), await asyncio.to_thread(path.read_bytes), {})
        except OSError as error:
            raise PollFailed(f"Cannot read {path}: {error.strerror}.") from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()


async def _read(reply: aiohttp.ClientResponse) -> Fetched:
    if reply.status >= 300 and reply.status != 304:
        wait = reply.headers.get("Retry-After", "")
        raise PollFailed(
            # Its own phrase could repeat the address or a password.
            f"{reply.url.host} answered {reply.status} {responses.get(reply.status, 'Error')}.",
            int(wait) if wait.isdecimal() else None,
            reply.status,
        )
    body = bytearray()
    while (reply.content_length or 0) <= LARGEST >= len(body) and (
        chunk := await reply.content.read(1 << 16)
    ):
        body += chunk
    if max(len(body), reply.content_length or 0) > LARGEST:
        raise PollFailed(_TOO_LARGE)
    following = reply.links.get("next")
    return Fetched(
        str(reply.url),
        bytes(body),
        reply.headers,
        reply.charset,
        str(following["url"]) if following else None,
        reply.status == 304,
    )


@dataclass(frozen=True)
class Poll:
    """What a reader is given, beside its own settings."""

    fetcher: Fetcher
    # Empty at the first poll.
    cursor: dict[str, Any]
    now: datetime
    # Its owner's, for times that name none.
    zone: ZoneInfo
