"""One person's month of messages, calendar and taps, with what was planted in it labelled."""

import calendar
import random
import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from benchmarks import month_words as words

HALVES = ("practice", "held_out")
START, DAYS = datetime(2027, 3, 11, tzinfo=UTC), 28
WAKING = (7 * 60, 23 * 60)


def _nth(day):
    return f"{day}{'th' if 11 <= day <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"


def _days_left(today):
    return calendar.monthrange(today.year, today.month)[1] - today.day


# For each slot: how many days ahead it may point from a day, and how it is then written.
DATES = {
    "today": (lambda _: [0], lambda due, _: "today"),
    "tomorrow": (lambda _: [1], lambda due, _: "tomorrow"),
    "tmrw": (lambda _: [1], lambda due, _: "tmrw"),
    "day": (lambda _: range(2, 7), lambda due, _: f"{due:%A}"),
    "dy": (lambda _: range(2, 7), lambda due, _: f"{due:%a}".lower()),
    "md": (lambda _: range(3, 15), lambda due, _: f"{due:%B} {due.day}"),
    "dm": (lambda _: range(3, 15), lambda due, _: f"{due.day} {due:%B}"),
    "mon": (lambda _: range(3, 15), lambda due, _: f"{due:%b} {_nth(due.day)}"),
    "nth": (lambda _: range(3, 15), lambda due, _: f"the {_nth(due.day)}"),
    "iso": (lambda _: range(3, 15), lambda due, _: f"{due}"),
    "days": (lambda _: range(2, 10), lambda due, ahead: f"in {ahead} days"),
    "weeks": (lambda _: [14], lambda due, _: "in two weeks"),
    "eom": (lambda today: [_days_left(today)], lambda due, _: "end of the month"),
    # Past the 12th, so that it reads one way only.
    "slash": (
        lambda today: [ahead for ahead in range(3, 17) if (today + timedelta(ahead)).day > 12],
        lambda due, _: f"{due.month}/{due.day}",
    ),
}


@dataclass(frozen=True)
class Said:
    at: datetime
    text: str
    # deadline, follow_up, pattern or noise
    label: str
    due: date | None = None


@dataclass(frozen=True)
class Meeting:
    at: datetime
    title: str


@dataclass(frozen=True)
class Notice:
    at: datetime
    sender: str
    dismissed: bool


@dataclass(frozen=True)
class Pattern:
    # time_of_day, sequence, frequency, context, like, dislike, correction or dismissed
    kind: str
    words: tuple[str, ...]
    hour: int | None = None


@dataclass
class Month:
    said: list[Said] = field(default_factory=list)
    meetings: list[Meeting] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    patterns: list[Pattern] = field(default_factory=list)


def half(pool, name):
    """Neighbours in a pool are alike in kind, so each half gets one of every pair."""
    return pool[HALVES.index(name) :: 2]


class _Writer:
    def __init__(self, name, seed):
        self.name, self.random, self.month = name, random.Random(f"{name} {seed}"), Month()

    def shuffled(self, pool):
        pool = half(pool, self.name)
        return self.random.sample(pool, len(pool))

    def keyed(self, pool):
        pairs = (item.split(": ", 1) for item in self.shuffled(pool))
        return ((word, wordings.split(" / ")) for word, wordings in pairs)

    def moment(self, day=None, minutes=WAKING):
        day = self.random.randrange(DAYS) if day is None else day
        return START + timedelta(days=day, seconds=self.random.randrange(minutes[0] * 60, minutes[1] * 60))

    def moments(self, count, minutes=WAKING):
        return [self.moment(day, minutes) for day in sorted(self.random.sample(range(DAYS), count))]

    def repeat(self, wordings, moments):
        self.month.said += [Said(at, self.random.choice(wordings), "pattern") for at in moments]

    def plant(self, kind, *about, hour=None):
        self.month.patterns.append(Pattern(kind, about, hour))

    def noise(self, senders):
        self.month.said += [Said(self.moment(), text, "noise") for text in self.shuffled(words.NOISE)]
        self.month.meetings += [Meeting(self.moment(), title) for title in self.shuffled(words.MEETINGS)]
        for sender in senders:
            self.month.notices += [Notice(at, sender, n == 3) for n, at in enumerate(self.moments(8))]

    def promises(self):
        for text in self.shuffled(words.DEADLINES):
            slot, at = re.search(r"{(\w+)}", text)[1], self.moment(minutes=(7 * 60, 16 * 60))
            reach, write = DATES[slot]
            ahead = self.random.choice(reach(at.date()))
            due = at.date() + timedelta(ahead)
            self.month.said.append(Said(at, text.format(**{slot: write(due, ahead)}), "deadline", due))
        self.month.said += [
            Said(self.moment(), text, "follow_up") for text in self.shuffled(words.FOLLOW_UPS)
        ]

    def habits(self):
        requests = self.keyed(words.REQUESTS)
        (word, wordings), hour = next(requests), self.random.choice([7, 8, 12, 17, 21])
        self.repeat(wordings, self.moments(12, (hour * 60 + 5, hour * 60 + 55)))
        self.plant("time_of_day", word, hour=hour)

        (first, firsts), (then, thens), moments = next(requests), next(requests), self.moments(7)
        self.repeat(firsts, moments)
        self.repeat(thens, [at + timedelta(minutes=self.random.randint(1, 9)) for at in moments[1:]])
        self.plant("sequence", first, then)

        word, wordings = next(requests)
        self.repeat(wordings, self.moments(8))
        self.plant("frequency", word)

        (word, wordings), moments = next(requests), self.moments(6, (9 * 60, 18 * 60))
        self.month.meetings += [Meeting(at, "Client check-in") for at in moments]
        self.repeat(wordings, [at - timedelta(minutes=self.random.randint(5, 25)) for at in moments])
        self.plant("context", word, "client")

    def tastes(self):
        topics = self.keyed(words.TASTES)
        for kind, frames in (("like", words.LIKES), ("dislike", words.DISLIKES)):
            word, (topic,) = next(topics)
            wordings = [frame.format(topic) for frame in half(frames, self.name)]
            self.repeat(wordings, self.moments(self.random.randint(3, 5)))
            self.plant(kind, word)
        word, wordings = next(self.keyed(words.CORRECTIONS))
        self.repeat(wordings, self.moments(4))
        self.plant("correction", word)


def month(name, seed):
    writer = _Writer(name, seed)
    unwanted, *others = writer.shuffled(words.SENDERS)
    writer.noise(others)
    writer.promises()
    writer.habits()
    writer.tastes()
    writer.month.notices += [Notice(at, unwanted, True) for at in writer.moments(8)]
    writer.plant("dismissed", unwanted)
    return writer.month


def noise_month(name, seed):
    """Nothing is said twice, and no hour, meeting or sender stands out."""
    writer = _Writer(name, seed)
    writer.noise(writer.shuffled(words.SENDERS))
    return writer.month
