"""GitHub's events, in the shape of its webhooks."""

from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

from engine.config.ready import COMMENT_MARK
from engine.config.values import Urgency
from engine.errors import Invalid
from engine.observe.events import Observed
from engine.observe.sources import payloads as p
from engine.observe.sources.hook import Hook, Received
from engine.text import count

# Leeway ends its own comments with this, which GitHub does not show.

_NOUNS = {"pull_request": "pull request", "issue": "issue", "discussion": "discussion"}
_REVIEWS = {"approved": "approved", "changes_requested": "requested changes to"}
_VERBS = {
    "review_requested": "requested a review of",
    "review_request_removed": "withdrew a review request for",
    "synchronize": "pushed to",
    "ready_for_review": "marked ready",
    "converted_to_draft": "made a draft of",
}
_NEWS = {
    "opened",
    "reopened",
    "closed",
    "created",
    "submitted",
    "assigned",
    "review_requested",
    "ready_for_review",
}
_FAILED = {"failure": "failed", "error": "failed", "startup_failure": "failed", "timed_out": "timed out"}
_RUNS = ("workflow_run", "workflow_job", "check_run", "check_suite", "deployment_status", "status")


@dataclass(frozen=True, slots=True)
class _Told:
    title: str
    # Follows the repository's name in the key.
    about: str = ""
    link: object = None
    body: str = ""
    urgency: Urgency = "low"


def read(hook: Hook) -> Received:
    if not (kind := hook.header("X-GitHub-Event")):
        raise Invalid("The header X-GitHub-Event is missing.")
    body = hook.body
    if body.startswith(b"payload="):
        body = unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))
    # The delivery's id is not signed, so a replay could bring a new one.
    marks = [p.mark(body)]
    if delivery := hook.header("X-GitHub-Delivery"):
        marks.append(p.mark("delivery", delivery))
    return Received(events(kind, p.parse_object(body), tuple(marks)))


def events(kind: str, payload: p.Payload, marks: tuple[str, ...]) -> list[Observed]:
    """One event, or none if it is Leeway's own doing."""
    if COMMENT_MARK in (p.text(payload, "comment", "body") or p.text(payload, "review", "body")):
        return []
    action = p.text(payload, "action")
    repo = p.text(payload, "repository", "full_name") or p.text(payload, "organization", "login") or "GitHub"
    told = _tell(kind, action, payload, repo, p.text(payload, "sender", "login") or "Someone")
    observed = Observed(
        p.line(p.joined(".", kind, action)),
        payload,
        marks,
        p.line(told.title),
        p.excerpt(told.body),
        p.link(told.link, p.at(payload, "repository", "html_url")),
        told.urgency,
        p.key(told.about and repo + told.about),
    )
    return [observed]


def _tell(kind: str, action: str, payload: p.Payload, repo: str, who: str) -> _Told:
    if kind in _RUNS:
        return _run(kind, action, payload, repo)
    if field := next((field for field in _NOUNS if p.part(payload, field)), None):
        return _conversation(field, action, payload, repo, who)
    if kind == "push":
        return _push(payload, repo, who)
    if kind in ("create", "delete"):
        ref = p.text(payload, "ref")
        return _Told(f"{who} {kind}d {p.text(payload, 'ref_type')} {ref} in {repo}", f"@{ref}")
    if kind == "release":
        release = p.part(payload, "release")
        tag = p.text(release, "tag_name")
        title = f"{who} {action} release {p.text(release, 'name') or tag} of {repo}"
        urgency: Urgency = "medium" if action == "published" else "low"
        return _Told(title, f"@{tag}", release.get("html_url"), p.text(release, "body"), urgency)
    if kind == "ping":
        return _Told(f"The webhook for {repo} is connected")
    what = p.joined(" ", kind, action).replace("_", " ").capitalize()
    if alert := p.part(payload, "alert"):
        detail = p.text(alert, "security_advisory", "summary") or p.text(alert, "rule", "description")
        title = p.joined(": ", f"{what} in {repo}", detail or p.text(alert, "secret_type_display_name"))
        urgency = "high" if action in ("created", "reopened", "reintroduced") else "low"
        return _Told(title, f"/{kind}/{p.text(alert, 'number')}", alert.get("html_url"), urgency=urgency)
    return _Told(f"{what} in {repo} by {who}", link=p.at(payload, kind, "html_url"))


def _conversation(field: str, action: str, payload: p.Payload, repo: str, who: str) -> _Told:
    thing, comment, review = payload[field], p.part(payload, "comment"), p.part(payload, "review")
    verb = _VERBS.get(action) or action.replace("_", " ")
    if comment:
        verb = "commented on" if action == "created" else f"{verb} a comment on"
    elif review:
        state = p.text(review, "state").lower()
        verb = _REVIEWS.get(state, "reviewed") if action == "submitted" else f"{verb} a review of"
    elif action == "closed" and thing.get("merged"):
        verb = "merged"
    elif label := p.text(payload, "label", "name"):
        verb = f"added the label {label} to" if action == "labeled" else f"took the label {label} off"
    noun = _NOUNS["pull_request" if "pull_request" in thing else field]
    number, said = f"#{p.text(thing, 'number')}", comment or review
    return _Told(
        p.joined(": ", f"{who} {verb} {noun} {repo}{number}", p.text(thing, "title")),
        number,
        said.get("html_url") or thing.get("html_url"),
        p.text(said or (thing if action == "opened" else None), "body"),
        "medium" if action in _NEWS else "low",
    )


def _push(payload: p.Payload, repo: str, who: str) -> _Told:
    ref = p.text(payload, "ref")
    name, commits = ref.split("/", 2)[-1], payload.get("commits")
    if payload.get("deleted"):
        verb = "deleted"
    elif ref.startswith("refs/tags/"):
        verb = "tagged"
    else:
        some = f" {count(len(commits), 'commit')}" if isinstance(commits, list) and commits else ""
        verb = f"{'force-' if payload.get('forced') else ''}pushed{some} to"
    message = p.text(payload, "head_commit", "message")
    return _Told(f"{who} {verb} {name} in {repo}", f"@{name}", payload.get("compare"), message)


def _run(kind: str, action: str, payload: p.Payload, repo: str) -> _Told:
    run = p.part(payload, kind) or payload
    runner = p.part(payload, "workflow") or p.part(run, "app")
    name = p.first(run, "context", "name", "environment") or p.text(runner, "name") or "A check"
    branch = p.text(run, "head_branch") or p.text(run, "check_suite", "head_branch")
    result = p.first(run, "conclusion", "state") or action
    outcome = _FAILED.get(result) or ("passed" if result == "success" else result.replace("_", " "))
    return _Told(
        p.joined(" on ", f"{name} {outcome}", branch) + f" in {repo}",
        f"@{branch or p.first(run, 'head_sha', 'sha')}/{name}",
        p.first(run, "html_url", "target_url"),
        p.first(run, "display_title", "description") or p.text(run, "output", "title"),
        "high" if result in _FAILED else "low",
    )
