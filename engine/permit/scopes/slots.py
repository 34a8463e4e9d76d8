"""A slot is one place in the params, with the families (a domain, a folder, any id) of its values."""

import posixpath
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from engine.permit.scopes import forms, places
from engine.permit.scopes.kinds import Kind
from engine.permit.scopes.terms import Anything, Domain, Exact, Folder, Host, Prefix, Same, Term, has_form
from engine.permit.scopes.values import Place, Value

_PLACES: dict[Kind, Place] = {Kind.ADDRESS: "address", Kind.URL: "url", Kind.PATH: "path"}
_FORMS = {
    Kind.ID: "id",
    Kind.INTEGER_ID: "integer",
    Kind.HASH: "hash",
    Kind.TEXT: "text",
    Kind.PROSE: "prose",
}
# A segment ends at a separator, or where a tag gives way to a serial number, as in `LR20481`.
_SEGMENT = re.compile(r"^[A-Za-z]++(?=\d)|[^\W_]++[/:._-]*+")
_LONGEST_NAME = 256
_DEEPEST = 16


class Family(NamedTuple):
    kind: Literal["domain", "host", "folder", "tree", "prefix", "any"]
    name: Any
    ending: str = ""

    def term(self) -> Term:
        match self.kind:
            case "domain":
                return Domain(domain=self.name)
            case "host":
                return Host(origin=self.name)
            case "folder" | "tree":
                return Folder(folder=self.name, subfolders=self.kind == "tree")
            case "prefix":
                return Prefix(prefix=self.name, ending=self.ending, numbered=self.name.isalpha())
        return Anything(of=self.name)


@dataclass(frozen=True, slots=True)
class Slot:
    """Holds one value, or one for each item of a list."""

    kind: Kind
    declared: bool
    first: Value
    keys: tuple[Hashable, ...]
    # The key that all its values share, if they do.
    key: Hashable | None
    # Widest first. Each maps to the branches taken inside it: addresses of a domain, subfolders of a tree.
    families: dict[Family, list[Hashable]]
    low: float
    high: float

    @classmethod
    def of(cls, kind: Kind, value: Value, *, declared: bool = False) -> "Slot":
        key = _normalised(kind, value) or value.key
        families = {family: [branch] if branch else [] for family, branch in _families(kind, value)}
        number = value.raw if kind is Kind.NUMBER else 0
        return cls(kind, declared, value, (key,), key, families, number, number)

    @classmethod
    def joining(cls, slots: Sequence["Slot"]) -> "Slot":
        """The slot for the same place in every item of a list."""
        first = slots[0]
        families = {
            family: [branch for slot in slots for branch in slot.families[family]]
            for family in first.families
            if all(family in slot.families for slot in slots)
        }
        return cls(
            first.kind if all(slot.kind is first.kind for slot in slots) else Kind.LABEL,
            first.declared,
            first.first,
            tuple(key for slot in slots for key in slot.keys),
            first.key if all(slot.key == first.key for slot in slots) else None,
            families,
            min(slot.low for slot in slots),
            max(slot.high for slot in slots),
        )

    def exact(self) -> Term:
        if normalised := _normalised(self.kind, self.first):
            return Same(place=_PLACES[self.kind], value=normalised)
        return Exact(value=self.first.raw)


def _normalised(kind: Kind, value: Value) -> str | None:
    return value.normalised(_PLACES[kind]) if kind in _PLACES else None


def _families(kind: Kind, value: Value) -> Iterator[tuple[Family, Hashable]]:
    if kind is Kind.ADDRESS and value.address and not places.is_public_mail(value.address.domain):
        # Plus-addresses reach one mailbox, so they count once.
        yield Family("domain", value.address.domain), value.address.local.partition("+")[0]
    elif kind is Kind.URL and value.url:
        yield Family("host", value.url.origin), value.url.rest.partition("#")[0]
    elif kind is Kind.PATH and value.path:
        yield from _folders(value.path.rstrip("/"))
    elif kind is Kind.NAME and len(value.text) <= _LONGEST_NAME:
        yield from _prefixes(value.text)
    elif kind is Kind.ANY:
        yield Family("any", value.type), None
    elif kind in _FORMS and has_form(value, _FORMS[kind]):
        yield Family("any", _FORMS[kind]), None


def _folders(path: str) -> Iterator[tuple[Family, Hashable]]:
    """A file speaks for its own folder, and a subfolder for the tree above it. Hidden ones speak for none."""
    parent, name = posixpath.split(path)
    if not name or name.startswith((".", "~")):
        return
    trees: list[tuple[Family, Hashable]] = []
    folder, branch = parent, ""
    while folder.strip("/") and not branch.startswith(".") and len(trees) < _DEEPEST:
        trees.append((Family("tree", folder), branch))
        folder, branch = posixpath.split(folder)
    yield from reversed(trees)
    if not parent or parent.strip("/"):
        yield Family("folder", parent or "."), name


def _prefixes(text: str) -> Iterator[tuple[Family, Hashable]]:
    for segment in list(_SEGMENT.finditer(text))[1:_DEEPEST]:
        prefix = text[: segment.start()]
        ending = forms.ending_after(prefix, text)
        # In `api.acme.com` the part after `api.` picks the owner, so it never varies.
        if ending is not None and ("/" in prefix or not (prefix.endswith(".") and segment[0][0].isalpha())):
            yield Family("prefix", prefix, ending), segment[0].rstrip("/:._-")
