"""Which kind of param a value is, judged by its name and its form. Doubt leads to the stricter kind."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from engine.permit.scopes import forms
from engine.permit.scopes.values import Value


class Kind(Enum):
    LABEL = auto()
    NUMBER = auto()
    ADDRESS = auto()
    URL = auto()
    PATH = auto()
    NAME = auto()
    ID = auto()
    INTEGER_ID = auto()
    HASH = auto()
    TEXT = auto()
    PROSE = auto()
    ANY = auto()


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_COMMAND = _words("command cmd cmdline commandline shell bash exec argv arg entrypoint")
_CODE = _words(
    "query q sql statement stmt code script expression expr filter where selector regex pattern program snippet"
    " graphql jql promql cypher mutation eval js javascript python patch diff password secret token credential"
)
_PARTY = _words(
    "payee account acct recipient beneficiary receiver iban bic swift routing wallet card bank vendor supplier"
    " merchant to cc bcc destination dest phone mobile msisdn user username login member assignee owner"
    " principal channel chat tenant"
)
_ID = _words("id uuid guid number no nr pk sku reference ticket issue pr order invoice")
_HASH = _words("sha commit hash digest revision checksum etag")
_PATH = _words("path file filename filepath dir directory folder cwd workdir")
_DOCUMENT = _words("content html markdown string")
_PROSE = _words(
    "body text message msg subject title summary description comment note reason reply memo caption headline"
    " answer explanation detail feedback remark justification rationale agenda changelog"
)
# Numbers that name a thing: nothing lies "between" port 80 and port 443.
_NOMINAL = _words("port status mode version uid gid pid signal type role zip permission")

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_LOOKS_LIKE_PATH = re.compile(r"(?:~|\.)?/|[^\s:]*/[^\s/:]*\.[A-Za-z]\w{0,7}$")
_IP_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}(?:[/:]\d+)?")
_LARGEST = 1e300


class Name(NamedTuple):
    """What a param's name says. Its last word tells what it is: `message_id` is an id, not a message."""

    head: str
    names_party: bool

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(name: str) -> "Name":
        words = [_singular(word.lower()) for word in _WORD.findall(name)] or [""]
        return Name(words[-1], not _PARTY.isdisjoint(words))

    def child(self, name: str) -> "Name":
        """`payee.id` names a payee as much as `payee_id` does."""
        head, names_party = Name.of(name)
        return Name(head, names_party or self.names_party)

    @property
    def is_command(self) -> bool:
        return self.head in _COMMAND

    @property
    def is_code(self) -> bool:
        return self.head in _CODE


def _singular(word: str) -> str:
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word if word in ("status", "js") else word.removesuffix("s")


def holds_command(name: Name, value: Value) -> bool:
    return name.is_command or (name.head not in _PROSE | _DOCUMENT and forms.is_command(value.text))


def kind_of(name: Name, value: Value) -> Kind:
    if value.type == "number":
        return _kind_of_number(name, value)
    return _kind_of_text(name, value) if value.type == "text" else Kind.LABEL


def kind_of_operand(value: Value) -> Kind:
    if value.url:
        return Kind.URL
    return Kind.PATH if value.path and "/" in value.path.rstrip("/") and " " not in value.text else Kind.LABEL


def is_measurable(value: Value) -> bool:
    return value.type == "number" and abs(value.raw) < _LARGEST


def _kind_of_number(name: Name, value: Value) -> Kind:
    if name.head in _ID:
        return Kind.LABEL if name.names_party else Kind.INTEGER_ID
    nominal = name.head in _NOMINAL or name.head in _PARTY
    return Kind.NUMBER if is_measurable(value) and not nominal else Kind.LABEL


def _kind_of_text(name: Name, value: Value) -> Kind:
    text = value.text
    if name.head in _DOCUMENT:
        return Kind.TEXT
    if value.address or value.url:
        return Kind.ADDRESS if value.address else Kind.URL
    if forms.is_sql(text):
        return Kind.LABEL
    if name.head in _PROSE:
        return Kind.LABEL if forms.is_command(text) and not _reads_as_words(text) else Kind.TEXT
    if name.head in _PATH or _LOOKS_LIKE_PATH.match(text):
        return Kind.PATH if value.path else Kind.LABEL
    if name.names_party or "@" in text or "://" in text or _IP_ADDRESS.fullmatch(text):
        return Kind.LABEL
    if name.head in _ID and forms.is_id(text):
        return Kind.ID
    if forms.is_hash(text) and (name.head in _HASH or not text.isdigit()):
        return Kind.HASH
    return Kind.PROSE if value.is_prose else Kind.NAME


def _reads_as_words(text: str) -> bool:
    """Tells "make the button blue on hover" from "make test"."""
    return forms.is_prose(text.partition(" ")[2])
