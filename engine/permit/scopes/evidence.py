"""A person's answers, and how much they weigh."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import count
from typing import Any

from engine.config.permissions import Thresholds
from engine.permit.scopes.reading import Reader, Reading
from engine.permit.scopes.values import Value

DOUBT_LEFT_BY_APPROVAL = 0.7


@dataclass(frozen=True)
class Answer:
    """`undone` marks a rejection made by Undo, which is never forgiven."""

    params: dict[str, Any]
    approved: bool
    at: datetime
    undone: bool = False
    declined: bool = False
    _readings: dict[str, Reading] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def value(self) -> Value:
        return Value(self.params)

    def reading(self, reader: Reader) -> Reading:
        if reader.key not in self._readings:
            self._readings[reader.key] = reader.read(self.value)
        return self._readings[reader.key]


def confidence(answers: Sequence[Answer], half_life: timedelta, now: datetime) -> float:
    """(1 - 0.7^N) x A / (A + R), where A and R fade with age and the number of approvals N does not."""
    approvals = sum(answer.approved for answer in answers)
    return (1 - DOUBT_LEFT_BY_APPROVAL**approvals) * (1 - rejected_share(answers, half_life, now))


def approvals_needed(thresholds: Thresholds) -> int:
    """How many like approvals, with no rejection, earn an offer."""
    enough = (
        n
        for n in count(thresholds.min_approvals)
        if 1 - DOUBT_LEFT_BY_APPROVAL**n >= thresholds.autonomous_threshold
    )
    return next(enough)


def rejected_share(answers: Sequence[Answer], half_life: timedelta, now: datetime) -> float:
    """R / (A + R)."""
    if all(answer.approved for answer in answers):
        return 0.0
    ages = [max(0.0, (now - answer.at) / half_life) for answer in answers]
    # Only the ratio matters, and counting from the latest answer keeps old weights from rounding to zero.
    latest = min(ages)
    weights = [0.5 ** (age - latest) for age in ages]
    rejected = sum(weight for weight, answer in zip(weights, answers, strict=True) if not answer.approved)
    return float(rejected / sum(weights))
