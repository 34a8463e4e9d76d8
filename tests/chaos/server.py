"""`leeway serve`, with a clock that is ahead by as many seconds as the link ./clock says."""

import os
from datetime import timedelta
from pathlib import Path

import uvloop

from bot import logs
from bot.cli.serve import serve
from engine.config.load import load
from engine.store.transactions import system_clock

if __name__ == "__main__":
    settings = load(None, os.environ)
    logs.set_up("warning", settings.secrets)
    uvloop.run(
        serve(settings, False, lambda: system_clock() + timedelta(seconds=int(Path("clock").readlink().name)))
    )
