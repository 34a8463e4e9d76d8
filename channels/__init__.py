"""Channels translate: cards to the wire, and the wire to taps and text. They decide nothing."""

from channels.inbound import Channel, Front
from engine.config.settings import Settings


def open_channels(settings: Settings, front: Front) -> list[Channel]:
    """Each library is slow to import, so only those in use are loaded."""
    channels: list[Channel] = []
    if settings.channels.telegram:
        from channels.telegram import TelegramChannel

        channels.append(TelegramChannel(settings.channels.telegram, front, settings.server.public_url))
    if settings.channels.slack:
        from channels.slack import SlackChannel

        channels.append(SlackChannel(settings.channels.slack, front))
    return channels
