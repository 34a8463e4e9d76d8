"""Syncs that know a service's API: GitHub, Stripe and Mixpanel."""

import re
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, model_validator

from engine.config.syncs.base import Sync
from engine.config.values import Listed, Misplaced, Secret, WebAddress, Zone, keyword
from engine.text import listing


class Preset(Sync):
    # Each required key, and an example of its value.
    NEEDS: ClassVar[dict[str, str]]

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, data: Any) -> Any:
        """One message says all that there is to change."""
        given = {keyword(key): key for key, value in data.items() if value is not None}
        missing = [f"{key}: {example}" for key, example in cls.NEEDS.items() if key not in given]
        advice = f"Add {listing(missing)}." if missing else ""
        if "sheet_id" in given:
            raise Misplaced(
                f"Take sheet_id out: Leeway keeps a sync's history itself. {advice}".strip(),
                given["sheet_id"],
            )
        if advice:
            raise ValueError(advice)
        return data


def _repository(name: str) -> str:
    if not (found := re.fullmatch(r"(?:https://github\.com/)?([\w-]+/[\w.-]*\w[\w.-]*?)(?:\.git)?/?", name)):
        raise ValueError("Write a repository as owner/name.")
    return found[1].removesuffix(".git").lower()


class GitHub(Preset):
    NEEDS = {"api_key": "${GITHUB_TOKEN}", "repos": "[owner/name]"}

    api_key: Secret
    repos: Annotated[tuple[Annotated[str, AfterValidator(_repository)], ...], Listed, Field(min_length=1)]
    api_url: WebAddress = "https://api.github.com"


class Stripe(Preset):
    NEEDS = {"api_key": "${STRIPE_API_KEY}"}

    api_key: Secret
    currency: Annotated[str, Field(pattern=r"^[A-Za-z]{3}$"), AfterValidator(str.lower)] | None = None
    api_url: WebAddress = "https://api.stripe.com"


class Mixpanel(Preset):
    NEEDS = {
        "project_id": "1234567",
        "username": "${MIXPANEL_SERVICE_ACCOUNT}",
        "api_key": "${MIXPANEL_SECRET}",
        "active_event": "App Open",
        "signup_event": "Sign Up",
        "activation_event": "Project Created",
    }

    project_id: str
    username: str
    api_key: Secret
    active_event: str
    signup_event: str
    activation_event: str
    # The project's, if it is not its owner's.
    timezone: Zone | None = None
    api_url: WebAddress = "https://mixpanel.com"
