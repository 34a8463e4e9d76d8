"""Handing out links and keys. These write to the database, so they work whether or not a server is running."""

import asyncio

from pydantic import TypeAdapter, ValidationError

from bot.address import Address
from bot.chat import ChatFront
from bot.commands.registry import Commands
from channels import open_channels
from channels.inbound import Channel
from engine.config.settings import Settings
from engine.config.values import Name, suggest
from engine.deliver.directory import Directory
from engine.deliver.messages import Messages
from engine.errors import Invalid
from engine.store import tokens
from engine.store.database import Store, open_store
from engine.store.models import Fact, Token
from engine.store.transactions import Tx, system_clock


def _person(settings: Settings, name: str | None) -> str:
    if name and name not in settings.users:
        raise Invalid(f"There is no user {name}. {suggest(name, settings.users)}")
    return name or settings.owner


async def sign_in(settings: Settings, user: str | None) -> None:
    async with open_store(settings.database, system_clock, serving=False) as store:
        secret = await store.write(tokens.issue, "sign_in", _person(settings, user))
        served = await Fact.find("port")
    print(Address(settings.server, served.value["port"] if served else None).sign_in_link(secret))


async def pair(settings: Settings, user: str | None) -> None:
    async with open_store(settings.database, system_clock, serving=False) as store:
        directory = Directory(settings)
        channels = open_channels(settings, ChatFront(store, Commands(), directory, Messages(directory)))
        if not channels:
            raise Invalid("No chat service is set up. Set TELEGRAM_TOKEN, or add `channels` to the config.")
        for channel in channels:
            try:
                await asyncio.wait_for(invite(store, channel, _person(settings, user)), 15)
            except TimeoutError:
                raise Invalid(f"Cannot reach {channel.name}: {channel.problem()}") from None
            finally:
                await channel.close()


async def invite(store: Store, channel: Channel, person: str) -> None:
    if invitation := await channel.invitation(await store.write(tokens.issue, "pairing", person)):
        print(
            f"Pair {channel.name.title()} as {person} (once, within ten minutes; `leeway pair` makes another):"
        )
        print(f"  {invitation}\n", flush=True)


async def replace_key(settings: Settings, name: str, revoke: bool) -> None:
    try:
        TypeAdapter(Name).validate_python(name)
    except ValidationError as error:
        raise Invalid(str(error.errors()[0]["ctx"]["error"])) from None
    if name in (*settings.users, *settings.rooms, *(key.name for key in settings.api_keys)):
        raise Invalid(f"The config already uses the name {name}.")
    async with open_store(settings.database, system_clock, serving=False) as store:
        if not revoke:
            print(await store.write(issue_key, name))
        elif not await store.write(_revoke_key, name):
            raise Invalid(f"No key named {name} is stored.")


async def issue_key(tx: Tx, name: str) -> str:
    await _revoke_key(tx, name)
    return await tokens.issue(tx, "key", name)


async def _revoke_key(tx: Tx, name: str) -> bool:
    if revoked := await Token.filter(purpose="key", subject=name).delete():
        tx.journal("key.revoked", name)
    return bool(revoked)
