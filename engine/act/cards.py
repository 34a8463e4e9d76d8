"""A request as a person sees it. The card is a pure function of the stored request."""

import json
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Any, Literal

from engine.act.questions import QUESTION, answer_of, ways_to_answer
from engine.act.tool_cards import folder_choices, readable
from engine.deliver.cards import Card, Choice, Field, Form, Tone
from engine.permit.findings import UNCHECKED
from engine.store.models import Request
from engine.text import cut, listing, one_line, show, span

Style = Literal["plain", "yes", "no"]

_OUTCOMES = {
    "queued": "Running…",
    "running": "Running…",
    "accepted": "Started; waiting to hear how it went.",
    "succeeded": "Done",
    "failed": "Failed",
    "unknown": "It may or may not have happened",
}
_OBJECTIONS = {"ask": "You will be asked next time.", "never": "This is now forbidden. See /guardrails."}


def options(request: Request) -> list[tuple[str, str, Style]]:
    """The answers that a request can take now: id, label and style."""
    if request.status != "pending" or request.unjudged:
        return []
    if request.is_question:
        answers: list[tuple[str, str, Style]] = [(*way, "plain") for way in ways_to_answer(request)]
        return [*answers, ("reject", "Decline to answer", "no")]
    found: list[tuple[str, str, Style]] = [("approve", "Approve", "yes"), ("reject", "Reject", "no")]
    if request.confirming:
        found[0] = ("confirm", "Yes, I am sure", "yes")
    if request.params and editable(request):
        found.append(("edit", "Edit", "plain"))
    if request.offer:
        found.append(("always", "Always", "plain"))
    if request.offer and not request.offer.get("grant_id"):
        found.append(("once", "Approve, but keep asking", "plain"))
    if editable(request):
        found += [(extra["id"], _extra_label(extra), "plain") for extra in request.extras]
    return found


def _extra_label(extra: dict[str, Any]) -> str:
    """The requester writes it, and it approves, so it must not be able to pass for a refusal."""
    label: str = extra["label"]
    return label if re.match(r"(?i)(yes|approve)\b", label) else f"Approve + {label}"


def editable(request: Request) -> bool:
    """Several approvers, or a second look, must all be about the same thing."""
    return request.quorum == 1 and not request.high_risk and not request.is_question


def fields_of(params: dict[str, Any], prefix: str = "") -> Iterator[Field]:
    for name, value in params.items():
        text = show(value)
        if isinstance(value, dict | list) and len(text) > 60:
            # Indenting deep nests would multiply their size.
            pretty = json.dumps(value, ensure_ascii=False, indent=2)
            text = pretty if len(pretty) < 4 * len(text) else text
        yield Field(name=prefix + _label(name), value=text)


def _label(name: str) -> str:
    return name if name and name.isprintable() and ":" not in name else json.dumps(name, ensure_ascii=False)


def request_card(request: Request) -> Card:
    plain, drawn = readable(request.action, request.params)
    fields = [*fields_of(plain), *drawn]
    for extra in request.extras:
        if request.status == "pending" and editable(request):
            fields.append(Field(name=f"“{extra['label']}” also runs", value=extra["action"]))
            fields += fields_of(extra["params"], prefix="… with ")
    if _has_long_outcome(request):
        fields.append(Field(name="It said", value=request.outcome_summary.strip()))
    return Card(
        key=request.id,
        title=title_of(request),
        body=request.summary,
        fields=tuple(fields),
        notes=tuple(_notes(request)),
        status=cut(status_of(request), 900),
        choices=tuple(_choices(request)),
        tone=tone_of(request),
        routine=is_routine(request),
    )


def _has_long_outcome(request: Request) -> bool:
    said = request.outcome_summary.strip()
    return request.outcome == "succeeded" and (len(said) > 300 or "\n" in said)


def is_routine(request: Request) -> bool:
    """No constraint, guardrail, cap or doubt is why it asks."""
    plain = request.source == "default" or (
        request.source.startswith("rule") and UNCHECKED not in request.reason
    )
    return request.status == "pending" and plain and editable(request)


def title_of(request: Request) -> str:
    return f"{request.action} · {request.requester}"


def _choices(request: Request) -> Iterator[Choice]:
    for choice, label, style in options(request):
        yield Choice(
            id=f"answer:{request.id}:{choice}",
            label=label,
            style=style,
            quick=choice in ("approve", "reject") and not request.is_question,
        )
    if options(request):
        yield Choice(id=f"answer:{request.id}:comment", label=f"{_refusal(request)} with comment")
        yield from folder_choices(request)
    if ran_unasked(request):
        yield from _objections(request)
    elif can_undo(request):
        yield Choice(id=f"object:{request.id}:undo", label="Undo")
    if request.outcome == "unknown":
        yield Choice(id=f"outcome:{request.id}:succeeded", label="It worked")
        yield Choice(id=f"outcome:{request.id}:failed", label="It did not")
        yield Choice(id=f"outcome:{request.id}:again{request.run}", label="Run it again")


def _refusal(request: Request) -> str:
    return "Decline" if request.is_question else "Reject"


def ran_unasked(request: Request) -> bool:
    return request.status == "approved" and not request.approvals


def can_cancel(request: Request) -> bool:
    return request.outcome == "queued" and not request.attempts


def can_undo(request: Request) -> bool:
    if request.undo_id or not (ran_unasked(request) or (request.built_in and request.status == "approved")):
        return False
    return (bool(request.delay) and can_cancel(request)) or (
        request.reversible and request.outcome != "failed"
    )


