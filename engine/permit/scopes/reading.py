"""Params read as a shape and a row of slots. Params of one shape can be compared slot by slot."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

from engine.config.permissions import ScopeKind
from engine.permit.scopes import kinds, names, shell
from engine.permit.scopes.kinds import Kind
from engine.permit.scopes.names import Name
from engine.permit.scopes.slots import Slot
from engine.permit.scopes.terms import Command, Each, Fields, Items, Range, Term
from engine.permit.scopes.values import Value

# A tag, then what it holds: ("fields", names, shapes), ("each", shape), ("text",) and so on.
Shape = tuple[Any, ...]

# A larger list or object is matched exactly: nobody could check an offer about its parts.
MAX_VALUES = 500

_DECLARED: dict[ScopeKind, Kind] = {"domain": Kind.ADDRESS, "host": Kind.URL, "folder": Kind.PATH}


class Reading(NamedTuple):
    shape: Shape
    slots: list[Slot]


@dataclass(frozen=True)
class Reader:
    """With `by_position`, `to[0]` and `to[1]` are two slots. Without, like items of a list share theirs."""

    declared: Mapping[str, ScopeKind]
    by_position: bool = False

    @cached_property
    def key(self) -> str:
        """Equal for readers that read alike."""
        return repr((sorted(self.declared.items()), self.by_position))

    def read(self, params: Value) -> Reading:
        return self._fields(params, "", Name(), None)

    def _read(self, value: Value, path: str, name: Name, declared: ScopeKind | None) -> Reading:
        if declared == "any":
            return _leaf(Kind.ANY, value, declared=True)
        if declared == "exact" or (declared is None and kinds.holds_code(name, value)):
            return _leaf(Kind.LABEL, value)
        if value.is_larger_than(MAX_VALUES):
            return _leaf(Kind.LABEL, value)
        if value.type == "object":
            return self._fields(value, f"{path}.", name, declared)
        if value.type == "list":
            return self._list(value, path, name, declared)
        if declared == "command" or (declared is None and kinds.holds_command(name, value)):
            return _command(value)
        return _declared(declared, value) if declared else _leaf(kinds.kind_of(name, value), value)

    def _fields(self, value: Value, start: str, name: Name, declared: ScopeKind | None) -> Reading:
        readings = [
            self._read(item, start + field, name.child(field), self.declared.get(start + field, declared))
            for field, item in value.fields.items()
        ]
        return _in_order(("fields", tuple(value.fields)), readings)

    def _list(self, value: Value, path: str, name: Name, declared: ScopeKind | None) -> Reading:
        if declared == "command" or (declared is None and name.head in names.COMMAND):
            return _argv(value, has_program=name.head != "arg")
        readings = [self._read(item, path, name, declared) for item in value.items]
        if self.by_position or not _are_alike(readings):
            return _in_order(("items",), readings)
        columns = zip(*(reading.slots for reading in readings), strict=True)
        count = Slot.of(Kind.NUMBER, Value(len(readings)))
        return Reading(("each", readings[0].shape), [count, *map(Slot.joining, columns)])


def _are_alike(items: list[Reading]) -> bool:
    """Bare numbers are not: in `[width, height]` each position means something else."""
    shapes = {item.shape for item in items}
    return len(shapes) == 1 and shapes != {("measure",)}


def _leaf(kind: Kind, value: Value, *, declared: bool = False) -> Reading:
    tag = "measure" if kind is Kind.NUMBER else value.type
    return Reading((tag,), [Slot.of(kind, value, declared=declared)])


def _declared(declared: ScopeKind, value: Value) -> Reading:
    if declared in _DECLARED:
        return _leaf(_DECLARED[declared], value, declared=True)
    return _leaf(
        Kind.NUMBER if kinds.is_measurable(value) else Kind.LABEL, value, declared=declared == "up_to"
    )


def _in_order(head: Shape, readings: list[Reading]) -> Reading:
    shapes = tuple(reading.shape for reading in readings)
    return Reading((*head, shapes), [slot for reading in readings for slot in reading.slots])


def _command(value: Value) -> Reading:
    if not value.chain:
        return _leaf(Kind.LABEL, value)
    lengths = tuple(map(len, value.chain.parts))
    positions = (position for length in lengths for position in range(length))
    slots = [
        Slot.of(kinds.kind_of_operand(word) if position else Kind.LABEL, word)
        for position, word in zip(positions, value.words, strict=True)
    ]
    return Reading(("command", lengths, value.chain.joins), slots)


def _argv(value: Value, *, has_program: bool) -> Reading:
    words = [item.text for item in value.items]
    # Arguments that come without their program may be meant for a shell.
    if shell.has_inline_code(words if has_program else ["sh", *words]):
        return _leaf(Kind.LABEL, value)
    readings = [
        _leaf(Kind.LABEL if has_program and not position else kinds.kind_of_operand(item), item)
        for position, item in enumerate(value.items)
    ]
    return _in_order(("items",), readings)


def assemble(shape: Shape, terms: Iterator[Term]) -> Term:
    """Put one term for each slot back into the shape that the slots came from."""
    match shape:
        case ("fields", fields, shapes):
            return Fields(fields={name: assemble(it, terms) for name, it in zip(fields, shapes, strict=True)})
        case ("items", shapes):
            return Items(items=tuple(assemble(it, terms) for it in shapes))
        case ("each", item):
            return Each(count=cast(Range, next(terms)), item=assemble(item, terms))
        case ("command", lengths, joins):
            return Command(parts=tuple(tuple(next(terms) for _ in range(n)) for n in lengths), joins=joins)
    return next(terms)
