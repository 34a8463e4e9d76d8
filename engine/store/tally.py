"""Journal entries, once they are committed, as lines in the log and as counts."""

import logging
from collections import Counter
from collections.abc import Iterable
from typing import Any

log = logging.getLogger("journal")

FAILURES = ("delivery.failed", "run.failed", "run.unknown", "task.failed", "plan.failed")
_LEVELS = dict.fromkeys((*FAILURES, "guardrail.violated", "restored"), logging.WARNING) | dict.fromkeys(
    (
        *("request.rejected", "request.forbidden", "request.expired", "request.undone", "run.repeated"),
        *("grant.made", "grant.revoked", "grant.restored", "grant.level_set", "grant.cap_raised"),
        *("guardrail.added", "guardrail.lifted", "paused", "resumed", "sync.paused", "task.paused"),
        *("person.added", "person.removed", "account.paired", "key.issued", "key.revoked"),
    ),
    logging.INFO,
)


class Tally(Counter[str]):
    """How often each event has been journalled by this process."""

    def note(self, entries: Iterable[tuple[Any, ...]]) -> None:
        """What comes with every call is logged only at debug level. An entry's detail never is."""
        everything = log.isEnabledFor(logging.DEBUG)
        for _, event, subject, actor, _ in entries:
            self[event] += 1
            level = logging.INFO if actor and event == "request.approved" else _LEVELS.get(event)
            if level or everything:
                by = f" by {actor}" if actor else ""
                log.log(level or logging.DEBUG, "%s %s%s", event, subject, by, extra={"event": event})
