"""The servers, their database and the services around them."""

import asyncio
import json
import sys
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.process import Server
from tests.programs import Cluster, postgres_cluster
from tests.standins.billing import Billing
from tests.standins.mail import MailServer
from tests.standins.slack import SlackServer
from tests.standins.telegram import TelegramServer

FAST = {"per_second": 100_000, "per_chat_per_second": 100_000}
ADDRESSES = {"ada": 1001, "bo": "U0BO", "cy": "cy@example.test"}


@dataclass
class World:
    folder: Path
    database: str
    cluster: Cluster | None
    tg: TelegramServer
    slack: SlackServer
    mail: MailServer
    billing: Billing
    servers: list[Server]
    ahead: int = 0

    def move_clock(self, seconds):
        self.ahead += seconds
        (self.folder / "next").symlink_to(str(self.ahead))
        (self.folder / "next").replace(self.folder / "clock")

    def seen_by(self, person):
        return {"ada": self.tg, "bo": self.slack, "cy": self.mail}[person].messages(ADDRESSES[person])


def _config(world):
    tg, slack = world.tg, world.slack
    return {
        "database": world.database,
        "channels": {
            "telegram": {"token": tg.token, "api_url": tg.url, **FAST},
            "slack": {
                "bot_token": slack.bot_token,
                "app_token": slack.app_token,
                "api_url": slack.url,
                **FAST,
            },
            "email": world.mail.settings,
        },
        "users": {
            "ada": {"telegram": ADDRESSES["ada"]},
            "bo": {"slack": ADDRESSES["bo"]},
            "cy": {"email": ADDRESSES["cy"]},
        },
        "user_communication": {"batching": {"enabled": False}, "weekly_summary": {"enabled": False}},
        "api_keys": [
            {"name": "agent", "key": "agent-key", "users": ["*"]},
            *(
                {"name": f"{person}-laptop", "key": f"{person}-key", "acts_as": person}
                for person in ADDRESSES
            ),
        ],
        "actions": {
            name: {"http": {"url": f"{world.billing.url}/{name}"}} for name in ("pay", "record", "tick")
        },
        "goal": {"constraints": [{"text": "Nothing huge", "when": "action == 'pay' && params.huge"}]},
        "permissions": {"rules": [{"action": "record", "level": "autonomous"}]},
        "sources": {"app": {"type": "json", "secret": "hook-secret"}},
        "triggers": {
            "webhooks": [
                {
                    "name": "keep",
                    "source": "app",
                    "request": {"action": "record", "params": {"name": "{{ event.id }}"}},
                }
            ]
        },
        "batching": {"default_window": "1s"},
        "rate_limits": {"actions_per_minute": 10_000, "actions_per_hour": 10_000},
        "schedules": [{"name": "tick", "cron": "* * * * *", "action": "tick", "permission_tier": 0}],
    }


@asynccontextmanager
async def open_world(kind):
    """One server on SQLite, or three on PostgreSQL, which start at once on an empty database."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = stack.enter_context(postgres_cluster()) if kind == "postgres" else None
        standins = [
            await stack.enter_async_context(one())
            for one in (TelegramServer, SlackServer, MailServer, Billing)
        ]
        database = f"{cluster.url}/postgres" if cluster else f"sqlite://{folder}/leeway.db"
        servers = [
            Server(folder, (sys.executable, "-m", "tests.chaos.server")) for _ in range(3 if cluster else 1)
        ]
        world = World(folder, database, cluster, *standins, servers)
        world.move_clock(0)
        (folder / "config.yaml").write_text(json.dumps(_config(world)))
        await asyncio.gather(*map(stack.enter_async_context, servers))
        yield world
