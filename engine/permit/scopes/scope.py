"""A scope: the params that a grant covers."""

import shlex
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Self

from engine.permit.scopes.by_hand import parse_terms
from engine.permit.scopes.names import COMMAND, read_name
from engine.permit.scopes.terms import Exact, Fields, Frozen, Range, Term
from engine.permit.scopes.values import Value

MAX_PARTS = 8


class Scope(Frozen):
    """Covers params that fit one of its cases. Cases never mix, so labels stay in their combinations."""

    cases: tuple[Fields, ...]

    @classmethod
    def exactly(cls, params: dict[str, Any]) -> Self:
        return cls(cases=(Fields(fields={name: Exact(value=deepcopy(raw)) for name, raw in params.items()}),))

    @classmethod
    def parse(cls, terms: Sequence[str]) -> Self:
        """A scope from terms such as `amount<=50` and `to=*@acme.com`. Raises ValueError for a bad one."""
        return cls(cases=(parse_terms(terms),))

    def loosened(self, terms: Sequence[str]) -> Self:
        """With typed terms in place of what it says about those params."""
        typed = parse_terms(terms)
        return type(self)(cases=tuple(_overlaid(case, typed) for case in self.cases))

    def around(self, all_params: Sequence[dict[str, Any]]) -> Self:
        """For a prohibition: only the cases that cover one of these, and whatever further params are added."""
        cases = (case for case in self.cases if any(case.covers(Value(params)) for params in all_params))
        return type(self)(cases=tuple(Fields(fields=case.fields, others=True) for case in cases))

    def contains(self, other: "Scope") -> bool:
        """True only if it plainly covers all that the other does."""
        return all(any(_contains(case, theirs) for case in self.cases) for theirs in other.cases)

    def covers(self, params: dict[str, Any]) -> bool:
        return first_covering([self], params) is not None

    def describe(self) -> str:
        return "; or ".join(", ".join(case.phrases("")) for case in self.cases)

    def __hash__(self) -> int:
        return hash(tuple(frozenset(case.fields) for case in self.cases))


def _overlaid(base: Term | None, typed: Fields) -> Fields:
    if isinstance(base, Exact) and isinstance(base.value, dict):
        base = Scope.exactly(base.value).cases[0]
    old = base.fields if isinstance(base, Fields) else {}
    new = {
        name: _overlaid(old.get(name), t) if isinstance(t, Fields) else t for name, t in typed.fields.items()
    }
    return Fields(fields=old | new, others=typed.others)


def _contains(wide: Term, narrow: Term) -> bool:
    match wide, narrow:
        case _, Exact():
            return wide.covers(Value(narrow.value))
        case Range(), Range(high=int() | float() as high):
            return wide.covers(Value(narrow.low)) and wide.covers(Value(high))
        case Fields(), Fields() if (
            wide.fields.keys() == narrow.fields.keys() and wide.others >= narrow.others
        ):
            return all(_contains(term, narrow.fields[name]) for name, term in wide.fields.items())
    return wide == narrow


def first_covering(scopes: Sequence[Scope], params: dict[str, Any]) -> int | None:
    """The index of the first scope that covers the params."""
    value = Value(params)
    labels = {(name, field.key) for name, field in value.fields.items()}
    for index, scope in enumerate(scopes):
        for case in scope.cases:
            if case.labels <= labels and case.covers(value):
                return index
    return None


def chain_parts(params: dict[str, Any]) -> list[dict[str, Any]]:
    """For a plain chain or pipe of commands, the params that each part would have alone. Otherwise none."""
    for name, raw in params.items():
        chain = Value(raw).chain if read_name(name).head in COMMAND else None
        if chain and chain.separable and 1 < len(chain.parts) <= MAX_PARTS:
            return [{**params, name: shlex.join(words)} for words in chain.parts]
    return []
