"""Styles, scripts and the icon."""

from pathlib import Path

from aiohttp import web

from bot.web.site import HEADERS

_FOLDER = Path(__file__).with_name("static")


def asset_routes() -> list[web.RouteDef]:
    return [web.get(r"/static/{name:[a-z]{1,40}\.(?:css|js|svg)}", _asset)]


async def _asset(http: web.Request) -> web.FileResponse:
    # Checked at each load, so that an upgrade never meets an old script.
    headers = {**HEADERS, "Cache-Control": "no-cache"}
    return web.FileResponse(_FOLDER / http.match_info["name"], headers=headers)
