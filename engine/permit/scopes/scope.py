"""A scope: the params that a grant covers."""

import shlex
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Self

from engine.permit.scopes.by_hand import parse_terms
from engine.permit.scopes.names import COMMAND, read_name
from engine.permit.scopes.terms import Exact, Fields, Frozen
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
        return type(self)(
            cases=tuple(Fields(fields=case.fields | typed.fields, others=typed.others) for case in self.cases)
        )

    def covers(self, params: dict[str, Any]) -> bool:
        return first_covering([self], params) is not None

    def describe(self) -> str:
        return "; or ".join(", ".join(case.phrases("")) for case in self.cases)

    def __hash__(self) -> int:
        return hash(tuple(frozenset(case.fields) for case in self.cases))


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
