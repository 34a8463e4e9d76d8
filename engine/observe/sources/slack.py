"""Slack's Events API."""

import re
from html import unescape
from urllib.parse import urlencode

from engine.errors import Invalid
from engine.observe.events import Observed
from engine.observe.sources import payloads as p
from engine.observe.sources.hook import Hook, Received

_LEADING_MENTION = re.compile(r"^\s*<@\w+(\|[^<>]*)?>[\s:,]*")
_ESCAPED = re.compile("&(amp|lt|gt);")


def read(hook: Hook) -> Received:
    envelope = p.parse_object(hook.body)
    if envelope.get("type") == "url_verification":
        return Received([], p.text(envelope, "challenge"))
    # A notice such as `app_rate_limited` has no inner event. `token` is a credential.
    event = p.part(envelope, "event") or {name: value for name, value in envelope.items() if name != "token"}
    if not (name := p.line(p.text(event, "type"))):
        raise Invalid("This is not a Slack event: it has no `type`.")
    if _from_a_bot(envelope, event):
        return Received([])
    about = p.part(event, "item") or event
    team, channel = p.text(envelope, "team_id"), p.text(about, "channel")
    said = _ESCAPED.sub(lambda found: unescape(found[0]), p.text(event, "text"))
    said = _LEADING_MENTION.sub("", said) if name == "app_mention" else said
    title = p.line(p.joined(": ", _what(name, event), said))
    observed = Observed(
        name,
        {"team_id": team} | event,
        (p.mark(p.text(envelope, "event_id") or hook.body),),
        title,
        "" if title.endswith(said) else p.excerpt(said),
        p.link(channel and "https://slack.com/app_redirect?" + urlencode({"team": team, "channel": channel})),
        "medium" if name in ("app_mention", "message") else "low",
        # Not the thread: debouncing would then drop all but the last of its messages.
        p.key(p.joined("/", channel, p.text(about, "ts"))),
    )
    return Received([observed])


def _what(name: str, event: p.Payload) -> str:
    if name in ("reaction_added", "reaction_removed"):
        return f"Reaction :{p.text(event, 'reaction')}: {name.removeprefix('reaction_')} in Slack"
    return f"{'Mentioned' if name == 'app_mention' else name.replace('_', ' ').capitalize()} in Slack"


def _from_a_bot(envelope: p.Payload, event: p.Payload) -> bool:
    """Edits and deletions hold the message one level down, and a reaction names only its user."""
    messages = (event, p.part(event, "message"), p.part(event, "previous_message"))
    if any(message.get("bot_id") or message.get("subtype") == "bot_message" for message in messages):
        return True
    grants, user = envelope.get("authorizations"), p.text(event, "user")
    return isinstance(grants, list) and any(
        p.at(grant, "is_bot") and p.at(grant, "user_id") == user for grant in grants
    )
