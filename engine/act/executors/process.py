"""A child process in a group of its own, of whose output only the end is kept.

The event loop's own subprocesses do not serve: they wait for every holder of a pipe, and uvloop gives the
child sockets, on which `> /dev/stderr` fails.
"""

import asyncio
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from subprocess import PIPE, Popen
from typing import IO, cast

from engine.act.executors.output import MOST_BYTES

_LARGEST_PIPE = 1024 * 1024


def locate(name: str) -> str | None:
    """On Leeway's own PATH, since the child may have none. A path is relative to the command's `cwd`."""
    if "/" in name:
        return name
    found = shutil.which(name)
    return found and str(Path(found).absolute())


class Process:
    def __init__(self, argv: list[str], env: dict[str, str], cwd: Path | None) -> None:
        self.stdout, self.stderr = bytearray(), bytearray()
        self._loop = asyncio.get_running_loop()
        self._child = child = Popen(
            argv, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, cwd=cwd, start_new_session=True
        )
        self._input, out, err = cast(list[IO[bytes]], [child.stdin, child.stdout, child.stderr])
        self._outputs = {out: self.stdout, err: self.stderr}

    async def finish(self, stdin: bytes, timeout: timedelta) -> int | None:
        """The exit code, negative for a signal, or None if time ran out."""
        try:
            self._connect(stdin)
            async with asyncio.timeout(timeout.total_seconds()):
                return await self._watch()
        except TimeoutError:
            return self._child.returncode
        finally:
            if self._child.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._child.pid, signal.SIGKILL)
            self._disconnect()

    def _watch(self) -> asyncio.Future[int]:
        # A thread of its own, so that slow commands cannot fill the pool that resolves host names.
        waiter = ThreadPoolExecutor(1, "command")
        exited = self._loop.run_in_executor(waiter, self._child.wait)
        waiter.shutdown(wait=False)
        return exited

    def _connect(self, stdin: bytes) -> None:
        for pipe in (self._input, *self._outputs):
            os.set_blocking(pipe.fileno(), False)
        self._loop.add_writer(self._input.fileno(), self._write, bytearray(stdin))
        for pipe in self._outputs:
            self._loop.add_reader(pipe.fileno(), self._read, pipe)

    def _write(self, unsent: bytearray) -> None:
        try:
            del unsent[: self._input.write(unsent) or 0]
        except BrokenPipeError:
            unsent.clear()
        if not unsent:
            self._close_input()

    def _close_input(self) -> None:
        if not self._input.closed:
            self._loop.remove_writer(self._input.fileno())
            self._input.close()

    def _read(self, pipe: IO[bytes]) -> None:
        chunk, kept = pipe.read(_LARGEST_PIPE), self._outputs[pipe]
        if chunk == b"":
            self._loop.remove_reader(pipe.fileno())
        kept += chunk or b""
        del kept[: -MOST_BYTES - 1]  # One byte over the limit shows that there was more.

    def _disconnect(self) -> None:
        """Takes what is in the pipes now, and does not wait for a grandchild to let go of them."""
        self._close_input()
        for pipe in self._outputs:
            self._read(pipe)
            self._loop.remove_reader(pipe.fileno())
            pipe.close()