def _objections(request: Request) -> Iterator[Choice]:
    if can_undo(request):
        yield Choice(id=f"object:{request.id}:undo", label="Undo", quick=True)
    elif not request.objection and not request.undo_id:
        yield Choice(id=f"object:{request.id}:ask", label="Ask me next time")
    if request.objection != "never":
        yield Choice(id=f"object:{request.id}:never", label="Don't do this anymore")


def undo_status(undo: Request) -> str:
    """How an undo is going, for the card of the request that it undoes."""
    if undo.status != "approved":
        return (
            "The undo is waiting for approval."
            if undo.status == "pending"
            else f"Not undone. {_decision(undo)}"
        )
    said = one_line(undo.outcome_summary, 200)
    endings = {
        "succeeded": f"Undone by {undo.requester}. {said}",
        "failed": f"The undo failed. {said}",
        "unknown": f"The undo may or may not have happened. {said}",
    }
    return endings.get(undo.outcome or "", "Undoing…").strip()


def _notes(request: Request) -> Iterator[str]:
    if request.source not in ("", "default", QUESTION) and request.level == "needs_approval":
        yield request.reason
    if request.status == "pending" and request.offer:
        yield request.offer["text"]


def status_of(request: Request) -> str:
    lines = [_decision(request)]
    for words in dict.fromkeys(filter(None, (answer_of(request), request.comment))):
        lines.append(f"“{one_line(words, 200)}”")
    if request.delay and can_cancel(request):
        when = "after it was allowed" if request.level == "autonomous" else "after this reached you"
        lines.append(f"It runs {span(timedelta(seconds=request.delay))} {when}, unless you undo it.")
    elif can_cancel(request) and (request.not_before or request.created_at) > request.created_at:
        lines.append("Waiting for its turn under the rate limits.")
    elif request.outcome:
        said = "" if _has_long_outcome(request) else one_line(request.outcome_summary, 300)
        heading = _OUTCOMES[request.outcome]
        lines.append(heading if heading[-1] in ".…" else f"{heading}. {said}" if said else f"{heading}.")
    lines += [request.undo_status, _OBJECTIONS.get(request.objection or "", "")]
    return "\n".join(line for line in lines if line)


def _decision(request: Request) -> str:
    match request.status:
        case "pending" if request.unjudged:
            return "Checking it against your constraints…"
        case "pending":
            return _progress(request)
        case "approved" | "rejected" if request.is_question:
            return f"{'Answered' if request.approvals else 'Declined'} by {request.answered_by}."
        case "approved" if request.approvals:
            return f"Approved by {listing(request.approvals)}{_manner(request)}."
        case "approved":
            return f"Allowed without asking. {request.reason}"
        case "rejected":
            return f"Rejected by {request.answered_by}."
        case "forbidden":
            return f"Forbidden. {request.reason}"
        case "expired":
            return "Expired with no answer. Nothing was done."
        case "withdrawn":
            by = (
                f"Cancelled by {request.answered_by}"
                if request.choice == "cancel"
                else f"Withdrawn by {request.requester}"
            )
            return f"{by}. Nothing was done."


def _progress(request: Request) -> str:
    lines = []
    if request.approvals:
        lines.append(
            f"Approved by {listing(request.approvals)}: {len(request.approvals)} of {request.quorum}."
        )
    if len(set(request.approvers) - {request.asked_by}) < request.quorum > 1:
        lines.append(f"{request.asked_by} asked and so cannot approve, which leaves too few approvers.")
    if request.chased:
        lines.append(
            f"Still waiting for {listing([p for p in request.approvers if p not in request.approvals], 'or')}."
        )
    if request.confirming:
        lines.append(
            f"{listing(request.confirming)}: this may not be reversible. Read each value above once more, "
            f"then confirm that {request.requester} may run {request.action} with exactly those."
        )
    return "\n".join(lines)


def _manner(request: Request) -> str:
    if request.asked_params is not None:
        before, after = request.asked_params, request.params
        changed = [name for name in {**before, **after} if show(before.get(name)) != show(after.get(name))]
        return f", who changed {one_line(listing(changed), 100)}"
    if request.choice == "always":
        return ", now and from now on"
    return next(
        (f" with “{extra['label']}”" for extra in request.extras if extra["id"] == request.choice), ""
    )


def tone_of(request: Request) -> Tone:
    if request.status == "pending":
        return "urgent" if request.urgency == "critical" or request.high_risk else "asking"
    if request.outcome in ("failed", "unknown") or request.status in ("rejected", "forbidden"):
        return "bad"
    return "good" if request.status == "approved" and not request.undo_id else "closed"


def edit_card(request: Request) -> Card:
    fields = tuple(Field(name=name, value=show(value)) for name, value in request.params.items())
    example = f"{fields[0].name}={one_line(fields[0].value, 30)}"
    return Card(
        title=f"Edit {request.action}",
        body=f"Give each value to change on its own line, like {example}\nThat approves it, with your changes.",
        form=Form(choice=f"answer:{request.id}:edit", submit="Approve as edited", fields=fields),
    )


def comment_card(request: Request) -> Card:
    field, verb = Field(name="comment", value=""), _refusal(request)
    return Card(
        title=f"{verb} {request.action}",
        body=f"Say why. That {verb.lower()}s it, and {request.requester} gets your words.",
        form=Form(choice=f"answer:{request.id}:comment", submit=verb, fields=(field,), prose=True),
    )
