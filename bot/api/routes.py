"""From the table of calls to aiohttp routes."""

from collections.abc import Sequence

from aiohttp import web

from bot.api.openapi import Operation, document
from bot.api.operating import OperatingApi
from bot.api.schemas import HealthView


def api_routes(calls: Sequence[Operation], operating: OperatingApi) -> list[web.RouteDef]:
    operations = [*calls, Operation("GET", "/healthz", operating.health, HealthView, public=True)]

    async def openapi(http: web.Request) -> web.Response:
        return web.json_response(document(operations))

    return [
        *map(_route, operations),
        web.get("/metrics", operating.metrics),
        web.get("/openapi.json", openapi),
    ]


def _route(operation: Operation) -> web.RouteDef:
    async def serve(http: web.Request) -> web.Response:
        reply = await operation.handler(http)
        return web.json_response(text=reply.model_dump_json(), status=operation.status)

    return web.route(operation.method, operation.path, serve)
