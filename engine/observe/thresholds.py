"""Thresholds on a sync's fields: they fire on crossing and clear on recovery."""

import operator
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from engine.config.conditions import Unevaluable
from engine.config.thresholds import Clause, Comparison
from engine.config.triggers import OnThreshold
from engine.config.values import suggest
from engine.observe.events import Observed
from engine.observe.intake import Arrival
from engine.observe.matching import Hit
from engine.observe.trouble import state_of
from engine.store.models import Sample
from engine.store.transactions import Tx
from engine.text import show, span

Values = Mapping[str, Any]
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Measure:
    value: float
    words: str


def measure(clause: Clause, history: Sequence[Values], types: Mapping[str, str], now: datetime) -> Measure:
    """A clause's left side in the unit of its limit. The history ends with the present."""
    name, base = clause.field, clause.field.removesuffix("_change")
    if name not in history[-1] and base in history[-1]:
        return _change(base, clause, _series(base, history))
    if clause.unit == "duration" and isinstance(history[-1].get(name), str):
        return _length(name, (now - _moment(name, history[-1][name])).total_seconds())
    values = _series(name, history)
    if clause.unit == "duration":
        return _length(name, values[-1])
    if clause.unit == "percent":
        in_points = types.get(name) == "percent" or any(abs(value) > 1 for value in values)
        return Measure(points := values[-1] * (1 if in_points else 100), f"{name} is {points:.3g}%")
    return Measure(values[-1], f"{name} is {_plain(values[-1])}")


def _change(name: str, clause: Clause, values: list[float]) -> Measure:
    """A fall counts from the period's highest value and a rise from its lowest, so that neither hides the other."""
    is_fall = clause.limit < 0 or (clause.limit == 0 and "<" in clause.operator)
    start, now = (max if is_fall else min)(values), values[-1]
    if not start and now and clause.unit == "percent":
        start = next(value for value in values if value)
    share = (now - start) / abs(start) * 100 if start else 0
    words = (
        f"{name} {'fell' if now < start else 'rose'} {abs(share):.0f}%, from {_plain(start)} to {_plain(now)}"
    )
    return Measure(share if clause.unit == "percent" else now - start, words)


def _length(name: str, seconds: float) -> Measure:
    return Measure(seconds, f"{name} is {span(timedelta(seconds=min(seconds, 1e10)))}")


def _moment(name: str, text: str) -> datetime:
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment
    raise Unevaluable(f"{name} is not a time. Give its type under schema")


def _series(name: str, history: Sequence[Values]) -> list[float]:
    if name not in history[-1]:
        raise Unevaluable(f"there is no field {name}. {suggest(name, history[-1]).rstrip('.')}")
    if not _is_number(history[-1][name]):
        raise Unevaluable(f"{name} is not a number. Give its type under schema")
    return [values[name] for values in history if _is_number(values.get(name))]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _plain(number: float) -> str:
    return f"{number:,.2f}".rstrip("0").rstrip(".") if abs(number) >= 1 else f"{number:.3g}"


def judge(
    condition: Comparison, history: Sequence[Values], types: Mapping[str, str], now: datetime
) -> Observed | None:
    """The event, if the condition holds. Raises `Unevaluable`."""
    measures = {name: measure(clause, history, types, now) for name, clause in condition.clauses.items()}
    truths = {
        name: _OPERATORS[c.operator](round(measures[name].value, 9), c.limit)
        for name, c in condition.clauses.items()
    }
    for name in condition.fields - history[-1].keys():
        raise Unevaluable(f"there is no field {name}. {suggest(name, history[-1]).rstrip('.')}")
    if not condition.rest.holds({**history[-1], **truths}):
        return None
    words = [measures[name].words for name in truths if truths[name]]
    words += [f"{name} is {show(history[-1][name])}" for name in sorted(condition.fields)]
    changes = {c.field: round(measures[name].value, 2) for name, c in condition.clauses.items()}
    title = "; ".join(words) or condition.source
    return Observed("threshold.crossed", {**changes, **history[-1]}, (), title, condition.source, firing=True)


async def history_since(sync: str, since: datetime) -> list[Values]:
    """Each value that held at some time since then."""
    before = await Sample.where("sync = ? AND at <= ? ORDER BY at DESC, id DESC LIMIT 1", sync, since)
    return [
        s.values for s in (*before, *await Sample.where("sync = ? AND at > ? ORDER BY at, id", sync, since))
    ]


async def _comparable(trigger: OnThreshold, since: datetime) -> bool:
    """A new baseline forgets what a change was measured from, and so cannot show that it is over."""
    if await Sample.ids("sync = ? AND at < ? LIMIT 1", trigger.source, since):
        return True
    values = (await history_since(trigger.source, since))[-1]
    return all(clause.field in values for clause in trigger.condition.clauses.values())


async def check(tx: Tx, trigger: OnThreshold, types: Mapping[str, str]) -> Arrival | None:
    """After a poll: the event that raises or ends this threshold's alarm, if either is due."""
    state = await state_of(trigger)

    async def crossed(moment: datetime) -> Observed | None:
        return judge(
            trigger.condition,
            await history_since(trigger.source, moment - trigger.over) or [{}],
            types,
            tx.now,
        )

    try:
        event, since = await crossed(tx.now), state.firing_since
        # A fall that has only grown old is no recovery. The alarm stands, and the next fall raises another.
        recovered = since and not event and not await crossed(since) and await _comparable(trigger, since)
    except Unevaluable as cause:
        problem = f"Its condition could not be checked, as {cause}."
        return Arrival(Observed("threshold.unchecked", {}, (), problem), [Hit(trigger, problem=problem)])
    event, state.error = event if since or not state.paused else None, ""
    state.firing_since = (since or tx.now) if event else None
    await state.put()
    key = (since or tx.now).isoformat()
    if event and not since:
        return Arrival(replace(event, title=f"{trigger.source}: {event.title}", key=key), [Hit(trigger)])
    cleared = Observed("threshold.cleared", {}, (), "", key=key, resolved=True)
    return Arrival(cleared, [Hit(trigger, ends=True)]) if recovered else None
