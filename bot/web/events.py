"""Tells an open page that its inbox has changed. The page then fetches itself, so no event can be missed."""

import asyncio
from contextlib import suppress

from aiohttp import web

from bot.web.sessions import Sessions
from bot.web.site import HEADERS
from engine.deliver.messages import inbox_of
from engine.store.signals import Listener, Signals

SECONDS_TO_KEEP_ALIVE = 20
SECONDS_BETWEEN_EVENTS = 0.25
_CHANGED, _KEEP_ALIVE = b"data: changed\n\n", b": still here\n\n"
# The second stops nginx from holding events back.
_STREAM = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}


class Events:
    def __init__(self, sessions: Sessions, signals: Signals) -> None:
        self._sessions, self._signals = sessions, signals

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/events", self._stream, allow_head=False)]

    async def _stream(self, http: web.Request) -> web.StreamResponse:
        if not (session := await self._sessions.of(http)):
            return web.Response(status=403, headers=HEADERS)
        stream = web.StreamResponse(headers=HEADERS | _STREAM)
        with self._signals.listen(*map(inbox_of, session.audiences)) as listener, suppress(ConnectionError):
            await stream.prepare(http)
            await self._relay(http, listener, stream)
        return stream

    async def _relay(self, http: web.Request, listener: Listener, stream: web.StreamResponse) -> None:
        # The first event covers whatever happened while the page was not connected.
        changed = True
        while not self._signals.closing and await self._sessions.of(http):
            await stream.write(_CHANGED if changed else _KEEP_ALIVE)
            await asyncio.sleep(SECONDS_BETWEEN_EVENTS)
            changed = await listener.wait(SECONDS_TO_KEEP_ALIVE)
