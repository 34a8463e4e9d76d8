"""A hundred thousand tasks, all one person's."""

import asyncio
import statistics
import time
from datetime import UTC, datetime, timedelta

from benchmarks.measure import Figure, in_parallel, serving

STORED, AT_ONCE = 100_000, 1000


async def tasks():
    async with serving(user_communication={"timezone": "UTC"}) as (server, tg):
        await in_parallel(
            lambda n: server.command(f"/remind every year on Feb {1 + n % 28} at 3am thing {n}"),
            range(STORED),
        )
        lists = []
        for _ in range(20):
            began = time.perf_counter()
            assert (await server.command("/tasks"))["text"].startswith("100,000 tasks")
            lists.append(time.perf_counter() - began)

        await asyncio.sleep(1.1 - time.time() % 1)  # Schedules count whole seconds.
        due = int(time.time()) + 2
        await server.command("/remind in 2 seconds alone")
        await tg.message(1001, "Reminder: alone")
        alone = time.time() - due

        slot = (datetime.now(UTC) + timedelta(seconds=70)).replace(second=0, microsecond=0)
        await in_parallel(
            lambda n: server.command(f"/remind {slot.minute} {slot.hour} * * * crowd {n}"), range(AT_ONCE)
        )
        await asyncio.sleep((slot - datetime.now(UTC)).total_seconds())
        await tg.until(lambda: len(tg.messages(1001)) > AT_ONCE, timeout=60)
        crowd = (datetime.now(UTC) - slot).total_seconds()

        await server.kill()
        began = time.perf_counter()
        await server.start()
        return [
            Figure("With 100,000 tasks: /tasks, median", statistics.median(lists) * 1000, "ms", at_most=50),
            Figure("A due one, from its time to its card", alone, "s", at_most=1),
            Figure("1,000 due in one minute, until the last card", crowd, "s", at_most=5),
            Figure("Start to ready", time.perf_counter() - began, "s", at_most=2),
        ]


BENCHMARKS = [tasks]
