"""A strict local Slack: the Web API, Socket Mode and signed HTTP, with people who type and tap."""

from tests.standins.slack.api import Sent
from tests.standins.slack.server import SlackServer

__all__ = ["Sent", "SlackServer"]
