"""Wiring: builds each part, hands it only what it needs, and starts and stops the whole."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from aiohttp import web

from bot.address import Address
from bot.api.keys import Keys
from bot.api.messages import MessagesApi
from bot.api.operating import OperatingApi
from bot.api.problems import LARGEST_BODY, as_problems
from bot.api.requests import RequestsApi
from bot.api.routes import api_routes
from bot.chat import ChatFront
from bot.commands.access import AccessCommands
from bot.commands.registry import Commands
from bot.commands.requests import RequestCommands
from bot.commands.status import StatusCommands
from bot.health import Health
from bot.web import web_routes
from channels import open_channels
from channels.inbound import Channel
from engine.act.actions import Actions
from engine.act.answers import Answers
from engine.act.executors import Executors
from engine.act.requests import EXPIRE, RUN, Requests
from engine.act.runs import Runs
from engine.config.settings import Settings
from engine.deliver.deliveries import sending
from engine.deliver.directory import Directory
from engine.deliver.messages import Messages
from engine.deliver.outbox import Outbox
from engine.errors import StartupError
from engine.permit.evidence import Record
from engine.permit.gate import Gate
from engine.permit.grants import Grants
from engine.store.database import Store, open_store
from engine.store.housekeeping import TIDY, adopt_default_owner, tidy
from engine.store.tokens import Signer
from engine.store.transactions import Clock, Tx, system_clock
from engine.store.work import Worker

CHATS_AT_ONCE = 256
SECONDS_TO_DRAIN = 6


@dataclass(frozen=True)
class Service:
    """What the command line needs of a running service. No part of it is handed this."""

    store: Store
    worker: Worker
    directory: Directory
    channels: list[Channel]
    address: Address


@asynccontextmanager
async def open_service(settings: Settings, clock: Clock = system_clock) -> AsyncIterator[Service]:
    """Serve HTTP and listen to the channels. Due work is done once the caller runs the worker."""
    async with open_store(settings.database, clock) as store, AsyncExitStack() as stack:
        app = web.Application(middlewares=[as_problems], client_max_size=LARGEST_BODY)
        service = await _wire(settings, store, app, stack)
        stack.push_async_callback(service.worker.stop, SECONDS_TO_DRAIN)
        await stack.enter_async_context(_listening(app, settings, service))
        yield service


async def _wire(settings: Settings, store: Store, app: web.Application, stack: AsyncExitStack) -> Service:
    worker, health, commands, address = Worker(store), Health(), Commands(), Address(settings.server)
    signer = await store.write(Signer.load)
    executors = Executors(settings.secrets)
    stack.push_async_callback(executors.close)

    directory = Directory(settings)
    messages = Messages(directory)
    record = Record()
    gate = Gate(settings, record, Grants())
    actions = Actions(settings.actions, executors)
    requests = Requests(gate, actions, directory, messages)
    answers = Answers(requests, gate, record, actions)
    runs = Runs(store, requests, actions, executors, signer)
    messages.on_delivered.append(requests.seen)
    worker.register(RUN, runs.run)
    worker.register_write(EXPIRE, requests.expire)
    worker.register_write(TIDY, tidy)

    RequestCommands(requests, answers, runs, actions, directory).register(commands)
    StatusCommands(health, directory).register(commands)
    AccessCommands(address.sign_in_link).register(commands)

    channels = open_channels(settings, ChatFront(store, commands, directory, messages))
    for channel in channels:
        stack.push_async_callback(channel.close)
        outbox = Outbox(store, messages, channel.name, channel, settings.secrets)
        worker.register(sending(channel.name), outbox.serve, CHATS_AT_ONCE)
        health.watch(channel.name, channel.problem)
        app.add_routes(channel.routes())

    keys = Keys(settings, store.clock)
    apis = (RequestsApi(store, keys, requests, answers, runs), MessagesApi(store, keys, messages, commands))
    app.add_routes(
        api_routes([call for api in apis for call in api.operations()], OperatingApi(health, store.clock))
    )
    app.add_routes(web_routes(store, directory, commands, signer, settings.server.public_url))

    async def resume(tx: Tx) -> None:
        await worker.recover(tx)
        await adopt_default_owner(tx, settings)
        await requests.review_pending(tx)
        tx.schedule(TIDY)

    await store.write(resume)
    return Service(store, worker, directory, channels, address)


@asynccontextmanager
async def _listening(app: web.Application, settings: Settings, service: Service) -> AsyncIterator[None]:
    host, port = settings.server.host, settings.server.port
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, handler_cancellation=True)
    await runner.setup()
    listeners: list[asyncio.Task[None]] = []
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            raise StartupError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Set PORT to another."
            ) from None
        service.address.port = runner.addresses[0][1]
        listeners += [asyncio.create_task(channel.run(), name=channel.name) for channel in service.channels]
        yield
    finally:
        service.store.signals.close()
        for listener in listeners:
            listener.cancel()
        await asyncio.gather(*listeners, return_exceptions=True)
        await runner.cleanup()
