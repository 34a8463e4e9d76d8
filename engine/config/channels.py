"""How to reach each chat service."""

from typing import Annotated, Literal

from pydantic import Field

from engine.config.values import Keyword, Secret, Section, WebAddress


class Telegram(Section):
    token: Secret
    api_url: WebAddress = "https://api.telegram.org"
    mode: Annotated[Literal["polling", "webhook"], Keyword] = "polling"
    per_second: float = Field(30, gt=0)
    per_chat_per_second: float = Field(1, gt=0)


class Channels(Section):
    telegram: Telegram | None = None
