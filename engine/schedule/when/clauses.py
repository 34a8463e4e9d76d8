"""The clauses of the grammar. Each says one thing, and at any word the longest that matches wins."""

import re
from collections.abc import Callable

from datetime import date, datetime, timedelta
from functools import cache

from engine.errors import Invalid
from engine.schedule.when import terms
from engine.schedule.when.said import Said
from engine.schedule.when.terms import (
    AND, CLOCK, DATE, DAY_NAME, DAY_NAMES, LENGTH, LOOSE_CLOCK, MONTH, MONTH_NAMES, ORDINALS, PART, TO, UNIT,
)  # fmt: skip

Match = re.Match[str]
Parser = Callable[[Match], Said | None]
_CLAUSES: list[tuple[str, Parser]] = []
_compiled = cache(re.compile)

_AT = r"(?:(?:at|by) (?:about |around |exactly )?|around )"
_OF_MONTHS = (
    rf"(?:(?:of|in) (?:(?P<every>every )?(?P<months>{MONTH_NAMES})|(?P<the>the |a )month )|of (?=every ))"
)
_ADVERBS = {
    "daily": "day", "everyday": "day", "nightly": "day", "weekly": "week", "fortnightly": "fortnight",
    "monthly": "month", "quarterly": "quarter", "yearly": "year", "hourly": "hour",
}  # fmt: skip


def clause(pattern: str) -> Callable[[Parser], Parser]:
    def register(parser: Parser) -> Parser:
        _CLAUSES.append((pattern, parser))
        return parser

    return register


def read(line: str, position: int) -> tuple[Said, int] | None:
    """The clause at a position in a line of standard words, and where it ends."""
    matches = [(found, parser) for p, parser in _CLAUSES if (found := _compiled(p).match(line, position))]
    for found, parser in sorted(matches, key=lambda pair: -pair[0].end()):
        try:
            said = parser(found)
        except Invalid as error:
            # It is a fault only if these words turn out to be the schedule.
            said = Said(fault=str(error))
        if said:
            return said, found.end()
    return None


@clause(rf"(?:in|after) (?:about |around |another )?{LENGTH}(?:time |from now )?|\+ {LENGTH}")
@clause(rf"{LENGTH}(?:from (?:now|today) |later )?")
def _delay(found: Match) -> Said:
    return Said(delay=terms.length(found[0]))


@clause(rf"(?:in )?(?P<length>{LENGTH})from (?P<day>tomorrow|{DAY_NAME}) ")
def _delay_from(found: Match) -> Said:
    delay, name = terms.length(found["length"]), found["day"] + " "
    return (
        Said(delay=delay, day=terms.in_days(1))
        if name == "tomorrow "
        else Said(delay=delay, weekdays=terms.weekdays(name))
    )


@clause(r"(?:at |on )?(\d{4}-\d\d-\d\dt\S+) ")
def _moment(found: Match) -> Said:
    try:
        moment = datetime.fromisoformat(found[1].upper())
    except ValueError:
        raise Invalid(f"There is no such time as {found[1].upper()}.") from None
    return Said(moment=moment)


@clause(
    rf"{_AT}(?P<all>{LOOSE_CLOCK}(?:{AND}(?:at )?{LOOSE_CLOCK}){{0,47}}(?:and (?:at )?{LOOSE_CLOCK}|{AND}{CLOCK}))"
)
@clause(rf"{_AT}(?P<all>{LOOSE_CLOCK})(?:sharp |ish |- ish )?(?!{UNIT}|% )")
@clause(rf"(?P<all>{CLOCK}(?:{AND}(?:at )?{CLOCK}){{0,47}})(?:sharp |ish )?")
def _clocks(found: Match) -> Said:
    parts = re.split(rf"{AND}(?:at )?", found["all"])
    return Said(clocks=tuple(terms.clock(part) for part in parts))


@clause(rf"(?:in the |at |(?P<this>this )|(?P<every>every ))?(?P<part>{PART})(?P<plural>s)? ")
def _part(found: Match) -> Said:
    day = terms.in_days(0) if found["this"] else None
    return Said(part=found["part"], day=day, repeats=bool(found["every"] or found["plural"]))


@clause(r"(?:later )?(?:today|tonight) |(?:the )?day after tomorrow |tomorrow |yesterday |last night ")
def _near_day(found: Match) -> Said:
    ahead = 2 if "after" in found[0] else 1 if "tomorrow" in found[0] else 0 if "to" in found[0] else -1
    return Said(day=terms.in_days(ahead), part="night" if "night" in found[0] else None)


