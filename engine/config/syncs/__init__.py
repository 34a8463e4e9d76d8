"""Data syncs: the kinds there are, by the name that `source` gives them."""

from importlib import import_module
from typing import Annotated, Any

from pydantic import PlainValidator

from engine.config.syncs.base import Sync
from engine.config.values import Misplaced, keyword, suggest

# The module here that holds each kind's settings, and its class. The reader is `engine.observe.syncs.KIND`.
KINDS = {
    "http": ("data", "Http"),
    "csv": ("data", "Csv"),
    "page": ("data", "Page"),
    "command": ("data", "Command"),
    "github": ("presets", "GitHub"),
    "stripe": ("presets", "Stripe"),
    "mixpanel": ("presets", "Mixpanel"),
    "feed": ("streams", "Feed"),
    "ics": ("streams", "Calendar"),
    "imap": ("streams", "Mailbox"),
}
_ALIASES = {"json": "http", "rss": "feed", "atom": "feed", "calendar": "ics", "ical": "ics", "web": "page"}


def _sync(data: Any) -> Sync:
    if not isinstance(data, dict):
        raise ValueError("Write a sync's settings, such as {name: revenue, source: http, url: ...}.")
    key = next((written for written in data if keyword(written) == "source"), "source")
    kind = str(keyword(data.get(key, "")))
    if (kind := _ALIASES.get(kind, kind)) not in KINDS:
        raise Misplaced(f"Say what kind of source this is. {suggest(kind, KINDS)}", key)
    module, name = KINDS[kind]
    sync: Sync = getattr(import_module(f"{__name__}.{module}"), name).model_validate({**data, key: kind})
    return sync


AnySync = Annotated[Sync, PlainValidator(_sync)]
