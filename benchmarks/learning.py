"""A learning scan of 100,000 things that one person said, while they go on tapping."""

import asyncio
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.measure import Figure, percentile, serving
from benchmarks.memory import MEMORIES, Language
from engine.store.fields import time_text

CHAT, CARDS = 1001, 100
FORMS = (
    "{}",
    "{}",
    "{}. {}",
    "Can you find {}?",
    "what is {}",
    "I am not sure about {}",
    "please send {}",
    "I like {}",
)
_INSERT = """
    INSERT INTO memory (id, created_at, updated_at, person, kind, text, words, source, origin, confidence, tags)
    VALUES (?1, ?2, ?2, 'p0', 'conversation', ?3, '', 'person', '', 1, '[]')
"""


def _month():
    language, now = Language(), datetime.now(UTC)
    for number in range(MEMORIES):
        text = language.random.choice(FORMS).format(language.say(2, 12), language.say(2, 12))
        yield f"mem_{number:022x}", time_text(now - timedelta(days=29) * (1 - number / MEMORIES)), text
    yield "mem_last", time_text(now), "I prefer short answers"


async def learning_scan():
    async with serving() as (server, tg):
        (file,) = Path(server._folder).glob("*.db")
        with closing(sqlite3.connect(file)) as db, db:
            db.executemany(_INSERT, _month())
        cards = []
        for number in range(CARDS):
            await server.ask(f"job{number}.")
            cards.append(await tg.message(CHAT, f"job{number}."))
        began, taps = time.perf_counter(), []
        await server.command("/learned scan")
        report = asyncio.create_task(tg.message(CHAT, "The scan found", timeout=120))
        while cards and not report.done():
            tapped = time.perf_counter()
            await tg.answer(tg.tap(CHAT, cards.pop(), "Approve"))
            taps.append(time.perf_counter() - tapped)
            await asyncio.sleep(0.1)
        seconds = (await report).at - began
        assert "short answers" in (await server.command("/recall short answers"))["text"]
    return [
        Figure("Learning scan of 100,000 memories", seconds, "s", at_most=5),
        Figure(f"Tap during the scan, median of {len(taps)}", percentile(taps, 0.5) * 1000, "ms"),
        Figure("Tap during the scan, worst", max(taps) * 1000, "ms", at_most=50),
    ]


BENCHMARKS = [learning_scan]
