"""Every table. All times are UTC."""

from datetime import datetime
from typing import Any, Literal

from tortoise import fields

from engine.config.permissions import Level
from engine.config.values import Urgency
from engine.store.fields import Json, Text, Time
from engine.store.rows import Row

Status = Literal["pending", "approved", "rejected", "forbidden", "expired", "withdrawn"]
Outcome = Literal["queued", "running", "accepted", "succeeded", "failed", "unknown"]
Kind = Literal["approval", "notification", "suggestion", "insight", "digest", "weekly", "summary", "reply"]
Role = Literal["first", "fallback", "passed"]
# `digest` waits for the next one, and `taken` is in one that has not arrived yet.
State = Literal["stored", "held", "digest", "taken", "sending", "delivered", "dropped", "failed"]


class Request(Row):
    id: Text[str] = Text(primary_key=True)
    created_at: Time[datetime] = Time()
    action: Text[str] = Text()
    params: Json[dict[str, Any]] = Json()
    summary: Text[str] = Text(default="")
    urgency: Text[Urgency] = Text(default="medium")
    extras: Json[list[dict[str, Any]]] = Json(default=list)
    requester: Text[str] = Text()
    # The person behind the requester and the key they used, if any: neither may wave it through.
    asked_by: Text[str | None] = Text(null=True)
    asked_with: Text[str | None] = Text(null=True)
    addressee: Text[str] = Text()
    # Leeway is to run it. Fixed when it is asked, so that a change of config cannot have both or neither do so.
    declared = fields.BooleanField(default=False)

    level: Text[Level] = Text()
    reason: Text[str] = Text()
    source: Text[str] = Text()
    # Whose grants apply, and whose evidence an answer becomes.
    holder: Text[str] = Text()
    approvers: Json[list[str]] = Json()
    quorum = fields.IntField(default=1)
    high_risk = fields.BooleanField(default=False)
    offer: Json[dict[str, Any] | None] = Json(null=True)
    # The grants that let it through, or the one that answering it made.
    grant_ids: Json[list[str]] = Json(default=list)

    status: Text[Status] = Text()
    told: Json[list[str]] = Json(default=list)
    deliver_at: Time[datetime | None] = Time(null=True)
    expires_at: Time[datetime | None] = Time(null=True)
    # How often it has been chased: first with a reminder, then by asking one more person each time.
    chased = fields.IntField(default=0)
    chased_at: Time[datetime | None] = Time(null=True)
    confirming: Json[list[str]] = Json(default=list)
    approvals: Json[list[str]] = Json(default=list)
    settled_at: Time[datetime | None] = Time(null=True)
    answered_by: Text[str | None] = Text(null=True)
    choice: Text[str | None] = Text(null=True)
    comment: Text[str | None] = Text(null=True)
    asked_params: Json[dict[str, Any] | None] = Json(null=True)
    follow_up_id: Text[str | None] = Text(null=True)

    outcome: Text[Outcome | None] = Text(null=True)
    outcome_summary: Text[str] = Text(default="")
    # While the outcome is still open: when to start, try again, or stop waiting for a report.
    outcome_due_at: Time[datetime | None] = Time(null=True)
    result: Json[dict[str, Any] | None] = Json(null=True)
    run = fields.IntField(default=1)
    attempts = fields.IntField(default=0)
    # An attempt may have taken effect, and no reply since has said either way.
    in_doubt = fields.BooleanField(default=False)

    # For one that runs unasked: the seconds that it waits after its report arrives, and whether it has an undo.
    delay = fields.FloatField(default=0)
    reversible = fields.BooleanField(default=False)
    objection: Text[Literal["ask", "never"] | None] = Text(null=True)
    undo_id: Text[str | None] = Text(null=True)
    undo_status: Text[str] = Text(default="")
    # Set on the request that undoes another.
    undoes: Text[str | None] = Text(null=True)
    # The permission tier of the task that made it.
    tier: int | None = fields.IntField(null=True)
    # The due work, as `kind subject`, that is waiting for it to finish.
    continuation: Text[str | None] = Text(null=True)

    class Meta:
        indexes = (("status", "id"), ("holder", "settled_at"))


class Evidence(Row):
    """One answer by a person, as the gate learns from it."""

    id: Text[str] = Text(primary_key=True)
    at: Time[datetime] = Time()
    holder: Text[str] = Text()
    requester: Text[str] = Text()
    action: Text[str] = Text()
    params: Json[dict[str, Any]] = Json()
    approved = fields.BooleanField()
    undone = fields.BooleanField(default=False)
    # The person approved, and turned Always down.
    declined = fields.BooleanField(default=False)
    # A `spent` approval came before a grant was revoked. A `recalled` rejection is old, and still in the way.
    standing: Text[Literal["counts", "spent", "recalled"]] = Text(default="counts")
    request_id: Text[str] = Text()

    class Meta:
        indexes = (("holder", "requester", "action", "approved", "standing", "id"),)


