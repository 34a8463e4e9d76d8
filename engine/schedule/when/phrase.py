"""Tells a phrase's schedule from its message."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from engine.errors import Invalid
from engine.schedule.when import cron
from engine.schedule.when.edges import GOES_ON, check_edges, gaps
from engine.schedule.when.resolve import NoSchedule, resolve
from engine.schedule.when.runs import CUES, Run, Text, total
from engine.schedule.when.schedule import Schedule

MAX_LENGTH = 4000
_LEAD_IN = (
    r"(?:(?:hey|please|pls|ok|can you|could you|would you) (?:, )?)*"
    r"(?:(?:remind|ping|nudge|alert) (?:me|us) |remind |set a reminder (?:for )?|reminder (?:for )?)?"
    r"(?:please |: |, )?"
)


@dataclass(frozen=True)
class Reading:
    schedule: Schedule
    rest: str


class Ambiguous(Invalid):
    """The words have several readings, and the person must choose."""

    def __init__(self, readings: list[Reading], zone: ZoneInfo) -> None:
        self.readings = readings[:4]
        choices = "; or ".join(reading.schedule.describe(zone) for reading in self.readings)
        super().__init__(f"That can be read in more than one way: {choices}.")


def parse(text: str, now: datetime, zone: ZoneInfo) -> Reading:
    if len(text) > MAX_LENGTH:
        raise Invalid(f"That is over {MAX_LENGTH:,} characters.")
    now = now.astimezone(UTC).replace(microsecond=0)
    try:
        readings = _with_cron(text, now, zone) or _in_english(Text(text), now, zone)
    except OverflowError:
        raise Invalid("That date is out of range.") from None
    if len(readings) > 1:
        raise Ambiguous(readings, zone)
    return readings[0]


def _with_cron(text: str, now: datetime, zone: ZoneInfo) -> list[Reading]:
    readings = []
    for expression, after in cron.split(text):
        words, named = Text(after), None
        run = words.run(0)[:1]
        if run and len(run[0].said.zones) == 1:
            named, after = run[0].said.zones[0], words.typed(run[0].end, len(words.words))
        elif words.match(GOES_ON, 0) or (run and run[0].said.zones):
            raise Invalid(f'Only a time zone can be added to cron, not "{words.typed(0, 3)}".')
        readings.append(Reading(cron.schedule(expression, named, now, zone), _tidy([after])))
    return readings


def _in_english(text: Text, now: datetime, zone: ZoneInfo) -> list[Reading]:
    first = text.match(_LEAD_IN, 0) or 0
    readings: dict[Schedule, Reading] = {}
    faults = []
    for runs in _choices(text, first):
        try:
            check_edges(text, runs, first)
            for schedule in resolve(total([clause for run in runs for clause in run]), now, zone):
                readings.setdefault(schedule, Reading(schedule, _rest(text, runs, first)))
        except Invalid as fault:
            faults.append(fault)
    if not readings:
        raise faults[0] if faults else NoSchedule
    return list(readings.values())


def _complete(run: Run) -> bool:
    return any(c.said.timed for c in run) and any(c.said.dated for c in run)


def _fits(run: Run, more: Run) -> bool:
    """Whether `more` gives the day or the time that `run` lacks, and nothing that it has."""
    with suppress(Invalid):
        have, extra = total(run), total(more)
        total(run + more)
        if have.roughly or extra.roughly:
            return False
        if extra.fault:
            return not _complete(run) and not (have.timed and have.recurs)
        if have.recurs and (extra.day or extra.delay or extra.week is not None or extra.month is not None):
            return False
        if (have.delay and have.delay[2]) or (extra.delay and (have.dated or extra.delay[2])):
            return False
        return (extra.timed and not have.clocks) or (extra.dated and not have.dated)
    return False


def _choices(text: Text, first: int) -> list[list[Run]]:
    """Each set of runs that could be the whole schedule."""
    runs = [run for run in text.runs(first) if _stands(text, run, first)]
    if not runs:
        return []
    opening = runs[0][0].first == first and (
        len(runs) == 1 or _cued(text, runs[0]) or not _complete(runs[-1])
    )
    main = (
        runs[0]
        if opening
        else runs[-1]
        if _closes(text, runs[-1])
        else next(filter(_complete, runs), runs[0])
    )
    chosen, doubtful = [main], []
    for run in sorted((run for run in runs if run is not main), key=lambda run: not _closes(text, run)):
        have = [clause for each in chosen for clause in each]
        limits = any(c.said.until or c.said.start or c.said.not_weekdays or c.said.not_months for c in run)
        recurs = any(clause.said.recurs for clause in have)
        if (limits and recurs and text.word(run[0].first) != "from") or (
            not _complete(have) and _fits(have, run)
        ):
            chosen.append(run)
        elif _closes(text, run) and _may_add(have, run):
            doubtful.append(run)
    choices = [chosen, *([*chosen, run] for run in doubtful)]
    # In "Friday 4pm weekly review", the last clause may be the message's first word.
    last = main[-1]
    if (
        _complete(main[:-1])
        and not _cued(text, [last])
        and text.match(r"(?!to |that |remind )[a-z]", last.end) is not None
    ):
        bare = last.end - last.first == 1 or last.said.delay
        if bare and (not last.said.zones or text.word(last.first) in ("ct", "mt", "pt")):
            choices.insert(0, [main[:-1], *chosen[1:]])
    return choices


def _may_add(have: Run, run: Run) -> bool:
    said = run[0].said
    if not any(clause.said.recurs for clause in have):
        return said.recurs
    return bool(
        said.zones
        or said.window
        or (said.weekdays and said.repeats)
        or said.count
        or (said.lasts and not said.lasts[2])
    )


def _cued(text: Text, run: Run) -> bool:
    return text.word(run[0].first) in CUES


def _closes(text: Text, run: Run) -> bool:
    return text.match(r"(?:[.!?,)] |please |pls |thanks )*$", run[-1].end) is not None


def _stands(text: Text, run: Run, first: int) -> bool:
    """Whether a run is a schedule where it stands, and not some words of the message."""
    said, opens, closes = run[0].said, run[0].first == first, _closes(text, run)
    alone = len(run) == 1
    if opens:
        return closes or not alone or _cued(text, run) or not ((said.days and not said.months) or said.part)
    if alone and not _cued(text, run):
        weak = (
            text.typed(run[0].first, run[0].first + 1).lower() in ("sun", "sat", "wed")
            and run[0].end == run[0].first + 1
        )
        bare_delay = said.delay and text.word(run[0].end - 1) not in ("now", "later")
        if weak or bare_delay or said.part or (said.days and not said.months and not said.monthly):
            return False
    if closes or (_complete(run) and not alone):
        return True
    vague = alone and (
        (said.days and not said.months) or any(clock.half == "open" for clock in said.clocks) or said.fault
    )
    return _cued(text, run) and not vague and not (alone and said.months and not said.days)


def _rest(text: Text, runs: list[Run], first: int) -> str:
    return _tidy([text.typed(begin, end) for begin, end in gaps(text, runs, first)])


def _tidy(pieces: list[str]) -> str:
    kept = (
        re.sub(r"^(?:[,:;.)–—-]+(?:\s+|$))+|(?:\s*[,;(]|\s[–—-])$", "", piece.strip()) for piece in pieces
    )
    rest = " ".join(
        piece for piece in kept if not re.fullmatch(r"(?i)[\s.!?]*(?:please|pls|thanks)?[.!?]*", piece)
    )
    return re.sub(
        r"(?i)^(?:(?:please\s+)?remind\s+(?:me|us)(?:\s+|$))?(?:(?:to|that|about|of)\s+)?", "", rest
    )
