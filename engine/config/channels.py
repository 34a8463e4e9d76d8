"""How to reach each chat service."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from engine.config.values import Keyword, Secret, Section, WebAddress


class Telegram(Section):
    token: Secret
    api_url: WebAddress = "https://api.telegram.org"
    mode: Annotated[Literal["polling", "webhook"], Keyword] = "polling"
    per_second: float = Field(30, gt=0)
    per_chat_per_second: float = Field(1, gt=0)


class Slack(Section):
    bot_token: Secret
    app_token: Secret | None = None
    signing_secret: Secret | None = None
    api_url: WebAddress = "https://slack.com/api"
    command: str = Field("/leeway", pattern=r"^/[a-z0-9_-]{1,31}$")
    per_second: float = Field(5, gt=0)
    per_chat_per_second: float = Field(1, gt=0)

    @model_validator(mode="after")
    def _can_listen(self) -> Self:
        if not self.app_token and not self.signing_secret:
            raise ValueError("Give app_token for Socket Mode, or signing_secret for HTTP.")
        return self


class Email(Section):
    host: str
    port: int | None = Field(None, ge=1, le=65535)
    tls: Annotated[Literal["starttls", "implicit", "none"], Keyword] = "starttls"
    sender: str
    username: str | None = None
    password: Secret | None = None
    per_second: float = Field(5, gt=0)
    per_chat_per_second: float = Field(0.2, gt=0)


class Channels(Section):
    telegram: Telegram | None = None
    slack: Slack | None = None
    email: Email | None = None
