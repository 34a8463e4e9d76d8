"""The web inbox."""

from aiohttp import web

from bot.commands.registry import Commands
from engine.deliver.directory import Directory
from engine.store.database import Store
from engine.store.tokens import Signer


def web_routes(
    store: Store, directory: Directory, commands: Commands, signer: Signer, public_url: str | None
) -> list[web.AbstractRouteDef]:
    return []
