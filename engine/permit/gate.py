"""The one gate that every request passes."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from engine.config.settings import Settings
from engine.permit.evidence import Record, Trust, teaches
from engine.permit.grants import CAP_GROWTH, Grants, uses_today
from engine.permit.scopes import Assessment, Scope, assess
from engine.permit.verdicts import Finding, Proposal, Verdict, decide
from engine.store.models import Grant
from engine.store.transactions import Tx


class Offer(BaseModel):
    """What Always would do, fixed when the card is made so that the tap grants exactly what was shown."""

    text: str
    scope: dict[str, Any]
    record: str = ""
    # Set when the offer is to raise this grant's daily cap.
    grant_id: str | None = None
    daily_cap: int = 0


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    grant: Grant | None = None
    offer: Offer | None = None


class Gate:
    def __init__(self, settings: Settings, record: Record, grants: Grants) -> None:
        self._settings, self._record, self._grants = settings, record, grants

    async def review(self, tx: Tx, proposal: Proposal) -> Verdict:
        """What ceilings and rules say now, with no regard to grants."""
        return decide(self._settings, proposal)

    async def judge(self, tx: Tx, proposal: Proposal) -> Ruling:
        """Decide a new request, and count it against the grant that lets it through."""
        verdict = await self.review(tx, proposal)
        if not verdict.learnable:
            return Ruling(verdict)
        trust = Trust(verdict.holder, proposal.requester, proposal.action)
        grant = await self._grants.covering(trust, verdict.approvers, proposal.params, tx.now)
        if not grant:
            return Ruling(verdict, offer=await self._offer(tx, trust, proposal.params))
        if uses_today(grant, tx.now) >= grant.daily_cap:
            reason = f"Its permission has been used {grant.daily_cap} times in a day, which is its cap."
            capped = Finding("needs_approval", grant.id, reason)
            return Ruling(decide(self._settings, proposal, earned=capped), offer=_higher_cap(grant))
        await self._grants.use(tx, grant)
        earned = Finding(grant.level, grant.id, f"{grant.granted_by} gave permission for this.")
        return Ruling(decide(self._settings, proposal, earned=earned), grant=grant)

    async def assess(self, tx: Tx, trust: Trust, params: dict[str, Any]) -> Assessment | None:
        action = self._settings.actions.get(trust.action)
        return assess(
            params,
            await self._record.answers(trust),
            declared=action.scope if action else {},
            thresholds=self._settings.permission_thresholds,
            now=tx.now,
        )

    async def _offer(self, tx: Tx, trust: Trust, params: dict[str, Any]) -> Offer | None:
        found = await self.assess(tx, trust, params) if teaches(params) else None
        if not found or not found.ready:
            return None
        text = (
            f"Always lets {trust.requester} run {trust.action} without asking, for: {found.scope.describe()}. "
            f"That {found.record()}."
        )
        return Offer(text=text, scope=found.scope.model_dump(mode="json"), record=found.record())

    async def still_holds(
        self, tx: Tx, trust: Trust, offer: Offer, params: dict[str, Any], made_at: datetime
    ) -> bool:
        """Whether the answers given since an offer was made leave it standing."""
        if offer.grant_id:
            return (await Grant.load(offer.grant_id)).ends_at > tx.now
        scope = Scope.model_validate(offer.scope)
        refused = (a for a in await self._record.answers(trust) if not a.approved and a.at > made_at)
        return bool(await self._offer(tx, trust, params)) and not any(scope.covers(a.params) for a in refused)

    async def accept(self, tx: Tx, trust: Trust, offer: Offer, *, by: str) -> Grant:
        if not offer.grant_id:
            return await self._grants.make(
                tx, trust, Scope.model_validate(offer.scope), by=by, record=offer.record
            )
        grant = await Grant.load(offer.grant_id)
        await self._grants.raise_cap(tx, grant, offer.daily_cap, by=by)
        return grant


def _higher_cap(grant: Grant) -> Offer:
    cap = grant.daily_cap * CAP_GROWTH
    text = f"Always raises the cap to {cap:,} a day, for: {Scope.model_validate(grant.scope).describe()}."
    return Offer(text=text, scope=grant.scope, grant_id=grant.id, daily_cap=cap)