@clause(rf"(?:on |by )?(?P<which>this coming|this|coming|next|last) (?P<name>{DAY_NAME} |weekend )")
def _which_weekday(found: Match) -> Said:
    weekday, which = terms.weekdays(found["name"])[0], found["which"]

    def days(today: date) -> list[date]:
        coming, week = terms.coming(today, weekday), timedelta(weeks=1)
        if which == "next":
            # Everyone agrees on it only once that day of this week is over.
            return (
                [coming, coming + week] if weekday > today.weekday() else [coming + week * (coming == today)]
            )
        return [coming - week if which == "last" else coming]

    return Said(day=days)


@clause(r"(this|next) week ")
def _week(found: Match) -> Said:
    return Said(week=int(found[1] == "next"))


@clause(r"(?:of )?(this|next) month ")
def _month(found: Match) -> Said:
    return Said(month=int(found[1] == "next"))


@clause(rf"(?:on |by )?(?:(?P<name>{DAY_NAME} )(?:, )?)?(?P<date>{DATE})")
@clause(rf"(?P<name>every )(?P<date>{DATE})")
def _date(found: Match) -> Said:
    readings, name = terms.dates(found["date"]), found["name"] or ""
    if len(readings) == 1 and not readings[0][0]:
        _, month, day = readings[0]
        terms.day_in_year(month, day)
        return Said(days=(day,), months=(month,), weekdays=terms.weekdays(name), repeats=name == "every ")
    return Said(day=terms.day(readings), weekdays=terms.weekdays(name), repeats=name == "every ")


@clause(rf"(?:only )?(?:on |by |at |from |every )?(?:the (?=weekend))?(?P<names>{DAY_NAMES})(?:only )?")
def _weekdays(found: Match) -> Said | None:
    days = terms.weekdays(found["names"])
    if found[0].startswith("from") and not re.search(TO, found["names"]):
        return None
    if found[0].endswith("the weekend "):
        return Said(weekdays=days[:1])
    return Said(weekdays=days, repeats=len(days) > 2 or bool(re.search(rf"every |s |{TO}", found[0])))


@clause(
    rf"(?:on |by |(?P<each>every ))?(?:the )?(?P<which>{ORDINALS})(?P<name>{DAY_NAME} |weekday |(?:business|working|work) day ){_OF_MONTHS}?"
)
def _nth_weekday(found: Match) -> Said | None:
    days, nth = (
        terms.weekdays(found["name"]),
        terms.ordinals(found["which"], 5 if "day" not in found["name"] else 20),
    )
    if found["each"] and nth in ((2,), (3,), (4,)) and not re.search("of |in ", found[0]):
        return Said(weekdays=days, nth=nth, periods=((nth[0], "week"), (1, "month")))
    repeats = bool(found["each"] or found["every"] or found["the"])
    return Said(weekdays=days, nth=nth, months=terms.months(found["months"] or ""), repeats=repeats)


@clause(rf"(?:on |by |(?P<each>every ))?(?:the )?(?P<which>{ORDINALS}){_OF_MONTHS}?")
@clause(rf"(?:on |at |by |(?P<each>every ))?(?:the )?(?P<which>end |start |starting )(?=of ){_OF_MONTHS}")
@clause(
    rf"(?:on |at |by |(?P<each>every ))?(?:the )?(?P<which>end |start )(?=of (?:this|next) month ){_OF_MONTHS}?"
)
@clause(rf"(?P<each>on )(?P<which>day \d\d? ){_OF_MONTHS}?")
def _days_of_month(found: Match) -> Said | None:
    which = {"end ": "last", "start ": "1", "starting ": "1"}.get(found["which"], found["which"])
    if which in ("last ", "second ") and not re.search("of |in ", found[0]):
        return None
    repeats = found["each"] == "every " or bool(found["every"])
    months = terms.months(found["months"] or "")
    return Said(days=terms.ordinals(which), months=months, repeats=repeats, monthly=bool(found["the"]))


@clause(
    rf"(?:in|during) (?P<months>{MONTH_NAMES})(?!\d\d?(?:th)? (?![ap]m ))|from (?P<range>{MONTH}{TO}{MONTH})"
)
def _months(found: Match) -> Said:
    return Said(months=terms.months(found[0]))


