"""Earned permissions: making them, finding the one that covers a request, and counting its uses."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from engine.permit.evidence import OF_TRUST, Parsed, Trust
from engine.permit.scopes import Scope, first_covering
from engine.store.fields import new_id
from engine.store.models import Grant
from engine.store.rows import marks
from engine.store.transactions import Tx

FIRST_CAP = 50
CAP_GROWTH = 10
LAPSE = timedelta(days=90)
DAY = timedelta(days=1)


def uses_today(grant: Grant, now: datetime) -> int:
    return grant.uses_today if grant.day_began_at and now < grant.day_began_at + DAY else 0


class Grants:
    def __init__(self) -> None:
        self._scopes = Parsed(Grant, lambda grant: Scope.model_validate(grant.scope))

    async def covering(
        self, trust: Trust, approvers: Sequence[str], params: dict[str, Any], now: datetime
    ) -> Grant | None:
        """The newest live grant that covers these params, so that one cap governs where grants overlap.

        A grant counts only while whoever gave it could approve the request themselves.
        """
        live = f"{OF_TRUST} AND ends_at > ? AND granted_by IN ({marks(approvers)})"
        ids = sorted(await Grant.ids(live, *trust, now, *approvers), reverse=True)
        index = first_covering(await self._scopes.get(ids), params)
        return None if index is None else await Grant.load(ids[index])

    async def make(self, tx: Tx, trust: Trust, scope: Scope, *, by: str, record: str) -> Grant:
        grant = await Grant.create(
            id=new_id("grt"),
            created_at=tx.now,
            scope=scope.model_dump(mode="json"),
            level="notify",
            granted_by=by,
            record=record,
            daily_cap=FIRST_CAP,
            ends_at=tx.now + LAPSE,
            **trust._asdict(),
        )
        tx.journal("grant.made", grant.id, by, **trust._asdict())
        return grant

    async def use(self, tx: Tx, grant: Grant) -> None:
        if not (used := uses_today(grant, tx.now)):
            grant.day_began_at = tx.now
        grant.uses_today, grant.uses = used + 1, grant.uses + 1
        grant.ends_at = min(tx.now + LAPSE, grant.until or tx.now + LAPSE)
        await grant.put()

    async def raise_cap(self, tx: Tx, grant: Grant, cap: int, *, by: str) -> None:
        grant.daily_cap = max(cap, grant.daily_cap)
        await grant.put()
        tx.journal("grant.cap_raised", grant.id, by, daily_cap=grant.daily_cap)
