"""Reading JSON that may have any shape."""

import re
from codecs import BOM_UTF8
from hashlib import sha256
from math import isfinite
from typing import Any

from pydantic_core import from_json

from engine.config.values import Urgency
from engine.errors import Invalid
from engine.text import cut, one_line, visible

DEEPEST = 64
MOST_EVENTS = 10_000
# Once parsed, the smallest values take thirty times their size.
MOST_VALUES = 2_000_000
LONGEST_BODY = 2000

Payload = dict[str, Any]

TOO_MANY = f"JSON may hold {MOST_VALUES:,} values at most, counted by its commas and opening brackets."
_TOO_DEEP = f"JSON may be nested {DEEPEST} deep at most."
_NOT_FINITE = "A number is NaN, infinite or too large."
_LINK = re.compile(r"https?://[^\s\0-\x1f\x7f]{1,2000}", re.IGNORECASE)
_SEVERITIES: dict[Urgency, str] = {
    "critical": "critical crit fatal emergency disaster page p0 p1 sev0 sev1",
    "high": "high urgent error major warning warn p2 sev2",
    "medium": "medium normal moderate average minor p3 sev3",
    "low": "low info informational notice debug p4 p5 sev4 sev5",
}
_URGENCY = {word: urgency for urgency, words in _SEVERITIES.items() for word in words.split()}


def has_too_many(body: bytes) -> bool:
    return len(body) > MOST_VALUES and sum(map(body.count, b",[{")) > MOST_VALUES


def parse(body: bytes) -> Any:
    if has_too_many(body):
        raise Invalid(TOO_MANY)
    try:
        document = from_json(body.removeprefix(BOM_UTF8), allow_inf_nan=True)
    except ValueError as error:
        raise Invalid(_TOO_DEEP if "recursion" in str(error) else f"This is not JSON: {error}.") from None
    _check(document)
    return document


def _check(document: Any) -> None:
    """A level at a time, since a call for each value would cost more than the parsing."""
    level = [document]
    for _ in range(DEEPEST + 1):
        inner: list[Any] = []
        nested = False
        for value in level:
            if (kind := type(value)) is str:
                continue
            if kind is dict or kind is list:
                inner += value.values() if kind is dict else value
                nested = True
            elif kind is float and not isfinite(value):
                raise Invalid(_NOT_FINITE)
        if not nested:
            return
        level = inner
    raise Invalid(_TOO_DEEP)


def parse_object(body: bytes) -> Payload:
    if not isinstance(document := parse(body), dict):
        raise Invalid("The body must be a JSON object.")
    return document


def objects(items: list[Any], noun: str) -> list[Payload]:
    if len(items) > MOST_EVENTS:
        raise Invalid(f"One request may hold {MOST_EVENTS:,} {noun}s at most.")
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise Invalid(f"{noun.capitalize()} {number} is not a JSON object.")
    return items


def at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def part(value: Any, *path: str) -> Payload:
    return found if isinstance(found := at(value, *path), dict) else {}


def text(value: Any, *path: str) -> str:
    """Empty unless it is text or a number."""
    return str(found) if type(found := at(value, *path)) in (str, int, float) else ""


def first(value: Payload, *names: str) -> str:
    return next((found for name in names if name in value and (found := text(value[name]).strip())), "")


def joined(joint: str, *words: str) -> str:
    return joint.join(filter(None, words))


def line(words: str) -> str:
    return cut(visible(one_line(words, 200)), 200)


def excerpt(words: str) -> str:
    return cut(visible(words[: LONGEST_BODY * 2].replace("\r\n", "\n").strip()), LONGEST_BODY)


def link(*candidates: Any) -> str:
    return next((url for url in candidates if isinstance(url, str) and _LINK.fullmatch(url)), "")


def key(words: str) -> str:
    """Short enough to index, and still different for different things."""
    return words if len(words) <= 200 and words.isprintable() else mark(words)


def mark(*facts: str | bytes) -> str:
    digest = sha256()
    for fact in facts:
        raw = fact if isinstance(fact, bytes) else fact.encode(errors="surrogatepass")
        digest.update(b"%d:" % len(raw))
        digest.update(raw)
    return digest.hexdigest()[:32]


def urgency(severity: str, otherwise: Urgency) -> Urgency:
    return _URGENCY.get(severity.strip().lower(), otherwise)
