"""What the words after /remember say about the memory: its kind, its tags and when it ends."""

import re
from datetime import datetime, time
from zoneinfo import ZoneInfo

from engine.errors import Invalid
from engine.schedule.when import parse
from engine.store.models.memories import MemoryKind

_PREFERENCE = re.compile(
    r"(?:please |that )?(?:(?:I(?:['’]d| would)? )?(?:prefer|rather|always|never)"
    r"|I (?:like|love|dislike|hate|(?:don['’]?t|do not) (?:like|want))|don['’]?t|do not)\b",
    re.IGNORECASE,
)
# `#12` is an issue, not a tag.
_TAG = re.compile(r"(?<!\S)#([^\W\d][\w-]*)")
# Minutes, hours and years are left out: "bake for 20 minutes" says nothing of how long to remember it.
_ENDING = re.compile(
    r".*\b(?:(?:until|till) (?P<moment>.+?)|for (?:the next )?(?P<length>\w+ (?:day|week|month)s?))[.! ]*",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d\s*[ap]m|\d:\d|noon|\bat \d", re.IGNORECASE)


def kind_of(text: str) -> MemoryKind:
    return "preference" if _PREFERENCE.match(_TAG.sub("", text).strip()) else "context"


def tags_of(text: str) -> list[str]:
    return _TAG.findall(text)


def end_of(text: str, now: datetime, zone: ZoneInfo) -> datetime | None:
    """A day lasts to its end. Words that are not clearly one time are only part of the memory."""
    if not (ending := _ENDING.fullmatch(" ".join(_TAG.sub("", text).split())[-100:])):
        return None
    try:
        reading = parse(ending["moment"] or f"in {ending['length']}", now, zone)
    except Invalid:
        return None
    if reading.rest or not reading.schedule.once or not (at := reading.schedule.at):
        return None
    whole_day = ending["moment"] and not _CLOCK.search(ending["moment"])
    return datetime.combine(at.astimezone(zone), time(23, 59), zone) if whole_day else at
