"""The main job: how soon a card arrives, how soon a tap counts, and what it costs to sit and wait."""

import asyncio
import statistics
import time

import psutil

from benchmarks.measure import Figure, in_parallel, latency, serving

RATE, ROUNDS = 20, 600
CONSTRAINED = {"constraints": [{"text": "Nothing huge", "when": "params.amount > 100000"}]}


async def ask_and_tap():
    """Twenty people, each asked once a second, each tapping half a second after the card arrives."""
    to_card, to_release = [], []
    async with serving(people=RATE, goal=CONSTRAINED) as (server, tg):

        async def round_trip(number):
            await asyncio.sleep(number / RATE)
            chat, params = 1001 + number % RATE, {"amount": 10 + number % 70, "charge_id": f"ch_{number:08x}"}
            began = time.perf_counter()
            request = await server.ask(params=params, summary=f"Case {number}.", user=f"p{number % RATE}")
            card = await tg.message(chat, f"Case {number}.")
            to_card.append(card.at - began)
            waiting = asyncio.create_task(server.get(request, wait=30))
            await asyncio.sleep(0.5 + number % 7 / 140)
            began = time.perf_counter()
            tg.tap(chat, card, "Approve")
            assert (await waiting)["status"] == "approved"
            to_release.append(time.perf_counter() - began)

        await asyncio.gather(*map(round_trip, range(ROUNDS)))
    return [
        *latency("POST to card received", to_card, 25),
        *latency("Tap to caller released", to_release, 25),
    ]


async def start_and_idle():
    async with serving(goal=CONSTRAINED) as (server, _):
        starts = []
        for _ in range(5):
            await server.kill()
            began = time.perf_counter()
            await server.start()
            await server.call("GET", "/healthz")
            starts.append(time.perf_counter() - began)
        await server.answer(await server.ask())
        await asyncio.sleep(2)
        process, idle = psutil.Process(server.process.pid), 30
        before = sum(process.cpu_times()[:2])
        await asyncio.sleep(idle)
        return [
            Figure("Start to ready, median of 5", statistics.median(starts), "s", at_most=2),
            Figure("Idle memory", process.memory_info().rss / 2**20, "MiB", at_most=120),
            Figure(
                "Idle share of a core", (sum(process.cpu_times()[:2]) - before) / idle * 100, "%", at_most=1
            ),
        ]


async def throughput():
    total, chats = 4000, 50
    async with serving(people=chats) as (server, tg):
        arrived, done = [], asyncio.Event()
        tg.on_message = lambda sent: (arrived.append(sent), len(arrived) == total and done.set())

        began = time.perf_counter()
        await in_parallel(
            lambda n: server.tell(f"Note {n}", body="x" * 200, user=f"p{n % chats}"), range(total)
        )
        await done.wait()
        return [
            Figure(
                "Messages stored and delivered, pacing lifted", total / (time.perf_counter() - began), "/s"
            )
        ]


async def large_inputs():
    figures = []
    async with serving() as (server, tg):
        bodies = {
            "250 KiB of params": lambda n: server.ask(
                params={"rows": [[n, "x" * 40]] * 5000}, summary=f"Big {n}."
            ),
            "a 1 MB message": lambda n: server.tell(f"Big {n}.", body="log line\n" * 100_000),
        }
        for offset, (name, post) in enumerate(bodies.items()):
            times = []
            for number in range(offset * 10, offset * 10 + 10):
                began = time.perf_counter()
                await post(number)
                times.append((await tg.message(1001, f"Big {number}.")).at - began)
                await asyncio.sleep(0.3)
            figures.append(
                Figure(f"POST to first part, {name}, median", statistics.median(times) * 1000, "ms")
            )
    return figures


BENCHMARKS = [ask_and_tap, start_and_idle, throughput, large_inputs]
