"""Asking for each service's credentials, and trying them at once."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import typer
from pydantic import Field

from bot.cli.doctor.probes import probes
from bot.cli.init.draft import Draft
from bot.cli.init.prompts import as_a, ask, complain
from engine.config.model import Endpoint
from engine.config.people import EmailAddress
from engine.config.values import WebAddress
from engine.errors import LeewayError

Section = dict[str, Any]


class _Skipped(Exception):
    """An answer that the service cannot do without was left out."""


@dataclass(frozen=True)
class _Attempt:
    draft: Draft
    # The environment, over the secrets file.
    known: Mapping[str, str]

    def need(self, question: str, default: str = "", read: Callable[[str], Any] = str) -> Any:
        if (answer := ask(f"  {question}", default, read)) is None:
            raise _Skipped
        return answer

    def secret(self, question: str, variable: str) -> str:
        """Gives what stands for it in the config."""
        if not (self.known.get(variable) and typer.confirm(f"  Use the {variable} that is set?", True)):
            if not (value := ask(f"  {question} (hidden)", hidden=True)):
                raise _Skipped
            self.draft.secrets[variable] = value
        return f"${{{variable}}}"


def _telegram(attempt: _Attempt) -> Section:
    typer.echo("  Send /newbot to @BotFather in Telegram, and it gives you a token.")
    return {"token": attempt.secret("Token", "TELEGRAM_TOKEN")}


def _slack(attempt: _Attempt) -> Section:
    typer.echo("  Make an app at api.slack.com/apps from examples/slack-manifest.yaml, and install it.")
    return {
        "bot_token": attempt.secret("Bot token, xoxb-", "SLACK_BOT_TOKEN"),
        "app_token": attempt.secret("App-level token with connections:write, xapp-", "SLACK_APP_TOKEN"),
    }


def _email(attempt: _Attempt) -> Section:
    section = {
        "host": attempt.need("SMTP host"),
        "port": attempt.need("Port", "587", as_a(Annotated[int, Field(ge=1, le=65535)])),
        "sender": attempt.need("Address to send from", read=as_a(EmailAddress)),
    }
    if username := ask("  Username, if it needs one"):
        section |= {"username": username, "password": attempt.secret("Password", "SMTP_PASSWORD")}
    return section


def _model(attempt: _Attempt) -> Section:
    providers = as_a(Endpoint.model_fields["provider"].rebuild_annotation())
    provider = attempt.need("Provider: anthropic, openai or local", read=providers)
    section = {"provider": provider, "name": attempt.need("The model's name")}
    if provider == "local":
        return section | {"base_url": attempt.need("Its address, ending in /v1", read=as_a(WebAddress))}
    return section | {"api_key": attempt.secret("API key", f"{provider.upper()}_API_KEY")}


_SERVICES = (
    ("Telegram", ("channels", "telegram"), _telegram),
    ("Slack", ("channels", "slack"), _slack),
    ("email", ("channels", "email"), _email),
    ("a model, to talk to and to judge events", ("model",), _model),
)


def ask_services(draft: Draft, known: Mapping[str, str]) -> None:
    for title, place, questions in _SERVICES:
        wanted = typer.confirm(f"Set up {title}?")
        while wanted:
            trial = Draft()
            try:
                trial.put(place, section := questions(_Attempt(trial, known)))
            except _Skipped:
                break
            works = _works(trial, place, known)
            wanted = not works and typer.confirm("  Try again?", True)
            if works or (not wanted and typer.confirm("  Keep it all the same?")):
                draft.put(place, section)
                draft.secrets |= trial.secrets
                break


def _works(trial: Draft, place: tuple[str, ...], known: Mapping[str, str]) -> bool:
    """Tried alone, but under its own overrides, so at the address that the server would use."""
    own, written = f"LEEWAY_{'__'.join(place).upper()}__", str(trial.sections)
    try:
        settings = trial.settings(
            {k: v for k, v in known.items() if k.startswith(own) or f"{{{k}}}" in written}
        )
    except LeewayError as error:
        complain(str(error))
        return False
    finding = asyncio.run(next(probes(settings)).run()).without(settings.secrets)
    typer.secho(f"  {finding.detail}", fg="green" if finding.state == "ok" else "red")
    return finding.state == "ok"
