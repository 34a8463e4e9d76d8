"""Awkward input, and how much of it to try. `make fuzz` sets FUZZ, which multiplies every count."""

import os
import re

from hypothesis import Phase, seed, settings
from hypothesis import strategies as st

TIMES, SEED = int(os.environ.get("FUZZ", "1")), int(os.environ.get("SEED", "1"))
AWKWARD = [
    *("", " ", "\n", "\0", "\u202e", "²", "٣", "İ", "ß", "🚀", "%", "_", "*", "\\", "'", '"', "=", ":", "-", "."),
    *("0", "-1", "1", "2", "31", "1.5", "1e999", "nan", "inf", "9" * 10, "9" * 20, "9" * 400, "9" * 5000),
    *("0001-01-01", "9999-12-31", "9999-12-31T23:59:59-23:59", "2027-02-30", "24:00", "3650d", "0s"),
    *("null", "true", "[]", "{}", "[" * 2000, '"\\ud800"', "{{", "${X}", "x" * 3000),
]  # fmt: skip


def tries(number):
    """Shrinking is left out: it replays against a service that has moved on, and can take minutes."""
    few = settings(max_examples=number * TIMES, derandomize=False, database=None, phases=[Phase.generate])
    return lambda test: seed(SEED)(few(test))


def mangled(*examples):
    """Good input with a few of its words swapped, which gets further in than noise does."""
    split = [re.findall(r"\w+|\W", example) for example in examples]
    words = sorted({word for example in split for word in example})
    piece = st.sampled_from(AWKWARD) | st.sampled_from(words) | st.text(max_size=4)

    def swap(example, changes, random):
        example = list(example)
        for change in changes:
            example[random.randrange(len(example))] = change
        return "".join(example)

    changes = st.lists(piece, min_size=1, max_size=3)
    return st.builds(swap, st.sampled_from(split), changes, st.randoms(use_true_random=True))


def json_values(*names):
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([*AWKWARD, *names])
    return st.recursive(
        leaves,
        lambda inner: (
            st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(names), inner, max_size=5)
        ),
        max_leaves=12,
    )
