"""Programs that some tests need. CI requires them; elsewhere their tests skip."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest


def find(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    if not found:
        (pytest.fail if os.environ.get("LEEWAY_TEST_ALL") else pytest.skip)(f"{name} is not installed")
    return found


def shared(path):
    """A file or folder of real samples, kept beside the project."""
    if not (found := Path(__file__).parents[2] / "shared" / path).exists():
        (pytest.fail if os.environ.get("LEEWAY_TEST_ALL") else pytest.skip)(f"../shared/{path} is absent")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass(frozen=True)
class Cluster:
    url: str
    crash_and_restart: Callable[[], None]


@contextmanager
def postgres_cluster():
    programs = Path(find("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *args):
            command = [programs / program, "-D", f"{folder}/data", *args]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        run("initdb", "--auth=trust", "--username=leeway", "--no-sync", "--encoding=UTF8", "--locale=C")
        run("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -c fsync=off")
        try:
            yield Cluster(
                f"postgres://leeway@127.0.0.1:{port}",
                partial(run, "pg_ctl", "restart", "-l", "log", "-m", "immediate"),
            )
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
