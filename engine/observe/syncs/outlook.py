"""Outlook may name a zone as its menus do, and not define it."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

from engine.config.values import parse_zone

_SHOWN = re.compile(r"\((?:UTC|GMT)(?:([+-])(\d\d)[:.](\d\d))?\) (.{1,100})")


@lru_cache(256)
def shown_zone(name: str, year: int) -> ZoneInfo:
    """The first place in `(GMT+10:00) Canberra, Sydney` whose standard time has that offset."""
    if shown := _SHOWN.fullmatch(name):
        sign, hours, minutes, places = shown.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
        for place in re.sub(r" \(.*", "", places).split(", "):
            with suppress(ValueError):
                zone = parse_zone(WINDOWS_TO_OLSON.get(place.replace(" Time", " Standard Time"), place))
                if offset == min(
                    zone.utcoffset(datetime(year, month, 1, tzinfo=zone)) or timedelta() for month in (1, 7)
                ):
                    return zone
    raise ValueError(f"its time zone, {name}, is unknown")
