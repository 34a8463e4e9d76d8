"""Memory, and its ties to the messages that feed it and the rows that copy it."""

from functools import partial

from bot.commands.memory import MemoryCommands
from bot.remembered import copies, insights
from bot.wiring.core import Delivering, Registries
from engine.memory.forgetting import Forgetting
from engine.memory.memories import EXPIRE, expire
from engine.memory.scrubbing import SCRUB, Scrubber
from engine.store.database import Store


def wire_remembering(to: Registries, store: Store, delivering: Delivering) -> Forgetting:
    directory, messages, forgetting = delivering.directory, delivering.messages, Forgetting()
    messages.on_insight.append(partial(insights.keep, directory))
    forgetting.erasers += [
        partial(insights.erase, directory, messages),
        partial(copies.erase_requests, directory, messages),
        partial(copies.erase_replies, messages),
        copies.erase_receipts,
    ]
    to.worker.register_write(EXPIRE, expire)
    to.worker.register(SCRUB, Scrubber(store.clock).scrub)
    MemoryCommands(directory, forgetting).register(to.commands)
    return forgetting
