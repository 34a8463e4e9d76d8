"""Memory, and its ties to the messages that feed it and the rows that copy it."""

from contextlib import AsyncExitStack
from functools import partial

from bot.commands.memory import MemoryCommands
from bot.remembered import copies, insights
from bot.wiring.core import Delivering, Registries
from engine.memory.memories import EXPIRE, erasing, expire
from engine.memory.scrubbing import SCRUB, Scrubber
from engine.store.database import Store


def wire_remembering(to: Registries, store: Store, delivering: Delivering, stack: AsyncExitStack) -> None:
    directory, messages = delivering.directory, delivering.messages
    messages.on_insight.append(partial(insights.keep, directory))
    stack.enter_context(erasing(partial(insights.erase, directory, messages)))
    stack.enter_context(erasing(partial(copies.erase_requests, directory, messages)))
    stack.enter_context(erasing(partial(copies.erase_replies, messages)))
    stack.enter_context(erasing(copies.erase_receipts))
    to.worker.register_write(EXPIRE, expire)
    to.worker.register(SCRUB, Scrubber(store.clock).scrub)
    MemoryCommands(directory).register(to.commands)
