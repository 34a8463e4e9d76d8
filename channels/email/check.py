"""Tries the mail server, and sends no mail."""

from channels.email.smtp import Smtp
from engine.config.channels import Email


async def check(settings: Email) -> str:
    await Smtp(settings).check()
    return f"{settings.host} takes mail from {settings.sender}."
