"""The `leeway` command. What scripts and agents call goes straight to the client, to start quickly."""

import gc
import sys

from bot.client_commands import CLIENT_COMMANDS, run_client_command

# httpx would load click, rich and pygments for a command line of its own, and httpcore two async libraries.
_UNUSED = ("httpx._main", "anyio", "trio")


def main() -> None:
    if sys.argv[1:] and sys.argv[1] in CLIENT_COMMANDS:
        sys.modules.update(dict.fromkeys(_UNUSED))  # type: ignore[arg-type]
        # Collections among fresh imports, and the last one at exit, take long and free next to nothing.
        gc.set_threshold(100_000)
        code = run_client_command(sys.argv[1], sys.argv[2:])
        gc.freeze()
        sys.exit(code)
    from bot.cli import app

    app(prog_name="leeway")


if __name__ == "__main__":
    main()