@clause(rf"(?:once )?every (?P<length>{LENGTH})")
@clause(
    rf"(?:(?:once )?every (?:single )?|once (?:a|per) |(?:on )?alternate )(?P<skip>other |second |\d+th )?(?P<unit>{UNIT}|quarter )"
)
@clause(rf"(?:every (?P<skip>other )|(?:on )?alternate )(?P<names>{DAY_NAMES})")
@clause(rf"(?P<adverb>{'|'.join(_ADVERBS)}) ")
def _period(found: Match) -> Said:
    group = found.groupdict()
    count = int(
        re.sub(r"\D", "", group.get("skip") or "")
        or (2 if group.get("skip") or "alternate" in found[0] else 1)
    )
    unit = _ADVERBS.get(group.get("adverb") or "") or group.get("unit", "week").strip()
    months, days, seconds = terms.length(
        group.get("length") or (f"{count * 3} month " if unit == "quarter" else f"{count} {unit} ")
    )
    if months and (days or seconds):
        raise Invalid("Months do not mix with shorter units in one interval.")
    if seconds:
        period = (days * 86400 + seconds, "second")
    else:
        period = (months, "month") if months else (days, "day") if days % 7 else (days // 7, "week")
    part = "night" if group.get("adverb") == "nightly" else None
    return Said(
        periods=(period,),
        weekdays=terms.weekdays(group.get("names", "")),
        part=part,
        hourly=unit == "hour" and "adverb" in group,
    )


@clause(r"bi-?(week|month)ly ")
def _either_way(found: Match) -> Said:
    return Said(periods=((2, found[1]), (1, f"half {found[1]}")))


@clause(
    r"(?P<count>twice |\d+ (?:times|x) )(?:(?:a|per|every) (?P<unit>\w+) |(?P<adverb>daily|weekly|monthly) )"
)
def _times_per(found: Match) -> Said:
    unit = found["unit"] or _ADVERBS[found["adverb"]]
    if unit not in ("day", "week", "month"):
        raise Invalid("Say it as an interval, such as every 30 minutes.")
    return Said(periods=((1, unit),), per_period=int(found["count"].replace("twice", "2").split()[0]))


@clause(
    r"on the (?P<half>half )?hour |at (?:: (?P<a>[0-5]\d) |(?P<b>[0-5]?\d|half|quarter) (?:minute )?past (?:the hour )?(?!\d))"
)
def _minute(found: Match) -> Said:
    minute = found["half"] or found["a"] or found["b"] or "0"
    return Said(minute=int({"half": "30", "quarter": "15"}.get(minute.strip(), minute)))


@clause(rf"(?:from |between )?(?P<opens>{LOOSE_CLOCK})(?:{TO}|(?P<and>and ))(?P<closes>{LOOSE_CLOCK})")
def _window(found: Match) -> Said | None:
    if bool(found["and"]) != found[0].startswith("between"):
        return None
    return Said(window=(terms.clock(found["opens"]), terms.clock(found["closes"])))


@clause(r"during (?:business|work|working|office) hour ")
def _working_hours(found: Match) -> Said:
    return Said(window=(terms.clock("9 am "), terms.clock("5 pm ")), weekdays=terms.weekdays("weekday "))


@clause(
    rf"(?:except|but not|not|apart from|other than) (?:for )?(?:on |in |at )?(?:the )?(?:(?P<days>{DAY_NAMES})|(?P<months>{MONTH_NAMES})(?!\d))"
)
def _except(found: Match) -> Said:
    return Said(
        not_weekdays=terms.weekdays(found["days"] or ""), not_months=terms.months(found["months"] or "")
    )


@clause(rf"for (?:the next )?(?P<length>{LENGTH})|for the next (?P<unit>{UNIT})")
def _lasts(found: Match) -> Said:
    return Said(lasts=terms.length(found["length"] or f"1 {found['unit']}"))


@clause(r"(?:for )?(\d+) times ")
def _count(found: Match) -> Said:
    if not 1 <= int(found[1]) <= 1000:
        raise Invalid("A number of times is 1 to 1,000. For more, give the last day.")
    return Said(count=int(found[1]))


@clause(r"starting (?:from )?now |from now on ")
def _from_now(found: Match) -> Said:
    return Said(start=Said(day=terms.in_days(0)))


@clause(r"(?:in )?(?P<name>(?:utc|gmt)[+-]\S+|[a-z]+/\S+) (?:time )?")
@clause(rf"(?P<name>{'|'.join(terms.ZONES)}) (?:standard |daylight )?(?:time )?")
@clause(r"(?:in )?(?P<name>[a-z]+(?: [a-z]+){0,2}?) (?:time zone|timezone|time) ")
def _zone(found: Match) -> Said | None:
    name = found["name"]
    if name in ("my", "local", "my local"):
        return Said()
    try:
        return Said(zones=terms.zones(name))
    except Invalid:
        if name.replace(" ", "").isalpha():
            return None
        raise
