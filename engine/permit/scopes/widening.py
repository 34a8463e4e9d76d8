"""How far approvals let each slot of a request widen: the table of kinds, applied."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from engine.permit.scopes import ranges
from engine.permit.scopes.kinds import Kind
from engine.permit.scopes.slots import Family, Slot
from engine.permit.scopes.terms import Range, Term

DISTINCT_TO_WIDEN = 5
DISTINCT_SHARE = 0.8

# Labels choose the approvals that count. Numbers come last, to be measured among those alone.
_ORDER = {Kind.LABEL: 0, Kind.ADDRESS: 1, Kind.URL: 1, Kind.PATH: 1, Kind.NAME: 2, Kind.NUMBER: 4}


class Row(NamedTuple):
    """An answer's slots, and its position among the answers."""

    position: int
    slots: list[Slot]


@dataclass(frozen=True)
class Widening:
    """`peers` are the approvals with the request's shape. `pinned` slots do not widen."""

    request: list[Slot]
    peers: list[Row]
    infer_any: bool
    pinned: Collection[int] = ()

    def fit(self, rows: list[Row]) -> tuple[list[Term], list[Row]] | None:
        """A term for each slot, with the rows inside them all, or None if no row is like the request."""
        order = sorted(range(len(self.request)), key=lambda index: _ORDER.get(self.request[index].kind, 3))
        families: dict[int, Family | None] = {}
        # Rows dropped for one slot may have been what widened another, so go on until none is dropped.
        settled = False
        while not settled:
            settled = True
            for index in order:
                before = len(rows)
                families[index], rows = self._narrow(index, rows)
                if not rows:
                    return None
                settled &= len(rows) == before or self.request[index].kind is Kind.LABEL
        return [self._term(index, families[index], rows) for index in range(len(order))], rows

    def _narrow(self, index: int, rows: list[Row]) -> tuple[Family | None, list[Row]]:
        slot = self.request[index]
        if slot.kind is Kind.NUMBER:
            return None, _in_range(slot, index, rows)
        for family in () if index in self.pinned else slot.families:
            members = [row for row in rows if family in row.slots[index].families]
            if members and self._supports(family, index, members):
                return family, members
        key = slot.key
        return None, [] if key is None else [row for row in rows if row.slots[index].key == key]

    def _supports(self, family: Family, index: int, members: list[Row]) -> bool:
        slot = self.request[index]
        if slot.declared and family.kind != "tree":
            return True
        if family.kind == "any":
            return self.infer_any and self._never_repeats(index, members)
        if family.kind == "prefix":
            return self._shares_prefix(family, index, members)
        return len(_branches(family, index, members)) >= DISTINCT_TO_WIDEN

    def _shares_prefix(self, family: Family, index: int, members: list[Row]) -> bool:
        """Names beside other labels may show that the prefix is a habit, once these differ right after it."""
        if repeats(_keys(index, members)) or len(_branches(family, index, members)) < 2:
            return False
        peers = [row for row in self.peers if family in row.slots[index].families]
        return _fans_out(family, index, members) or (
            len(members) < DISTINCT_TO_WIDEN and _fans_out(family, index, peers)
        )

    def _never_repeats(self, index: int, members: list[Row]) -> bool:
        """A few values can differ by chance, so then the same param beside other labels must differ too."""
        keys = _keys(index, members)
        if repeats(keys) or set(keys) == {self.request[index].key}:
            return False
        return len(set(keys)) > DISTINCT_TO_WIDEN or not repeats(_keys(index, self.peers))

    def _term(self, index: int, family: Family | None, rows: list[Row]) -> Term:
        slot = self.request[index]
        if slot.kind is not Kind.NUMBER:
            return family.term() if family else slot.exact()
        low = min(slot.low, min(row.slots[index].low for row in rows))
        high = max(slot.high, max(row.slots[index].high for row in rows))
        return Range(low=min(0, low) if slot.declared and index not in self.pinned else low, high=high)


def _in_range(slot: Slot, index: int, rows: list[Row]) -> list[Row]:
    column = [row.slots[index] for row in rows]
    points = [it.low for it in column] + [it.high for it in column if it.high != it.low]
    points.sort()
    # A declared `up_to` reaches down to zero, so a small request belongs with the bulk of the approvals.
    near = ranges.cluster(points, around=max(slot.high, median(points)) if slot.declared else slot.high)
    ends = [end for end in (slot.low, slot.high) if not (slot.declared and 0 <= end <= near[-1])]
    if not all(ranges.is_near(end, near) for end in ends):
        return []
    low, high = min(0, near[0]) if slot.declared else near[0], near[-1]
    return [row for row, it in zip(rows, column, strict=True) if low <= it.low and it.high <= high]


def _keys(index: int, rows: list[Row]) -> list[Hashable]:
    return [key for row in rows for key in row.slots[index].keys]


def repeats(keys: Sequence[Hashable]) -> bool:
    return len(set(keys)) < DISTINCT_SHARE * len(keys)


def _branches(family: Family, index: int, rows: list[Row]) -> Counter[Hashable]:
    return Counter(branch for row in rows for branch in row.slots[index].families[family])


def _fans_out(family: Family, index: int, rows: list[Row]) -> bool:
    """Five different words must follow a prefix, so `web-dev-` and `web-qa-` never add up to `web-`."""
    keys, branches = _keys(index, rows), _branches(family, index, rows)
    if repeats(keys) or len(set(keys)) < DISTINCT_TO_WIDEN:
        return False
    # Dates and versions go on with digits, where another branch is no other kind of thing.
    if all(str(branch).isdigit() for branch in branches):
        return branches.total() - max(branches.values()) > 1
    return len(branches) >= DISTINCT_TO_WIDEN
