"""The ways that Leeway can run an action."""

from engine.config.values import Section


class Http(Section):
    url: str


class Command(Section):
    argv: tuple[str, ...]
