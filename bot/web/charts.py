"""The numbers behind the charts. The templates draw them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count

from engine.store.models import Sample

MOST_LINES = 6
# Beyond this a float cannot hold the distance between two values.
_LARGEST = 1e300


@dataclass(frozen=True)
class Line:
    """One field over time. Its path fills a box of 100 by 100."""

    name: str
    since: datetime
    first: str
    latest: str
    low: str
    high: str
    path: str


def round_up(value: int) -> int:
    """The top of an axis: a round number whose half is whole."""
    tops: Iterator[int] = (step * 10**power for power in count() for step in (2, 4, 6, 8, 10))
    return next(top for top in tops if top >= value)


def lines(samples: Sequence[Sample], now: datetime) -> list[Line]:
    """A line for each number in the latest sample. Samples come oldest first."""
    names = [name for name, value in samples[-1].values.items() if _is_number(value)] if samples else []
    return [
        _line(name, [(s.at, s.values[name]) for s in samples if _is_number(s.values.get(name))], now)
        for name in names[:MOST_LINES]
    ]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < _LARGEST


def _line(name: str, points: list[tuple[datetime, float]], now: datetime) -> Line:
    """Steps, since a sample is taken when a value changes, and holds until the next."""
    since, values = points[0][0], [value for _, value in points]
    low, high, seconds = min(values), max(values), (max(now, points[-1][0]) - since).total_seconds()
    # The latest value keeps a stretch of its own, however new it is.
    across = [96 * (at - since).total_seconds() / (seconds or 1) for at, _ in points]
    down = [100 * (high - value) / (high - low) if high > low else 50 for value in values]
    steps = "".join(f"H{x:.1f}V{y:.1f}" for x, y in zip(across[1:], down[1:], strict=True))
    first, latest, lowest, highest = (f"{value:,.12g}" for value in (values[0], values[-1], low, high))
    return Line(name, since, first, latest, lowest, highest, f"M0 {down[0]:.1f}{steps}H100")
