"""The learning scan and the nudge scan of 100,000 things that one person said, while they go on tapping."""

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
OWED, DUE = "I owe Sam the deck", "The report is due in 2 hours"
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
    yield "mem_last1", time_text(now), "I prefer short answers"
    yield "mem_last2", time_text(now - timedelta(days=2)), OWED
    yield "mem_last3", time_text(now), DUE


async def _while_tapping(server, tg, name, command, endings):
    cards = []
    for number in range(CARDS):
        await server.ask(action := f"{name.lower()}{number}.")
        cards.append(await tg.message(CHAT, action))
    began, taps = time.perf_counter(), []
    await server.command(command)
    scan = asyncio.gather(*(tg.message(CHAT, text, timeout=120) for text in endings))
    while cards and not scan.done():
        tapped = time.perf_counter()
        await tg.answer(tg.tap(CHAT, cards.pop(), "Approve"))
        taps.append(time.perf_counter() - tapped)
        await asyncio.sleep(0.1)
    return [
        Figure(
            f"{name} scan of 100,000 memories", max(told.at for told in await scan) - began, "s", at_most=5
        ),
        Figure(f"Tap during it, median of {len(taps)}", percentile(taps, 0.5) * 1000, "ms"),
        Figure("Tap during it, worst", max(taps) * 1000, "ms", at_most=50),
    ]


async def learning_scan():
    """Each scan is over when it tells of the last memory that it reads."""
    settings = {"proactive": {"background": False}, "user_communication": {"batching": {"enabled": False}}}
    async with serving(**settings) as (server, tg):
        (file,) = Path(server._folder).glob("*.db")
        with closing(sqlite3.connect(file)) as db, db:
            db.executemany(_INSERT, _month())

        figures = await _while_tapping(server, tg, "Learning", "/learned scan", ["The scan found"])
        assert "short answers" in (await server.command("/recall short answers"))["text"]
        return figures + await _while_tapping(server, tg, "Nudge", "/proactive scan", [OWED, DUE])


BENCHMARKS = [learning_scan]
