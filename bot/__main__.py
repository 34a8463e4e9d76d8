"""The `leeway` command. What scripts and agents call goes straight to the client, without loading typer."""

import sys
from importlib import import_module

_CLIENT_COMMANDS = {
    "ask": "leeway_client.shell:ask",
    "notify": "leeway_client.shell:notify",
    "run": "leeway_client.shell:run",
    "hook": "leeway_client.claude_code:main",
}


def main() -> None:
    if len(sys.argv) > 1 and (target := _CLIENT_COMMANDS.get(sys.argv[1])):
        # httpx would import click, rich and pygments for a command line of its own, and httpcore two async libraries.
        sys.modules.update(dict.fromkeys(("httpx._main", "anyio", "trio")))  # type: ignore[arg-type]
        module, _, function = target.partition(":")
        sys.exit(getattr(import_module(module), function)(sys.argv[2:]))
    from bot.cli import app

    app(prog_name="leeway")


if __name__ == "__main__":
    main()
