"""Questions asked against actions done unasked, counted as the weekly summary counts them."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise

from engine.store.models import Request
from engine.store.rows import marks

_COUNT = """
    SELECT count(*), count(*) FILTER (WHERE status = 'approved' AND answered_by IS NULL) FROM request
    WHERE holder IN ({}) AND settled_at >= ? AND settled_at < ? AND NOT reads
        AND status NOT IN ('forbidden', 'withdrawn')
"""


@dataclass(frozen=True)
class Span:
    label: str
    unit: str
    days_a_bar: int
    bars: int


SPANS = {"days": Span("30 days", "Day", 1, 30), "weeks": Span("26 weeks", "Week of", 7, 26)}


@dataclass(frozen=True)
class Tally:
    first_day: date
    asked: int
    unasked: int


async def tallies(audiences: list[str], span: Span, now: datetime) -> list[Tally]:
    """Oldest first. Days are those of `now`'s zone, and weeks begin on Monday."""
    latest = now.date() - timedelta(days=now.weekday() % span.days_a_bar)
    days = [latest + timedelta(days=span.days_a_bar * step) for step in range(1 - span.bars, 2)]
    found = []
    for start, end in pairwise(datetime.combine(day, time(), now.tzinfo) for day in days):
        [(settled, unasked)] = await Request.sql(_COUNT.format(marks(audiences)), *audiences, start, end)
        found.append(Tally(start.date(), settled - unasked, unasked))
    return found
