"""`make chaos [SEED=1] [KILLS=200]`."""

import sys

import uvloop

from tests.chaos.run import run

seed, kills, *kinds = sys.argv[1:]
failed = False
for kind in kinds or ("sqlite", "postgres"):
    found = uvloop.run(run(kind, int(kills), int(seed)))
    verdicts = {"LOST": found.lost, "REPEATED": found.repeated, "RUN WITHOUT PERMISSION": found.unpermitted}
    print(f"\n{kind}, seed {seed}")
    for name, value in {**found.figures, **{name: len(faults) for name, faults in verdicts.items()}}.items():
        print(f"  {name:<32}{value:>8}")
    print(*found.faults[:20], sep="\n", flush=True)
    failed |= bool(found.faults)
sys.exit(failed)
