"""Asking until the answer makes sense."""

from collections.abc import Callable
from typing import Any

import typer
from pydantic import TypeAdapter, ValidationError
from tzlocal import get_localzone_name

from engine.config.values import parse_zone

SKIP = "skip"


def ask(question: str, default: str = "", read: Callable[[str], Any] = str, *, hidden: bool = False) -> Any:
    """None if it was skipped."""
    while True:
        typed = typer.prompt(question, default=default, show_default=bool(default), hide_input=hidden).strip()
        if typed.lower() in ("", SKIP):
            return None
        try:
            return read(typed)
        except ValidationError as error:
            complain(error.errors()[0]["msg"].removeprefix("Value error, "))
        except ValueError as error:
            complain(str(error))


def as_a(kind: Any) -> Callable[[str], Any]:
    """Reads an answer as the config would."""
    return TypeAdapter(kind).validate_python


def complain(text: str) -> None:
    typer.secho(f"  {text}", fg="red")


def local_zone() -> str:
    try:
        return parse_zone(get_localzone_name()).key
    except (ValueError, LookupError):
        return "UTC"
