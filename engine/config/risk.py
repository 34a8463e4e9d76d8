"""What an action's name and commands say about it, when nothing is declared. This only ever tightens."""

import re
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator

from engine.config.conditions import RequestCondition
from engine.config.values import Listed, Section, keyword

EVERYTHING = "everything"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CATEGORIES = {
    "messages": _words("send reply forward post publish comment tweet sms text dm respond invite"),
    "scheduling": _words("schedule reschedule book calendar meeting appointment rsvp"),
    "file_changes": _words("write edit patch rename move mkdir upload file files"),
    "purchases": _words("buy purchase pay payment payout refund charge order transfer subscribe checkout"),
}
CATEGORIES = (*_CATEGORIES, EVERYTHING)
_SPELLINGS = {
    "sending_messages": "messages",
    "messaging": "messages",
    "files": "file_changes",
    "all": EVERYTHING,
}
_READS = _words("get list read search find fetch show check count describe view query lookup")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

DESTRUCTIVE_NAMES = _words("delete destroy drop erase purge rm rmdir shred terminate truncate wipe")
# `…` stands for the rest of one simple command.
DESTRUCTIVE_COMMANDS = (
    r"(rm|rmdir|unlink|shred|mkfs(\.\w+)?|wipefs|truncate|dropdb|shutdown|reboot|halt|poweroff)",
    r"dd…of=\S*",
    r"(find|rsync)…--?delete[\w-]*",
    r"git…push…(--force[\w-]*|-[a-z]*f[a-z]*|--delete|-d|--mirror|[+:]\S+)",
    r"git…(reset…--hard|clean…(-[a-z]*f[a-z]*|--force)|branch…(?-i:-D)|stash…(drop|clear))",
    r"(chmod|chown)…((?-i:-R)|--recursive)",
    r"(kubectl|helm|terraform|tofu|pulumi|docker|podman|gh|gcloud|az|aws|fly|flyctl|heroku)…"
    r"((\w+:)?(delete|destroy|terminate)[\w-]*|uninstall|prune|rmi|rb)",
    r"drop\s+(table|database|schema|column|index|view)|delete\s+from|flushall|flushdb",
    r"(curl|wget)[^\n]{0,500}\|\s*(sudo\s+)?(ba|z)?sh",
)


@lru_cache(4096)
def words_of(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


def only_reads(name: str) -> bool:
    """`list_orders` and `stripe.get_charge` do. `get_and_pay` does not."""
    words = words_of(re.split(r"__|[.:/]", name)[-1])
    return bool(words) and words[0] in _READS and not {"and", "then", "or"} & set(words)


def categories_of(name: str) -> set[str]:
    words = () if only_reads(name) else words_of(name)
    return {category for category, known in _CATEGORIES.items() if not known.isdisjoint(words)}


def category(name: Any) -> Any:
    return _SPELLINGS.get(keyword(name), keyword(name)) if isinstance(name, str) else name


def _command_pattern(source: Any) -> re.Pattern[str]:
    # Bounded, so that the time taken grows only with the length of the command.
    rest = r"(?=\s)[^\n;&|]{0,200}?(?<![^\s'\"])"
    try:
        return re.compile(rf"(?<![\w.-])(?:{str(source).replace('…', rest)})(?![\w./-])", re.IGNORECASE)
    except re.error as error:
        raise ValueError(f"Not a regular expression: {error}.") from None


Category = Annotated[str, BeforeValidator(category)]
Categories = Annotated[tuple[Category, ...], Listed]


class Destructive(Section):
    names: Annotated[frozenset[Annotated[str, BeforeValidator(keyword)]], Listed] = DESTRUCTIVE_NAMES
    commands: tuple[Annotated[re.Pattern[str], PlainValidator(_command_pattern)], ...] = tuple(
        map(_command_pattern, DESTRUCTIVE_COMMANDS)
    )
    unless: RequestCondition | None = None