class Grant(Row):
    id: Text[str] = Text(primary_key=True)
    created_at: Time[datetime] = Time()
    holder: Text[str] = Text()
    requester: Text[str] = Text()
    action: Text[str] = Text()
    scope: Json[dict[str, Any]] = Json()
    level: Text[Level] = Text()
    granted_by: Text[str] = Text()
    record: Text[str] = Text(default="")
    daily_cap = fields.IntField()
    # Uses in the 24 hours from `day_began_at`.
    uses_today = fields.IntField(default=0)
    day_began_at: Time[datetime | None] = Time(null=True)
    uses = fields.IntField(default=0)
    # Pushed back by each use, and brought forward by revoking.
    ends_at: Time[datetime] = Time()
    until: Time[datetime | None] = Time(null=True)
    revoked_at: Time[datetime | None] = Time(null=True)

    class Meta:
        table = "permission_grant"
        indexes = (("holder", "requester", "action", "ends_at", "granted_by", "id"),)


class Guardrail(Row):
    """A ceiling that a person set from chat: a guardrail, a prohibition or a pause."""

    id: Text[str] = Text(primary_key=True)
    created_at: Time[datetime] = Time()
    made_by: Text[str] = Text()
    # It holds for what this person or room decides or, if empty, for everyone.
    holder: Text[str] = Text()
    level: Text[Level] = Text()
    text: Text[str] = Text()
    pause = fields.BooleanField(default=False)
    # What it holds for: all of these that are set.
    action: Text[str | None] = Text(null=True)
    pattern: Text[str | None] = Text(null=True)
    category: Text[str | None] = Text(null=True)
    requester: Text[str | None] = Text(null=True)
    scope: Json[dict[str, Any] | None] = Json(null=True)
    condition: Text[str | None] = Text(null=True)
    ends_at: Time[datetime] = Time(db_index=True)


class Message(Row):
    id: Text[str] = Text(primary_key=True)
    created_at: Time[datetime] = Time()
    updated_at: Time[datetime] = Time()
    recipient: Text[str] = Text()
    sender: Text[str] = Text(default="")
    kind: Text[Kind] = Text()
    urgency: Text[Urgency] = Text()
    silent = fields.BooleanField(default=False)
    # The person chose its time, so it never waits.
    timely = fields.BooleanField(default=False)
    # In a storm, messages on one topic merge. One with no topic never does.
    topic: Text[str | None] = Text(null=True)
    key: Text[str | None] = Text(null=True, db_index=True)
    card: Json[dict[str, Any]] = Json()
    revision = fields.IntField(default=0)
    # It waits for an answer.
    open = fields.BooleanField(default=False)
    # A clock starts when it arrives.
    watched = fields.BooleanField(default=False)
    resolved = fields.BooleanField(default=False)
    state: Text[State] = Text()
    deliver_at: Time[datetime | None] = Time(null=True)
    delivered_at: Time[datetime | None] = Time(null=True)

    class Meta:
        indexes = (("recipient", "open", "id"), ("recipient", "state", "deliver_at"))


class Listed(Row):
    """A message's place in a digest or a summary. Rows are only ever appended, so places never shift."""

    id = fields.BigIntField(primary_key=True)
    list_id: Text[str] = Text()
    message_id: Text[str] = Text(db_index=True)

    class Meta:
        indexes = (("list_id", "id"),)


class Profile(Row):
    """What a person or room has set from chat, and where their digests stand."""

    name: Text[str] = Text(primary_key=True)
    # In the shape of the config's `communication`.
    overrides: Json[dict[str, Any]] = Json(default=dict)
    snoozed_until: Time[datetime | None] = Time(null=True)
    awake_until: Time[datetime | None] = Time(null=True)
    digest_checked_at: Time[datetime | None] = Time(null=True)
    digest_sent_at: Time[datetime | None] = Time(null=True)
    weekly_checked_at: Time[datetime | None] = Time(null=True)
    # When the last digest that arrived was made.
    caught_up_at: Time[datetime | None] = Time(null=True)


