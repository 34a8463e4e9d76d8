"""Ask a person before acting, through a Leeway server."""

from leeway_client.clients import AsyncLeeway, Leeway
from leeway_client.errors import LeewayError, NotApproved, Refused, Unreachable
from leeway_client.replies import Message, Outcome, Request

__all__ = [
    "AsyncLeeway",
    "Leeway",
    "LeewayError",
    "Message",
    "NotApproved",
    "Outcome",
    "Refused",
    "Request",
    "Unreachable",
]
