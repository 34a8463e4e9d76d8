"""Catching a mistyped action, since a guardrail or a grant for one would silently match nothing."""

from difflib import get_close_matches
from fnmatch import fnmatchcase

from engine.act.asks import LONGEST_ACTION
from engine.config.settings import Settings
from engine.errors import Invalid
from engine.store.models import Request
from engine.text import one_line

_LATELY_ASKED = (
    "SELECT DISTINCT action FROM (SELECT action FROM request ORDER BY id DESC LIMIT 5000) AS latest"
)


async def doubt_about(pattern: str, settings: Settings) -> str:
    """A warning if no known action matches. It raises if one nearly does."""
    if len(pattern) > LONGEST_ACTION:
        raise Invalid(f"An action's name may be {LONGEST_ACTION} characters at most.")
    known = {*settings.actions, *(action for (action,) in await Request.sql(_LATELY_ASKED))}
    if any(fnmatchcase(action.lower(), pattern.lower()) for action in known):
        return ""
    if "*" not in pattern and (
        close := get_close_matches(pattern, [*known, *settings.categories], n=1, cutoff=0.82)
    ):
        raise Invalid(f"No action is called {one_line(pattern, 60)}. Did you mean {close[0]}?")
    return f"No action called {one_line(pattern, 60)} has been seen yet, so check its name."
