"""From an iCalendar document to the occurrences of its entries."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from math import prod
from typing import Any, cast
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events

from engine.observe.events import PollFailed
from engine.observe.syncs.outlook import shown_zone
from engine.observe.syncs.prose import fingerprint, line, passage, short_key, web_link

MOST_A_DAY, MOST_ATTENDEES = 96, 200
_TIMES = ("DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE", "RECURRENCE-ID")
_PERIODS_A_DAY = {"HOURLY": 24, "MINUTELY": 1440, "SECONDLY": 86400}


@dataclass(frozen=True)
class Entry:
    """All that shares a UID: one event, or a series with its exceptions."""

    uid: str
    parts: list[Any]
    # The calendar's own zone, for times that name none.
    calendar_zone: Any
    # The calendar's VTIMEZONEs, by name.
    defined: dict[str, Any]
    zone: ZoneInfo

    @property
    def title(self) -> str:
        return _title(self.parts[0])

    def between(self, start: datetime, end: datetime) -> dict[str, dict[str, Any]]:
        """Payloads by key, without cancelled occurrences. A faulty entry can raise anything."""
        calendar = icalendar.Calendar()
        if self.calendar_zone:
            calendar["X-WR-TIMEZONE"] = self.calendar_zone
        for part in self.parts:
            _check(part)
            _add_zones(part, self.defined)
            calendar.add_component(part)
        repeats = any(name in part for part in self.parts for name in ("RRULE", "RDATE", "RECURRENCE-ID"))
        return {
            self._key(found) if repeats else self.uid: self._payload(found)
            for found in recurring_ical_events.of(calendar).between(start, end)
            if str(found.get("STATUS", "")).upper() != "CANCELLED"
        }

    def one_offs(self) -> dict[str, dict[str, Any]]:
        """Single events and exceptions to a series, however far off they are."""
        starts = [self._local(part["DTSTART"].dt) for part in self.parts if "RRULE" not in part]
        day = timedelta(days=1)
        return {key: found for at in starts for key, found in self.between(at - day, at + day).items()}

    def _key(self, found: Any) -> str:
        original = found["RECURRENCE-ID"].dt
        master = next((part for part in self.parts if "RECURRENCE-ID" not in part), found)
        # Outlook names a day of an all-day series by its midnight in some zone.
        if not isinstance(master["DTSTART"].dt, datetime):
            return f"{self.uid}/{original:%Y%m%d}"
        return f"{self.uid}/{self._local(original).astimezone(UTC):%Y%m%dT%H%M%SZ}"

    def _local(self, moment: date) -> datetime:
        moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        return moment.astimezone(self.zone) if moment.tzinfo else moment.replace(tzinfo=self.zone)

    def _payload(self, found: Any) -> dict[str, Any]:
        start, end = found["DTSTART"].dt, found["DTEND"].dt
        return {
            "title": _title(found),
            "start": self._local(start).isoformat(),
            "end": self._local(end).isoformat(),
            "all_day": not isinstance(start, datetime),
            "location": line(_first(found, "LOCATION")),
            "description": passage(_first(found, "DESCRIPTION")),
            "attendees": sorted({_address(one) for one in _each(found, "ATTENDEE")})[:MOST_ATTENDEES],
            "organizer": _address(_first(found, "ORGANIZER")),
            "url": web_link(_first(found, "URL")),
        }


def entries(body: bytes, zone: ZoneInfo) -> list[Entry]:
    if b"BEGIN:VCALENDAR" not in body[:1000].upper():
        raise PollFailed("This is not an iCalendar file.")
    # Half a calendar would read as cancellations.
    if b"END:VCALENDAR" not in body[-1000:].upper():
        raise PollFailed("The calendar is cut short.")
    try:
        calendars = icalendar.Calendar.from_ical(body, multiple=True)
    except Exception as error:  # The parser lets through whatever a faulty value raises.
        raise PollFailed(f"The calendar cannot be read: {line(error)}") from None
    if not calendars:
        raise PollFailed("The calendar cannot be read: a BEGIN has no END.")
    found = []
    for calendar in calendars:
        parts = defaultdict(list)
        for part in calendar.walk("VEVENT"):
            part["UID"] = str(_first(part, "UID")) or fingerprint(_title(part), repr(part.get("DTSTART")))
            parts[short_key(str(part["UID"]))].append(part)
        defined = {str(one.get("TZID")): one for one in calendar.walk("VTIMEZONE")}
        found += [
            Entry(uid, same, calendar.get("X-WR-TIMEZONE"), defined, zone) for uid, same in parts.items()
        ]
    return found


def _check(part: Any) -> None:
    """Refuses what the library would misread, or expand without end."""
    for name, error in part.errors:
        if name in _TIMES:
            raise ValueError(f"its {name} cannot be read ({error})")
    if "DTSTART" not in part:
        raise ValueError("its DTSTART is missing or cannot be read")
    for rule in _each(part, "RRULE"):
        if (interval := rule.get("INTERVAL", [1])[0]) < 1:
            raise ValueError("its INTERVAL is less than 1")
        times = prod(len(rule.get(name, [0])) for name in ("BYHOUR", "BYMINUTE", "BYSECOND"))
        if times * _PERIODS_A_DAY.get(rule.get("FREQ", [""])[0], 1) / interval > MOST_A_DAY:
            raise ValueError(f"it repeats over {MOST_A_DAY} times a day")


def _add_zones(part: Any, defined: dict[str, Any]) -> None:
    """The library drops a zone that it does not know, and shares custom zones between calendars by name."""
    for value in (value for name in _TIMES for value in _each(part, name) if "TZID" in value.params):
        name = value.params["TZID"]
        for moment in getattr(value, "dts", [value]):
            if isinstance(at := moment.dt, datetime) and not isinstance(at.tzinfo, ZoneInfo):
                zone = _custom_zone(defined[name].to_ical()) if name in defined else shown_zone(name, at.year)
                moment.dt = at.replace(tzinfo=zone)


@lru_cache(64)
def _custom_zone(definition: bytes) -> tzinfo:
    zone: Any = icalendar.Timezone.from_ical(definition)
    return cast(tzinfo, zone.to_tz(lookup_tzid=False))


def _each(part: Any, name: str) -> list[Any]:
    value = part.get(name, [])
    return value if isinstance(value, list) else [value]


def _first(part: Any, name: str) -> Any:
    return next(iter(_each(part, name)), "")


def _title(part: Any) -> str:
    return line(_first(part, "SUMMARY")) or "(no title)"


def _address(person: Any) -> str:
    return line(getattr(person, "params", {}).get("EMAIL") or person).lower().removeprefix("mailto:")
