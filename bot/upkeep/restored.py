"""The first start from a backup. Whatever it has as still to do may have been done since it was taken."""

from dataclasses import asdict

from engine.act.requests import Requests
from engine.deliver.cards import Card
from engine.deliver.directory import Directory
from engine.deliver.messages import Messages, draft
from engine.permit.findings import Finding
from engine.permit.guardrails import Guardrails
from engine.store.backups import FROM_A_BACKUP
from engine.store.models import Fact, Request
from engine.store.transactions import Tx

_DOUBT = "Leeway was restored from a backup, and this may have been done since. Check before you run it."
# Each card then says that this paused Leeway.
_PAUSED_BY = "A restore from a backup"
_NOTICE = (
    "What happened after the backup is not known, so nothing runs unasked for now. Permissions, keys and people "
    "that were removed since are back, and guardrails set since are gone. Look over /permissions, /guardrails, "
    "/keys and /people, and what is in /pending. Then send /resume."
)
# A built-in action changes only the database, so the backup knows whether it ran.
_MAY_HAVE_RUN = "outcome IN ('queued', 'running') AND built_in IS NULL AND NOT reads"


class Restored:
    def __init__(
        self, requests: Requests, guardrails: Guardrails, directory: Directory, messages: Messages
    ) -> None:
        self._requests, self._guardrails = requests, guardrails
        self._directory, self._messages = directory, messages

    async def resume(self, tx: Tx) -> None:
        if not (mark := await Fact.find(FROM_A_BACKUP)):
            return
        await mark.delete()
        owner = self._directory.owner
        tx.journal("restored", "database")
        # This holds whatever would be set off afresh: a task's slot, a sync's news, the model's work.
        await self._guardrails.add(tx, _PAUSED_BY, "", "needs_approval", "Paused", pause=True)
        for request in await Request.where(_MAY_HAVE_RUN):
            await self._doubt(tx, request)
        for request in await Request.where("status = 'pending' AND NOT is_question"):
            await self._warn(tx, request)
        # An answer is collected once, and these may have been.
        await Request.sql(
            """UPDATE request SET "call" = NULL WHERE "call" IS NOT NULL AND status = 'approved'"""
        )
        card = Card(title="Restored from a backup", body=_NOTICE)
        await self._messages.post(tx, draft(tx, owner, card, urgency="high", timely=True))

    async def _doubt(self, tx: Tx, request: Request) -> None:
        request.outcome, request.outcome_summary = "unknown", _DOUBT
        request.in_doubt, request.outcome_due_at = True, None
        tx.journal("run.unknown", request.id)
        await self._requests.publish(tx, request)
        await self._requests.report(tx, request, request.holder, trouble=True)

    async def _warn(self, tx: Tx, request: Request) -> None:
        """It can still be answered, but no yes that was given before counts."""
        caution = asdict(Finding("needs_approval", "backup", _DOUBT))
        request.ceilings = [*request.ceilings, caution]
        request.source, request.reason, request.approvals, request.confirming = "backup", _DOUBT, [], []
        request.unjudged = request.unjudged and request.unjudged | {"consent": None}
        await self._requests.publish(tx, request)
