"""Telegram, through its Bot API."""

from channels.telegram.channel import TelegramChannel

__all__ = ["TelegramChannel"]
