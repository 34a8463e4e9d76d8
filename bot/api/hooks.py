"""/hooks/{source}: verify, store, and only then reply."""

import asyncio
from collections.abc import Mapping

from aiohttp import web

from bot.api.problems import Rejected
from engine.config.sources import Source
from engine.errors import NotFound
from engine.observe.events import Unverified
from engine.observe.intake import Intake
from engine.observe.sources import receive
from engine.store.database import Store

LARGEST = 25 * 1024 * 1024
# Reading more than this, or storing more events, would keep everyone else waiting.
SMALL, AT_A_TIME = 256 * 1024, 500


def hook_route(sources: Mapping[str, Source], store: Store, intake: Intake) -> web.RouteDef:
    async def hook(http: web.Request) -> web.Response:
        source = sources.get(name := http.match_info["source"])
        if not source or not source.secret:
            raise NotFound("There is no such source.")
        body = await _body(http)
        arguments = (source, http.headers, http.query, body, store.clock())
        try:
            received = (
                receive(*arguments) if len(body) < SMALL else await asyncio.to_thread(receive, *arguments)
            )
        except Unverified as error:
            raise Rejected(401, str(error)) from None
        if received.reply is not None:
            return web.Response(text=received.reply)
        new = 0
        for start in range(0, len(received.events), AT_A_TIME):
            new += await store.write(
                intake.take, name, intake.match(name, received.events[start : start + AT_A_TIME])
            )
        return web.json_response(text=f'{{"stored": {new}}}')

    return web.post("/hooks/{source}", hook)


async def _body(http: web.Request) -> bytes:
    try:
        if (http.content_length or 0) <= LARGEST:
            return await (
                http if (http.content_length or LARGEST) < SMALL else http.clone(client_max_size=LARGEST)
            ).read()
    except web.HTTPRequestEntityTooLarge:
        pass
    raise Rejected(413, "A webhook's body may be 25 MiB at most.")
