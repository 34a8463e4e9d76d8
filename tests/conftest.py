import asyncio
import itertools
from contextlib import AsyncExitStack

import asyncpg
import pytest
from hypothesis import HealthCheck, settings

from tests.harness import Leeway
from tests.programs import postgres_cluster
from tests.standins.billing import Billing
from tests.standins.documents import Documents
from tests.standins.mail import MailServer
from tests.standins.slack import SlackServer
from tests.standins.telegram import TelegramServer

settings.register_profile("quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("quick")

_numbers = itertools.count()


@pytest.fixture(scope="session")
def postgres():
    with postgres_cluster() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """The URL of an empty database. A test that uses it runs on both kinds."""
    if request.param == "sqlite":
        return f"sqlite://{tmp_path}/leeway.db"
    cluster, name = request.getfixturevalue("postgres"), f"test_{next(_numbers)}"

    async def create():
        connection = await asyncpg.connect(f"{cluster}/postgres")
        await connection.execute(f"CREATE DATABASE {name}")
        await connection.close()

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(create())
    return f"{cluster}/{name}"


@pytest.fixture
async def tg():
    async with TelegramServer() as server:
        yield server


@pytest.fixture
async def slack():
    async with SlackServer() as server:
        yield server


@pytest.fixture
async def mail():
    async with MailServer() as server:
        yield server


@pytest.fixture
async def documents():
    async with Documents() as server:
        yield server


@pytest.fixture
async def billing():
    async with Billing() as server:
        yield server


@pytest.fixture
async def start(database, tg, billing):
    """Starts the whole service in this process. The YAML given replaces sections of the harness's config."""
    async with AsyncExitStack() as stack:

        async def start(config="", **environ):
            leeway = Leeway(
                database, {"TELEGRAM_URL": tg.url, "BOT": tg.token, "BILLING": billing.url, **environ}
            )
            stack.push_async_callback(leeway.stop)
            await leeway.start(config)
            return leeway

        yield start
