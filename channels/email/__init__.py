"""Email, through an SMTP server."""

from channels.email.channel import EmailChannel
from channels.email.mailer import Mailer

__all__ = ["EmailChannel", "Mailer"]
