"""One run: traffic and faults together, then calm until everything owed is done, then the audit."""

import asyncio
import itertools
import signal
import time
from collections import Counter
from random import Random

from engine.store.database import open_store
from engine.store.transactions import system_clock
from tests.chaos.audit import audit
from tests.chaos.faults import Faults
from tests.chaos.traffic import Traffic
from tests.chaos.world import open_world

PER_SECOND, PATIENCE = 12, 90


async def run(kind, kills, seed, others_a_kill=2):
    async with open_world(kind) as world:
        traffic, faults, inflicted = (
            Traffic(world, Random(seed)),
            Faults(world, random := Random(seed)),
            Counter(),
        )
        flow = asyncio.create_task(traffic.run(PER_SECOND))
        # Shuffled rounds, so that even a short run meets every fault.
        others = itertools.chain.from_iterable(
            random.sample(all_, len(all_)) for all_ in itertools.repeat(faults.besides_kills)
        )
        for _ in range(kills):
            for fault in (faults.a_moment, *itertools.islice(others, others_a_kill), faults.kill):
                await fault()
                inflicted[fault.__name__] += 1
        del inflicted["a_moment"]
        await asyncio.sleep(1)
        traffic.flowing = False
        await asyncio.wait_for(flow, PATIENCE)
        found = await _once_calm(world, traffic.ledger)
        began = time.monotonic()
        codes = await asyncio.gather(*(server.kill(signal.SIGTERM) for server in world.servers))
        assert not any(codes), [server.output for server in world.servers]
        found.figures = {**inflicted, **found.figures, "seconds to stop": round(time.monotonic() - began, 1)}
        return found


async def _once_calm(world, ledger):
    """The clock is hurried on past leases, back-offs and whatever was set while it was ahead."""
    deadline = time.monotonic() + PATIENCE
    async with open_store(world.database, system_clock, serving=False):
        while True:
            world.move_clock(60)
            for server in world.servers:
                await server.tell("Wake up")
            await asyncio.sleep(0.5)
            if not (found := await audit(world, ledger)).lost or time.monotonic() > deadline:
                return found