class Delivery(Row):
    """`waiting` means that the chat does not show the message as it now is: a send or an edit is owed."""

    id: Text[str] = Text(primary_key=True)
    message_id: Text[str] = Text(db_index=True)
    recipient: Text[str] = Text()
    channel: Text[str] = Text()
    chat: Text[str] = Text()
    state: Text[Literal["waiting", "sent", "merged", "cancelled", "failed"]] = Text(default="waiting")
    # `passed` means that its chat was failing, and that the next channel was given a `fallback`.
    role: Text[Role] = Text(default="first")
    topic: Text[str | None] = Text(null=True)
    priority = fields.IntField()
    # The reference and fingerprint of each part in the chat. `reference` repeats the last, for look-ups.
    shown: Json[list[list[str]]] = Json(default=list)
    reference: Text[str | None] = Text(null=True, db_index=True)
    max_parts = fields.IntField()
    failures = fields.IntField(default=0)
    failing_since: Time[datetime | None] = Time(null=True)
    error: Text[str] = Text(default="")

    class Meta:
        indexes = (("state", "channel", "chat", "priority", "id"),)


class Chat(Row):
    """What the outbox knows about one destination."""

    id: Text[str] = Text(primary_key=True)
    ready_at: Time[datetime] = Time()
    failures = fields.IntField(default=0)
    failing_since: Time[datetime | None] = Time(null=True)
    error: Text[str] = Text(default="")
    moved_to: Text[str | None] = Text(null=True)
    # The latest summary on each topic, while more may join it.
    summaries: Json[dict[str, str]] = Json(default=dict)


class Account(Row):
    """A chat account that a person paired."""

    id: Text[str] = Text(primary_key=True)
    person: Text[str] = Text(db_index=True)
    channel: Text[str] = Text()
    address: Text[str] = Text()


class Token(Row):
    """The hash of a secret that Leeway handed out."""

    hash: Text[str] = Text(primary_key=True)
    purpose: Text[Literal["key", "sign_in", "session", "pairing"]] = Text()
    subject: Text[str] = Text()
    expires_at: Time[datetime | None] = Time(null=True)


class Task(Row):
    id: Text[str] = Text(primary_key=True)
    created_at: Time[datetime] = Time()
    owner: Text[str] = Text()
    name: Text[str] = Text()
    # Where it is declared, what it is called there, and a fingerprint of what that said.
    origin: Text[Literal["chat", "config", "registry"]] = Text(default="chat")
    slug: Text[str] = Text()
    declared: Text[str] = Text(default="")

    schedule: Json[dict[str, Any]] = Json()
    zone: Text[str] = Text()
    # The readings of an ambiguous phrase, until the person picks one.
    readings: Json[list[dict[str, Any]]] = Json(default=list)
    does: Text[Literal["remind", "instruction", "action"]] = Text()
    # The reminder, the instruction, or the action's name.
    what: Text[str] = Text()
    params: Json[dict[str, Any]] = Json(default=dict)
    # What an instruction may use without asking.
    tools: Json[list[str]] = Json(default=list)
    priority = fields.IntField(default=50)
    tier = fields.IntField(default=1)
    conditions: Json[list[str]] = Json(default=list)
    catch_up = fields.BooleanField(default=False)

    state: Text[Literal["draft", "active", "paused", "done", "deleted"]] = Text()
    # Why it is paused, or whose word in chat overrides the file.
    note: Text[str] = Text(default="")
    next_at: Time[datetime | None] = Time(null=True)
    # No slot up to this time is ever run again.
    last_slot: Time[datetime | None] = Time(null=True)
    # The request, or the model's work, that is under way.
    running: Text[str | None] = Text(null=True)
    run_count = fields.IntField(default=0)
    failures = fields.IntField(default=0)
    outcomes: Json[list[dict[str, Any]]] = Json(default=list)

    class Meta:
        indexes = (
            ("owner", "state", "next_at", "id"),
            ("owner", "slug"),
            ("origin", "state"),
            ("owner", "zone"),
        )


class Receipt(Row):
    """Proof that a call or chat event was handled, so that a repeat does nothing."""

    id: Text[str] = Text(primary_key=True)
    at: Time[datetime] = Time(db_index=True)
    fingerprint: Text[str] = Text(default="")
    reply: Json[dict[str, Any] | None] = Json(null=True)


class Fact(Row):
    """A named value that belongs to the whole service."""

    name: Text[str] = Text(primary_key=True)
    value: Json[dict[str, Any]] = Json()


class Entry(Row):
    """The journal. An entry names its subject and holds none of the subject's text."""

    id = fields.BigIntField(primary_key=True)
    at: Time[datetime] = Time()
    event: Text[str] = Text()
    subject: Text[str] = Text(db_index=True)
    actor: Text[str] = Text(default="")
    detail: Json[dict[str, Any]] = Json()

    class Meta:
        table = "journal"


class Work(Row):
    """A promise to look at one subject at a time. While it is leased, `due_at` is when the lease ends."""

    id: Text[str] = Text(primary_key=True)
    kind: Text[str] = Text()
    due_at: Time[datetime] = Time(db_index=True)
    lease: Text[str | None] = Text(null=True)
    # A time asked for during the lease.
    again_at: Time[datetime | None] = Time(null=True)
