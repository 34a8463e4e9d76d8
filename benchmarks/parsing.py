"""Long, repetitive text against every parser: the time must grow no faster than the text."""

import asyncio
import re
import signal
import time
from heapq import nlargest
from itertools import product

import psutil

from benchmarks.measure import Figure, serving
from tests.fuzz.parsers import PARSERS

PIECES = [
    *" \n1a(<[*_`\"'\\,.:|-",
    "a ",
    "1 ",
    "a.",
    "a,",
    "a=",
    "a\n",
    "$(",
    "<a ",
    "<b>",
    "*a ",
    "1+",
    "!",
    "> ",
]
PATIENCE = 3


class _TooSlow(BaseException):
    pass


def _give_up(*_):
    raise _TooSlow


def _seconds(parser, piece, length):
    text, began = f"x{piece * (length // len(piece))}!"[piece in "([!" :], time.process_time()
    signal.signal(signal.SIGPROF, _give_up)
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        parser(text)
    except _TooSlow:
        pass
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - began


def _pieces(parser):
    own = parser.examples[0]
    return [*PIECES, own + " ", *re.findall(r"\w+ ", own)[:4]]


async def parsing():
    figures = []
    for name, parser in PARSERS.items():
        parser(parser.examples[0])
        slowest, piece = max((_seconds(parser, piece, parser.longest), piece) for piece in _pieces(parser))
        figures.append(
            Figure(f"{name}, {parser.longest:,} characters of {piece[:8]!r}, CPU", slowest, "s", at_most=2)
        )
    return figures


async def long_commands():
    """A command runs in the one writer, so everyone waits for it."""
    taken = []
    async with serving() as (server, _):
        process = psutil.Process(server.process.pid)
        for name, usage in re.findall(r"/([a-z]+)(.*)", (await server.command("/help"))["text"]):
            for first, piece in product(
                {"", *re.findall("[a-z]+", usage)[:1]}, ("a ", "1", " ", '"', "a=1 ")
            ):
                before = sum(process.cpu_times()[:2])
                async with asyncio.timeout(20):
                    reply = await server.command(f"/{name} {first} x{piece * (290_000 // len(piece))}!")
                assert reply.code < 500, (name, piece)
                taken.append((sum(process.cpu_times()[:2]) - before, f"/{name} {first} {piece!r}"))
    return [
        Figure(f"{what} to 290,000 characters, CPU", spent, "s", at_most=1)
        for spent, what in nlargest(5, taken)
    ]


BENCHMARKS = [parsing, long_commands]
