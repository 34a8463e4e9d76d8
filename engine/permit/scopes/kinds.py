"""Which kind of param a value is, judged by its name and its form. Doubt leads to the stricter kind."""

from enum import Enum, auto

from engine.permit.scopes import forms, names
from engine.permit.scopes.names import Name
from engine.permit.scopes.values import Value

# Larger numbers overflow in arithmetic.
_LARGEST = 1e300


class Kind(Enum):
    LABEL = auto()
    NUMBER = auto()
    ADDRESS = auto()
    URL = auto()
    PATH = auto()
    # A string that may share a prefix with others, such as a branch or a date.
    NAME = auto()
    ID = auto()
    INTEGER_ID = auto()
    HASH = auto()
    # Prose by its param's name, and prose only by its form.
    TEXT = auto()
    PROSE = auto()
    # Declared to be anything.
    ANY = auto()


def holds_code(name: Name, value: Value) -> bool:
    return name.head in names.CODE and value.type != "number"


def holds_command(name: Name, value: Value) -> bool:
    if name.head in names.PROSE or name.head in names.DOCUMENT or name.head in names.PATH:
        return False
    return value.type == "text" and (name.head in names.COMMAND or forms.is_command(value.text))


def is_measurable(value: Value) -> bool:
    return value.type == "number" and abs(value.raw) < _LARGEST


def kind_of(name: Name, value: Value) -> Kind:
    if value.type == "number":
        return _kind_of_number(name, value)
    if value.type != "text" or forms.is_sql(value.text):
        return Kind.LABEL
    if name.head in names.DOCUMENT:
        return Kind.TEXT
    if value.address or value.url:
        return Kind.ADDRESS if value.address else Kind.URL
    if name.head in names.PROSE:
        return Kind.LABEL if forms.is_for_a_machine(value.text) else Kind.TEXT
    return _kind_of_word(name, value)


def kind_of_operand(value: Value) -> Kind:
    if value.url:
        return Kind.URL
    return Kind.PATH if value.path and "/" in value.path.rstrip("/") and " " not in value.text else Kind.LABEL


def _kind_of_number(name: Name, value: Value) -> Kind:
    if name.head in names.ID and not name.counts:
        return Kind.LABEL if name.names_party else Kind.INTEGER_ID
    nominal = name.head in names.NOMINAL or (name.head in names.PARTY and not name.counts)
    return Kind.NUMBER if is_measurable(value) and not nominal else Kind.LABEL


def _kind_of_word(name: Name, value: Value) -> Kind:
    text = value.text
    if forms.is_path(text, expected=name.head in names.PATH):
        return Kind.PATH if value.path else Kind.LABEL
    if name.names_party or _is_destination(text):
        return Kind.LABEL
    # A quantity sent as text has no range, and `USD20` shares its prefix with `USD90000`.
    if name.head in names.AMOUNT or forms.is_duration(text):
        return Kind.LABEL
    if name.head in names.ID and forms.is_id(text):
        return Kind.ID
    if forms.is_hash(text) and (name.head in names.HASH or not text.isdigit()):
        return Kind.HASH
    return Kind.PROSE if value.is_prose else Kind.NAME


def _is_destination(text: str) -> bool:
    """`acct_1042` names an account under any param."""
    tag, underscore, _ = text.partition("_")
    return forms.is_destination(text) or (bool(underscore) and tag.lower() in names.PARTY)
