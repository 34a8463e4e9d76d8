"""Requests and messages as one list, newest first. A search reads a bounded stretch, and says where it stopped."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from engine.act.cards import request_card
from engine.deliver.cards import Card
from engine.deliver.messages import card_of, subject_of
from engine.errors import Invalid
from engine.store.models import Message, Request
from engine.store.rows import marks
from engine.text import one_line

SIZE = 25
# For each source of one page: the rows that the database may look at, and those that it may hand over.
STRETCH, CANDIDATES = 5000, 100
MOST_WORDS, LONGEST_SEARCH = 8, 200


class Filter(NamedTuple):
    label: str
    # A condition on each table, or None to leave that table out.
    requests: str | None
    messages: str | None = None


FILTERS = {
    "all": Filter("Everything", "TRUE", "TRUE"),
    "asked": Filter("Asked", "(answered_by IS NOT NULL OR status IN ('pending', 'expired'))"),
    "unasked": Filter("Done unasked", "status = 'approved' AND answered_by IS NULL"),
    "stopped": Filter("Stopped", "status IN ('rejected', 'forbidden')"),
    "messages": Filter("Messages", None, "kind != 'approval'"),
}
_REQUEST_TEXT = (
    "action || ' ' || requester || ' ' || summary || ' ' || params || ' ' || coalesce(comment, '')"
    " || ' ' || outcome_summary"
)


@dataclass(frozen=True)
class Search:
    text: str = ""
    show: str = "all"
    # The rank that the last page ended at.
    before: str = ""


@dataclass(frozen=True)
class Line:
    id: str
    # What /why knows it by.
    subject: str
    at: datetime
    recipient: str
    sender: str
    card: Card

    @property
    def gist(self) -> str:
        fields = (f"{field.name}: {field.value}" for field in self.card.fields)
        return one_line(" · ".join(filter(None, (self.card.body, *fields))), 200)

    def says(self, words: list[str]) -> bool:
        card = self.card
        parts = [self.sender, card.title, card.body, card.status]
        parts += [f"{field.name} {field.value}" for field in card.fields]
        parts += [f"{item.text} {item.detail}" for item in card.items]
        text = " ".join(parts).lower()
        return all(word.lower() in text for word in words)


@dataclass(frozen=True)
class Found:
    lines: list[Line]
    # Where the next page starts, if there is more to read.
    next: str
    # When that is, if the page ended because its stretch did.
    reached: datetime | None


@dataclass(frozen=True)
class _Source:
    """Rows that one index gives in order."""

    model: type[Request] | type[Message]
    prefix: str
    indexed: str
    keys: tuple[object, ...]
    wanted: str
    values: tuple[object, ...]
    text: str


class _Stop(NamedTuple):
    """The oldest row that was read of a source with more."""

    rank: str
    at: datetime | None


def _rank(row_id: str) -> str:
    """Ids of any kind sort by age once their prefix is gone."""
    return row_id.partition("_")[2]


async def find(audiences: list[str], search: Search) -> Found:
    words = search.text.split()
    if len(words) > MOST_WORDS or len(search.text) > LONGEST_SEARCH:
        raise Invalid(f"Search for up to {MOST_WORDS} words and {LONGEST_SEARCH} characters.")
    rows: list[Request | Message] = []
    stop = _Stop("", None)
    for source in _sources(audiences, FILTERS[search.show]):
        some, stopped = await _read(source, words, search.before)
        rows, stop = rows + some, max(stop, stopped, key=lambda one: one.rank)
    # Below the latest stop, one source would be missing from among the others.
    rows = sorted((row for row in rows if _rank(row.id) >= stop.rank), key=lambda row: _rank(row.id))
    lines: dict[str, Line] = {}
    for line in map(_line, reversed(rows)):
        if len(lines) == SIZE:
            break
        if line.says(words):
            lines.setdefault(line.subject, line)
        last = line.id
    else:
        return Found(list(lines.values()), stop.rank, stop.at if len(lines) < SIZE else None)
    return Found(list(lines.values()), _rank(last), None)


def _sources(audiences: list[str], chosen: Filter) -> Iterator[_Source]:
    # A request stands for its messages. One that was addressed to someone else is known only by them.
    told = (
        f"{chosen.messages} AND kind NOT IN ('reply', 'summary') AND NOT EXISTS (SELECT 1 FROM request"
        f" WHERE request.id = message.key AND addressee IN ({marks(audiences)}))"
    )
    for name in audiences:
        if chosen.requests:
            asked = f"{chosen.requests} AND NOT reads"
            yield _Source(Request, "req", "addressee = ?", (name,), asked, (), _REQUEST_TEXT)
        for waits in (True, False) if chosen.messages else ():
            indexed, text = "recipient = ? AND open = ?", "sender || ' ' || card"
            yield _Source(Message, "msg", indexed, (name, waits), told, tuple(audiences), text)


async def _read(source: _Source, words: list[str], before: str) -> tuple[list[Request | Message], _Stop]:
    within, keys = f"{source.indexed} AND id < ?", (*source.keys, f"{source.prefix}_{before or '~'}")
    edge = await source.model.ids(f"{within} ORDER BY id DESC LIMIT 1 OFFSET ?", *keys, STRETCH)
    spellings, most = [_patterns(word) for word in words], CANDIDATES if words else SIZE + 1
    like = f"lower({source.text}) LIKE ? ESCAPE '!'"
    tests = [f"({' OR '.join([like] * len(patterns))})" for patterns in spellings]
    rows: list[Request | Message] = [
        *await source.model.where(
            f"{' AND '.join([within, 'id >= ?', *tests, source.wanted])} ORDER BY id DESC LIMIT ?",
            *keys,
            "".join(edge),
            *(pattern for patterns in spellings for pattern in patterns),
            *source.values,
            most,
        )
    ]
    last = rows[-1] if len(rows) == most else await source.model.find(edge[0]) if edge else None
    return rows, _Stop(_rank(last.id), last.created_at) if last else _Stop("", None)


def _patterns(word: str) -> list[str]:
    """The databases fold only ASCII, and JSON columns hold everything else escaped."""
    cases: tuple[Callable[[str], str], ...] = (str, str.lower, str.capitalize, str.upper)
    forms = {form for case in cases for form in (case(word), json.dumps(case(word))[1:-1])}
    folded = {form.encode(errors="replace").lower().decode() for form in forms}
    return [f"%{re.sub('[%_!]', lambda mark: '!' + mark[0], form)}%" for form in sorted(folded)]


def _line(row: Request | Message) -> Line:
    if isinstance(row, Request):
        return Line(row.id, row.id, row.created_at, row.addressee, "", request_card(row))
    return Line(row.id, subject_of(row), row.created_at, row.recipient, row.sender, card_of(row))
