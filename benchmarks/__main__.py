"""`make bench`, or `make bench ONLY=ask_and_tap`. Everything runs on loopback, and a missed target fails."""

import gc
import sys

import uvloop

from benchmarks import (
    attention,
    autonomy,
    clients,
    core,
    dashboard,
    events,
    learning,
    memory,
    month_scores,
    tasks,
    thinking,
)

missed = False
for benchmark in (
    benchmark
    for module in (
        core,
        clients,
        attention,
        autonomy,
        tasks,
        events,
        memory,
        dashboard,
        learning,
        thinking,
        month_scores,
    )
    for benchmark in module.BENCHMARKS
):
    if sys.argv[1:] and benchmark.__name__ not in sys.argv[1:]:
        continue
    # A pause in the measuring process would be counted against the server.
    gc.collect()
    gc.disable()
    for figure in uvloop.run(benchmark()):
        print(figure, flush=True)
        missed |= not figure.met
sys.exit(missed)
