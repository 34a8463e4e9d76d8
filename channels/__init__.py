"""Channels translate: cards to the wire, and the wire to taps and text. They decide nothing."""

from typing import TYPE_CHECKING

from channels.inbound import Channel, Front
from engine.config.settings import Settings

if TYPE_CHECKING:
    from channels.email import Mailer
    from channels.email.links import Links


def open_channels(settings: Settings, front: Front, links: "Links | None" = None) -> list[Channel]:
    """Each library is slow to import, so only those in use are loaded. Email comes only with `links`."""
    channels: list[Channel] = []
    if settings.channels.telegram:
        from channels.telegram import TelegramChannel

        channels.append(TelegramChannel(settings.channels.telegram, front, settings.server.public_url))
    if settings.channels.slack:
        from channels.slack import SlackChannel

        channels.append(SlackChannel(settings.channels.slack, front))
    if settings.channels.email and links:
        from channels.email import EmailChannel

        channels.append(EmailChannel(settings.channels.email, links))
    return channels


def open_mailer(settings: Settings) -> "Mailer | None":
    """What the `email` executor sends with."""
    if not settings.channels.email:
        return None
    from channels.email import Mailer

    return Mailer(settings.channels.email)
