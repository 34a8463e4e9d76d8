"""How each part of the service is doing."""

import asyncio
from collections.abc import Callable

from engine.store.models import Chat, Delivery, Fact


class Health:
    def __init__(self) -> None:
        self._channels: dict[str, Callable[[], str | None]] = {}

    def watch(self, channel: str, problem: Callable[[], str | None]) -> None:
        self._channels[channel] = problem

    async def check(self) -> dict[str, str | None]:
        """Each part's problem, or None."""
        parts: dict[str, str | None] = {"database": None}
        parts |= {name: problem() for name, problem in self._channels.items()}
        try:
            async with asyncio.timeout(3):
                await Fact.exists()
                for name in self._channels:
                    parts[name] = parts[name] or await _sending_problem(name)
        except Exception as error:
            parts["database"] = f"It is not answering ({type(error).__name__})."
        return parts


async def _sending_problem(channel: str) -> str | None:
    """By way of the chats that are failing, so that a long queue costs nothing."""
    for chat in await Chat.where("failures > 0 AND id LIKE ?", f"{channel} %"):
        owed = "state = 'waiting' AND channel = ? AND chat = ? LIMIT 1"
        if await Delivery.ids(owed, channel, chat.id.partition(" ")[2]):
            return f"Sending is failing: {chat.error}"
    return None
