"""Runs a program with params as its arguments, and never as its options."""

import re
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

from engine.act.executors.calls import Call, Result
from engine.act.executors.inputs import encode, pieces, variables
from engine.act.executors.output import Scrubber
from engine.act.executors.process import Process
from engine.config.executors import Command, reveal
from engine.errors import Invalid
from engine.text import span

LONGEST_ARGUMENT = 128 * 1024 - 1  # Linux's own limit, in bytes.


@dataclass(frozen=True)
class Invocation:
    argv: list[str]
    stdin: bytes


class CommandExecutor:
    def prepare(self, config: Command, call: Call) -> Invocation:
        values = variables(call)
        argv: list[str] = []
        options_ended = False
        for template in config.argv:
            argv.append(_argument(pieces(template, values, "a command"), options_ended))
            options_ended |= template.source == "--"
        return Invocation(argv, encode(values))

    async def attempt(self, config: Command, prepared: Invocation, scrubber: Scrubber) -> Result:
        name, *arguments = prepared.argv
        program = name if "/" in name else shutil.which(name)
        if not program:
            return Result("failed", scrubber.head(f"Could not start {name}", "it is not on Leeway's PATH"))
        program = name if "/" in name else str(Path(program).absolute())
        try:
            process = Process([program, *arguments], reveal(config.env), config.cwd)
        except OSError as error:
            cause = f"{error.strerror} ({error.filename or program})"
            return Result("failed", scrubber.head(f"Could not start {name}", cause))
        code = await process.finish(prepared.stdin, config.timeout)
        return _result(config, code, bytes(process.stdout), bytes(process.stderr), scrubber)

    async def close(self) -> None:
        """Each run cleans up after itself."""


def _argument(parts: list[tuple[str, bool]], options_ended: bool) -> str:
    text = "".join(piece for piece, _ in parts)
    if "\0" in text:
        raise Invalid("A command's argument cannot hold a NUL character.")
    if len(text.encode()) > LONGEST_ARGUMENT:
        raise Invalid("A command's argument must be under 128 KiB.")
    if parts and parts[0][1]:
        _check_start(text, options_ended)
    elif len(parts) > 1 and not options_ended and re.fullmatch(r"-\w+", text) and text == parts[0][0]:
        raise Invalid(f"The value of {text} cannot be empty: the next argument would take its place.")
    return text


def _check_start(text: str, options_ended: bool) -> None:
    # Programs that expand @file do it before they look for `--`.
    if text.startswith("@"):
        raise Invalid(f"A value that starts with @ could make the command read a file: {text}")
    if text.startswith(("-", "+")) and not options_ended and not re.fullmatch(r"[-+][0-9]+(\.[0-9]+)?", text):
        raise Invalid(f"A value that starts with {text[0]} would become an option of the command: {text}")


def _result(command: Command, code: int | None, stdout: bytes, stderr: bytes, scrubber: Scrubber) -> Result:
    if code is None:
        return Result(
            "unknown", scrubber.tail(f"Stopped after {span(command.timeout)}", stdout, stderr), True
        )
    if code < 0:
        lead = f"Ended by signal {-code} ({signal.strsignal(-code)})"
        return Result("unknown", scrubber.tail(lead, stdout, stderr), True)
    data = scrubber.data(stdout)
    if data is not None:  # JSON may spell a secret with escapes, which only parsing undoes.
        stdout = encode(data)
    if code:
        return Result("failed", scrubber.tail(f"Exit code {code}", stdout, stderr), data=data)
    return Result("succeeded", scrubber.tail("", stderr, stdout) or "Exit code 0", data=data)
