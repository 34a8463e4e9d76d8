"""Whether a person's answers have earned an offer, and for which scope."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from engine.config.permissions import ScopeKind, Thresholds
from engine.permit.scopes.cases import Case, History
from engine.permit.scopes.evidence import Answer, confidence, rejected_share
from engine.permit.scopes.kinds import Kind
from engine.permit.scopes.notes import with_note
from engine.permit.scopes.reading import Reader, Reading
from engine.permit.scopes.scope import Scope
from engine.permit.scopes.values import Value

# More cases than this cannot be checked at a glance.
MAX_CASES = 4
_MAX_TRIES = 6


@dataclass(frozen=True)
class Assessment:
    """`rejections` are those that count. `forgiven` mis-taps are not among them, nor in the confidence."""

    scope: Scope
    approvals: int
    rejections: int
    forgiven: int
    confidence: float
    ready: bool

    def record(self) -> str:
        record = (
            f"would have covered {self.approvals} you approved and {self.rejections or 'none'} you rejected"
        )
        if self.forgiven == 1:
            return f"{record}, apart from 1 rejection that looks like a mis-tap"
        if self.forgiven:
            return f"{record}, apart from {self.forgiven} rejections that look like mis-taps"
        return record


def assess(
    params: dict[str, Any],
    answers: Sequence[Answer],
    *,
    declared: Mapping[str, ScopeKind],
    thresholds: Thresholds,
    now: datetime,
) -> Assessment | None:
    """The narrowest scope around a request that the answers, oldest first, support. It covers the request."""
    # An automatic grant is read by nobody before it applies, so it gets less benefit of the doubt.
    offered = thresholds.promotion == "offer"
    value = Value(params)
    for by_position in (False, True):
        history = History(answers, Reader(declared, by_position), infer_any=offered)
        request = history.reader.read(value)
        if case := history.case_around(request):
            break
        if all(slot.key is not None for slot in request.slots):
            return None
    if not case:
        return None
    shares = offered and case.firm and not case.rejections
    noted = with_note(history, case) if shares else None
    cases = [case, noted] if noted else [case]
    alone = _weigh(cases, answers, thresholds, now)
    if alone.ready or not shares:
        return alone
    for other in _other_cases(history, cases):
        cases.append(other)
        if (together := _weigh(cases, answers, thresholds, now)).ready:
            return together
        if len(cases) == MAX_CASES:
            break
    return alone


def _other_cases(history: History, own: list[Case]) -> Iterator[Case]:
    """Firm cases around other combinations of labels, the most approved first."""
    labels = {position: _labels(reading) for position, reading in history.approvals}
    counts = Counter(labels.values())
    seen = {at for case in own for at in case.approvals}
    tries = 0
    for position, reading in sorted(history.approvals, key=lambda pair: -counts[labels[pair[0]]]):
        if position in seen:
            continue
        case = history.case_around(reading)
        if case and case.firm and not case.rejections and seen.isdisjoint(case.approvals):
            yield case
        seen.update(case.approvals if case else ())
        tries += 1
        if tries == _MAX_TRIES:
            return


def _labels(reading: Reading) -> Hashable:
    """Roughly, which case an approval belongs to: good enough to choose where to look first."""
    return tuple(
        next(reversed(slot.families)) if slot.families else slot.key
        for slot in reading.slots
        if slot.kind is not Kind.NUMBER
    )


def _weigh(cases: list[Case], answers: Sequence[Answer], thresholds: Thresholds, now: datetime) -> Assessment:
    approvals = [answers[at] for case in cases for at in case.approvals]
    rejections = [answers[at] for case in cases for at in case.rejections]
    forgiven = [answers[at] for at in {at for case in cases for at in case.forgiven}]
    half_life = thresholds.decay_half_life
    # One slip is human. More than one is a habit, unless they are rare.
    if (
        len(forgiven) > 1
        and rejected_share(approvals + forgiven, half_life, now) > thresholds.rejection_threshold
    ):
        rejections, forgiven = rejections + forgiven, []
    sure = confidence(approvals + rejections, half_life, now)
    enough = len(approvals) >= thresholds.min_approvals and sure >= thresholds.autonomous_threshold
    scope = Scope(cases=tuple(case.term for case in cases))
    return Assessment(scope, len(approvals), len(rejections), len(forgiven), sure, enough and not rejections)
