"""Logging, with every configured secret taken out, whichever library wrote the line."""

import logging

from engine.text import Secrets

# At debug level these print whole messages, tokens that Leeway handed out among them.
TALKATIVE = (
    "anthropic",
    "httpcore2",
    "httpx2",
    "mcp",
    "openai",
    "aiosqlite",
    "asyncio",
    "markdown_it",
    "slack_bolt",
    "slack_sdk",
    "telegram",
    "tortoise",
    "tzlocal",
)


class _Scrubbing(logging.Formatter):
    def __init__(self, secrets: Secrets) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return self._secrets.scrub(super().format(record))


def set_up(level: str, secrets: Secrets) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Scrubbing(secrets))
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in TALKATIVE:
        logging.getLogger(name).setLevel(logging.WARNING)
