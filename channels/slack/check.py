"""Tries the tokens. It opens no socket, which would take events from a running server."""

from channels.slack.client import Client
from engine.config.channels import Slack


async def check(settings: Slack) -> str:
    client = Client(settings)
    try:
        (team,) = await client.call("auth.test", "team_id")
        if settings.app_token:
            await client.call("apps.connections.open", "url", using="app_token")
    finally:
        await client.close()
    return f"Slack knows the app, in workspace {team}."
