"""Logging, with every configured secret taken out, whichever library wrote the line."""

import logging
import re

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
# Senders may carry a key in the URL, which aiohttp quotes when it cannot parse a request.
_KEYS = re.compile(r"lw_[0-9a-f]{8,}|(?:(?<=/apprise/notify)|(?<=/slack/services)|(?<=/ntfy))[/?]\S+")


class _Scrubbing(logging.Formatter):
    def __init__(self, secrets: Secrets) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return _KEYS.sub("[secret]", self._secrets.scrub(super().format(record)))


def set_up(level: str, secrets: Secrets) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Scrubbing(secrets))
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in TALKATIVE:
        logging.getLogger(name).setLevel(logging.WARNING)
