"""What a registry holds."""

from dataclasses import dataclass, field
from datetime import datetime

from engine.config.tasks import TaskSpec


@dataclass(frozen=True, slots=True)
class Outcome:
    at: datetime
    ok: bool
    summary: str


@dataclass(frozen=True, slots=True)
class Entry:
    spec: TaskSpec
    # A task that has only moved is the same task.
    line: int = field(default=0, compare=False)
    run_count: int = 0
    outcomes: tuple[Outcome, ...] = ()


@dataclass(frozen=True, slots=True)
class Fault:
    line: int
    # The broken task's, where that is certain.
    id: str | None
    message: str


@dataclass(frozen=True, slots=True)
class Registry:
    entries: tuple[Entry, ...]
    faults: tuple[Fault, ...]
    # Only then was a task that is neither an entry nor a fault taken out on purpose.
    whole: bool
