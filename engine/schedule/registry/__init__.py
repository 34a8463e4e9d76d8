"""A CraftBot-style PROACTIVE.md, from bytes to tasks and back. Nothing here touches a file."""

from engine.schedule.registry.entries import Entry, Fault, Outcome, Registry
from engine.schedule.registry.reader import LARGEST, read
from engine.schedule.registry.writer import write

__all__ = ["LARGEST", "Entry", "Fault", "Outcome", "Registry", "read", "write"]
