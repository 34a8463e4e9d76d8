"""Recall through the API, over 100,000 memories of one person."""

import asyncio
import itertools
import random
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from benchmarks.measure import Figure, latency, serving
from engine.store.fields import time_text

MEMORIES, VOCABULARY = 100_000, 30_000
_INSERT = """
    INSERT INTO memory (id, created_at, updated_at, person, kind, text, words, source, origin, confidence, tags)
    VALUES (?1, ?2, ?2, 'p0', 'insight', ?3, ?3, 'event', '', 1, '[]')
"""


class Language:
    """Zipf's law without its first ten ranks, which are stop words. The commonest word is in a fifth of memories."""

    def __init__(self):
        self.random = random.Random(1)
        syllables = ["".join(pair) for pair in itertools.product("bdfgkmnprtvz", "aiou")]
        self.words = self.random.sample(
            list(map("".join, itertools.product(syllables, repeat=3))), VOCABULARY
        )
        self._weights = list(itertools.accumulate(1 / (rank + 10) for rank in range(VOCABULARY)))

    def say(self, least, most):
        length = self.random.randint(least, most)
        return " ".join(self.random.choices(self.words, cum_weights=self._weights, k=length))

    def common(self):
        return " ".join(self.random.sample(self.words[:20], self.random.randint(1, 5)))


async def recall():
    language, now = Language(), time_text(datetime.now(UTC))
    loads = {
        "Recall: 2 to 8 words": lambda: language.say(2, 8),
        "Recall: 1 to 5 of the 20 commonest words": language.common,
        "Recall: 5,000 characters": lambda: language.say(714, 714),
    }
    async with serving() as (server, _):
        (file,) = Path(server._folder).glob("*.db")
        with closing(sqlite3.connect(file)) as db, db:
            db.executemany(_INSERT, ((f"mem_{n:022x}", now, language.say(5, 30)) for n in range(MEMORIES)))
        figures = []
        for name, query in loads.items():
            seconds = []
            for _ in range(300):
                path, began = f"/v1/memories?limit=10&q={quote(query(), safe=' ')}", time.perf_counter()
                found = await server.call("GET", path, key="ada")
                seconds.append(time.perf_counter() - began)
                assert found["memories"], found
            figures += latency(name, seconds, at_most=30)
        return [*figures, await _forgetting(server, file, found["memories"][0])]


async def _forgetting(server, file, memory):
    began, log = time.perf_counter(), Path(f"{file}-wal")
    await server.call("DELETE", f"/v1/memories/{memory['id']}", key="ada")
    async with asyncio.timeout(120):
        while log.stat().st_size > 1_000_000:
            await asyncio.sleep(0.01)
    seconds = time.perf_counter() - began
    assert memory["text"].encode() not in file.read_bytes()
    return Figure(
        f"Forgetting one, until the {file.stat().st_size / 1e6:.0f} MB file is rewritten", seconds, "s"
    )


BENCHMARKS = [recall]
