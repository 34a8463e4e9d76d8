"""Forgetting, which leaves no copy."""

from collections.abc import Awaitable, Callable, Sequence

from engine.memory.scrubbing import SCRUB
from engine.store.models import Memory
from engine.store.transactions import Tx

FORGOTTEN = "Forgotten."
# Wipes its package's copies of a person's memories, in the commit that has just deleted them.
Eraser = Callable[[Tx, str, Sequence[Memory]], Awaitable[None]]


class Forgetting:
    def __init__(self) -> None:
        self.erasers: list[Eraser] = []

    async def forget(self, tx: Tx, memory: Memory, by: str) -> None:
        await Memory.sql("DELETE FROM memory WHERE id = ?", memory.id)
        tx.journal("memory.forgotten", memory.id, by)
        await self._erase(tx, memory.person, [memory])

    async def everything(self, tx: Tx, person: str, by: str) -> int:
        memories = await Memory.where("person = ?", person)
        await Memory.sql("DELETE FROM memory WHERE person = ?", person)
        tx.journal("memory.cleared", person, by, memories=len(memories))
        await self._erase(tx, person, memories)
        return len(memories)

    async def _erase(self, tx: Tx, person: str, memories: Sequence[Memory]) -> None:
        for eraser in self.erasers:
            await eraser(tx, person, memories)
        tx.schedule(SCRUB)
