"""A mail folder: what has arrived, and which of that has been read."""

import asyncio
import time
from dataclasses import replace
from typing import Any

from engine.act.executors.mailbox import Folder, MailboxFailed, opened
from engine.config.syncs.streams import Mailbox
from engine.observe.events import Observed, PollFailed, Row, Snapshot
from engine.observe.fetch import SECONDS, Poll
from engine.observe.syncs.mails import Mail
from engine.observe.syncs.prose import fingerprint, line
from engine.text import cut

# What does not fit in one poll waits for the next.
MOST_AT_ONCE = 200
# How many announced, unread mails are watched for being read.
MOST_WATCHED = 1000
LONGEST_BODY = 500
# How many of the latest unread mails are kept as rows, and what is kept of each.
MOST_ROWS = 50
_IN_A_ROW = ("from", "from_name", "subject", "date", "message_id", "bulk")


async def read(sync: Mailbox, poll: Poll) -> Snapshot:
    def work() -> Snapshot:
        with opened(sync, readonly=True) as folder:
            return _with_unread(_snapshot(sync, poll, folder), poll, folder)

    try:
        return await asyncio.wait_for(asyncio.to_thread(work), 2 * SECONDS)
    except TimeoutError:
        raise PollFailed(f"{sync.host} did not finish within {2 * SECONDS} s.") from None
    except MailboxFailed as error:
        raise PollFailed(line(error)) from None


def _snapshot(sync: Mailbox, poll: Poll, folder: Folder) -> Snapshot:
    numbering = fingerprint(sync.host, sync.username, sync.folder, folder.validity)
    if poll.cursor.get("numbering") != numbering:
        cursor = {"numbering": numbering, "last": max(folder.search("UID *"), default=0), "watched": []}
        return Snapshot({"unread": len(folder.search("UNSEEN"))}, noun="", cursor=cursor)
    last, watched = poll.cursor["last"], set(poll.cursor["watched"])
    # `N:*` gives the newest mail even when its UID is below N.
    arrived = [uid for uid in folder.search(f"UID {last + 1}:*") if uid > last]
    unread = set(folder.search("UNSEEN"))
    events, problems, deadline = [], [], time.monotonic() + SECONDS / 2
    for uid in [*arrived, *sorted(watched - unread)][:MOST_AT_ONCE]:
        changes = ["received"] * (uid > last) + ["read"] * (uid not in unread)
        raw, last = folder.fetch(uid), max(last, uid)
        watched.discard(uid)
        try:
            news = _events(sync, uid, Mail(raw), changes) if raw else []
        except Exception as error:  # The mail parser has no error of its own.
            problems.append(f"Mail {uid} in {sync.folder} cannot be read ({type(error).__name__}).")
            news = []
        events += news
        if news and uid in unread:
            watched.add(uid)
        if time.monotonic() > deadline:
            break
    cursor = {"numbering": numbering, "last": last, "watched": sorted(watched)[-MOST_WATCHED:]}
    return Snapshot({"unread": len(unread)}, noun="", events=events, problems=problems, cursor=cursor)


def _with_unread(snapshot: Snapshot, poll: Poll, folder: Folder) -> Snapshot:
    """The cursor keeps each row, so that a mail is fetched for it only once."""
    same = poll.cursor.get("numbering") == snapshot.cursor["numbering"]
    known, deadline = poll.cursor.get("unread", {}) if same else {}, time.monotonic() + SECONDS / 2
    kept: dict[str, dict[str, Any]] = {}
    for uid in map(str, folder.search("UNSEEN")[-MOST_ROWS:][::-1]):
        if uid in known:
            kept[uid] = known[uid]
        elif time.monotonic() < deadline and (raw := folder.fetch(int(uid))):
            kept[uid] = _outline(raw)
    rows = {uid: Row(outline, outline["subject"]) for uid, outline in kept.items() if outline}
    return replace(snapshot, rows=rows, cursor=snapshot.cursor | {"unread": kept})


def _outline(raw: bytes) -> dict[str, Any]:
    """Empty for Leeway's own mail, and for one that cannot be read."""
    try:
        payload = (mail := Mail(raw)).payload()
    except Exception:  # The mail parser has no error of its own.
        return {}
    outline = {name: payload[name] for name in _IN_A_ROW} | {"text": cut(payload["text"], LONGEST_BODY)}
    return {} if mail.is_own else outline


def _events(sync: Mailbox, uid: int, mail: Mail, changes: list[str]) -> list[Observed]:
    if (
        mail.is_own
        or mail.auto_submitted == "auto-replied"
        or (mail.auto_submitted and not sync.auto_submitted)
    ):
        return []
    payload: dict[str, Any] = mail.payload() | {"uid": uid, "folder": sync.folder}
    title = (
        f"{payload['from_name'] or payload['from'] or '(no sender)'}: {payload['subject'] or '(no subject)'}"
    )
    return [
        Observed(
            f"email.{change}",
            payload,
            marks=(f"{change}:{mail.key}",),
            title=title if change == "received" else f"Read: {title}",
            body=cut(payload["text"], LONGEST_BODY) if change == "received" else "",
            urgency="low" if payload["bulk"] or change == "read" else "medium",
            key=mail.key,
        )
        for change in changes
    ]
