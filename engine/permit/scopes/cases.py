"""One case of a scope: the approvals like a request, narrowed until no rejection that counts is inside."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

from engine.permit.scopes.evidence import Answer
from engine.permit.scopes.kinds import Kind
from engine.permit.scopes.reading import Reader, Reading, assemble
from engine.permit.scopes.slots import Slot
from engine.permit.scopes.terms import Anything, Fields, Range, Term
from engine.permit.scopes.widening import DISTINCT_TO_WIDEN, Row, Widening

APPROVALS_TO_FORGIVE = 5
APPROVALS_FOR_A_VALUE = 2
_APPROVALS_FOR_A_RANGE = 4
_MAX_CUTS = 8


@dataclass(frozen=True)
class Case:
    """Answers are named by their position."""

    term: Fields
    approvals: list[int]
    rejections: list[int]
    forgiven: list[int]
    # Whether it is more than one slip could have made, and so may share a scope with other cases.
    firm: bool


@dataclass(frozen=True)
class History:
    answers: Sequence[Answer]
    reader: Reader
    infer_any: bool

    @cached_property
    def approvals(self) -> list[tuple[int, Reading]]:
        return [
            (at, answer.reading(self.reader)) for at, answer in enumerate(self.answers) if answer.approved
        ]

    @cached_property
    def _rejections(self) -> list[int]:
        return [at for at, answer in enumerate(self.answers) if not answer.approved]

    def case_around(self, request: Reading) -> Case | None:
        """A case with rejections comes back only if no narrower one leaves them out."""
        peers = [Row(at, reading.slots) for at, reading in self.approvals if reading.shape == request.shape]
        widening = Widening(request.slots, peers, self.infer_any)
        rows, suspects, widest = peers, self._rejections, None
        for _ in range(_MAX_CUTS):
            if not rows or not (fit := widening.fit(rows)):
                break
            terms, rows = fit
            term = cast(Fields, assemble(request.shape, iter(terms)))
            inside = [at for at in suspects if term.covers(self.answers[at].value)]
            forgiven = self._mis_taps(inside, request, rows)
            rejections = sorted(set(inside) - set(forgiven))
            case = Case(
                term, [row.position for row in rows], rejections, forgiven, _is_firm(terms, rows, peers)
            )
            if not rejections:
                return case
            widest = widest or case
            widening, rows = self._cut(widening, rows, request, rejections)
        return widest

    def _slots(self, position: int, request: Reading) -> list[Slot] | None:
        reading = self.answers[position].reading(self.reader)
        return reading.slots if reading.shape == request.shape else None

    def _mis_taps(self, rejections: list[int], request: Reading, rows: list[Row]) -> list[int]:
        """Lone rejections, each followed by five approvals before any other rejection."""
        approvals = [row.position for row in rows]
        before = [bisect(approvals, at) for at in rejections]
        followed = [end - start for start, end in zip(before, [*before[1:], len(rows)], strict=False)]
        return [
            at
            for turn, at in enumerate(rejections)
            if min(followed[max(0, turn - 1) : turn + 1]) >= APPROVALS_TO_FORGIVE
            and not self.answers[at].undone
            and not _marks_a_limit(self._slots(at, request) or [], rows)
        ]

    def _cut(
        self, widening: Widening, rows: list[Row], request: Reading, rejections: list[int]
    ) -> tuple[Widening, list[Row]]:
        """Narrow the one slot that leaves out the most rejections while keeping the most approvals."""
        rejected = [slots for at in rejections if (slots := self._slots(at, request))]
        cuts = list(_cuts(request.slots, rows, rejected))
        if not cuts:
            return widening, []
        _, index, kept, pin = max(cuts, key=lambda cut: (len(cut[2]), cut[0]))
        return replace(widening, pinned={*widening.pinned, index}) if pin else widening, kept


def _cuts(
    request: list[Slot], rows: list[Row], rejected: list[list[Slot]]
) -> Iterator[tuple[int, int, list[Row], bool]]:
    """Each way to narrow: rejections left out, the slot, the rows kept, and whether the slot is pinned."""
    for index, slot in enumerate(request):
        column = [slots[index] for slots in rejected]
        if slot.kind is not Kind.NUMBER:
            if count := sum(it.key != slot.key for it in column):
                yield count, index, [row for row in rows if row.slots[index].key == slot.key], True
            continue
        if above := [it.high for it in column if it.high > slot.high]:
            limit = min(above)
            yield len(above), index, [row for row in rows if row.slots[index].high < limit], False
        if below := [it.low for it in column if it.low < slot.low]:
            limit = max(below)
            yield len(below), index, [row for row in rows if row.slots[index].low > limit], True


def _marks_a_limit(rejected: list[Slot], rows: list[Row]) -> bool:
    """With one approval beyond a rejected number, that approval is as likely to be the slip."""
    return any(
        sum(row.slots[index].high >= slot.high for row in rows) < APPROVALS_FOR_A_VALUE
        or sum(row.slots[index].low <= slot.low for row in rows) < APPROVALS_FOR_A_VALUE
        for index, slot in enumerate(rejected)
        if slot.kind is Kind.NUMBER
    )


def _is_firm(terms: list[Term], rows: list[Row], peers: list[Row]) -> bool:
    if len(peers) < DISTINCT_TO_WIDEN and any(isinstance(term, Anything) for term in terms):
        return False
    ranged = any(isinstance(term, Range) and term.low != term.high for term in terms)
    return len(rows) >= (_APPROVALS_FOR_A_RANGE if ranged else APPROVALS_FOR_A_VALUE)
