"""/hooks/{source}: verify, store, and only then reply."""

import asyncio
from collections.abc import Mapping

from aiohttp import web

from bot.api.problems import Rejected
from engine.config.sources import Source
from engine.errors import Invalid, NotFound
from engine.observe.events import Unverified
from engine.observe.intake import Intake
from engine.observe.sources import Received, receive
from engine.store.database import Store

LARGEST = 25 * 1024 * 1024
# Reading more than this, or storing more events, would keep everyone else waiting.
SMALL, AT_A_TIME = 256 * 1024, 500
# Anyone can send a body, since its signature can be checked only at its end. So large ones take turns.
LARGE_AT_ONCE, SECONDS_TO_ARRIVE = 4, 60
_TOO_LARGE = "A webhook's body may be 25 MiB at most."


def hook_route(sources: Mapping[str, Source], store: Store, intake: Intake) -> web.RouteDef:
    arriving, parsed = asyncio.Semaphore(LARGE_AT_ONCE), asyncio.Lock()

    async def hook(http: web.Request) -> web.Response:
        source = sources.get(name := http.match_info["source"])
        if not source or not source.secret:
            raise NotFound("There is no such source.")
        if (http.content_length or 0) > LARGEST:
            raise Rejected(413, _TOO_LARGE)

        def read(body: bytes) -> Received:
            try:
                return receive(source, http.headers, http.query, body, store.clock())
            except Unverified as error:
                raise Rejected(401, str(error)) from None

        if len(body := await _read_past(SMALL, http)) <= SMALL:
            return await keep(name, read(body))
        async with arriving:
            try:
                if len(body := await _read_past(LARGEST, http, body)) > LARGEST:
                    raise Rejected(413, _TOO_LARGE)
                async with parsed:
                    return await keep(name, await asyncio.to_thread(read, body))
            except (Rejected, Invalid) as error:
                # Its traceback holds the body in a cycle, until the collector next runs.
                body = b""
                error.__context__ = None
                raise error.with_traceback(None) from None

    async def keep(name: str, received: Received) -> web.Response:
        if received.reply is not None:
            return web.Response(text=received.reply)
        new = 0
        for start in range(0, len(received.events), AT_A_TIME):
            new += await store.write(
                intake.take, name, intake.match(name, received.events[start : start + AT_A_TIME])
            )
        return web.json_response(text=f'{{"stored": {new}}}')

    return web.post("/hooks/{source}", hook)


async def _read_past(size: int, http: web.Request, so_far: bytes = b"") -> bytes:
    """The whole body, or a little more than `size` of it."""
    body = bytearray(so_far)
    try:
        async with asyncio.timeout(SECONDS_TO_ARRIVE):
            while len(body) <= size and (chunk := await http.content.read(1 << 16)):
                body += chunk
    except TimeoutError:
        raise Rejected(408, f"A webhook's body must arrive within {SECONDS_TO_ARRIVE} s.") from None
    return bytes(body)
