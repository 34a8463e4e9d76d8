"""`make bench`, or `make bench ONLY=ask_and_tap`. Everything runs on loopback, and a missed target fails."""

import gc
import importlib
import pkgutil
import sys

import uvloop

import benchmarks

# These take minutes, and run only by name.
LONG = ("soak",)

modules = (m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name != "__main__")
known = {
    benchmark.__name__: benchmark
    for name in modules
    for benchmark in getattr(importlib.import_module(f"benchmarks.{name}"), "BENCHMARKS", ())
}
if unknown := set(sys.argv[1:]) - known.keys():
    sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(known)}.")
missed = False
for name in sys.argv[1:] or [name for name in known if name not in LONG]:
    # A pause in the measuring process would be counted against the server.
    gc.collect()
    gc.enable() if name in LONG else gc.disable()
    for figure in uvloop.run(known[name]()):
        print(figure, flush=True)
        missed |= not figure.met
sys.exit(missed)
