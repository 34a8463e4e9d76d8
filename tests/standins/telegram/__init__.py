"""A strict local Telegram Bot API server, with people who type and tap."""

from tests.standins.base import Call
from tests.standins.telegram.api import Sent
from tests.standins.telegram.server import TelegramServer

__all__ = ["Call", "Sent", "TelegramServer"]
