"""The registry of periodic checks."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from engine.config.tasks import Proactive
from engine.store.database import Store
from engine.store.models import Fact
from engine.store.transactions import Tx

CHECK = "check"
# Runs outside any transaction, for everyone, and never twice at once. It may run early.
Run = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class CheckStatus:
    name: str
    interval_minutes: int
    last_run: datetime | None
    enabled: bool


class Checks:
    def __init__(self, settings: Proactive, store: Store) -> None:
        self._store, self._checks = store, dict[str, tuple[Run, timedelta]]()
        self.background, self.interval = settings.background, timedelta(minutes=settings.interval_minutes)

    def register(self, name: str, run: Run, every: timedelta | None = None) -> None:
        """Without `every`, it runs each `proactive.interval_minutes`."""
        self._checks[name] = (run, every or self.interval)

    async def resume(self, tx: Tx) -> None:
        for check in await self.statuses() if self.background else ():
            tx.schedule(CHECK, check.name, (check.last_run or tx.now) + self._checks[check.name][1])

    async def hurry(self, tx: Tx) -> list[str]:
        """Have every check run now, even with `background` off."""
        for name in self._checks:
            await _note(tx, name, wanted=True)
            tx.schedule(CHECK, name)
        return list(self._checks)

    async def attend(self, name: str) -> datetime | None:
        """The due-work handler."""
        if name not in self._checks or not (self.background or (await _noted(name)).value.get("wanted")):
            return None
        run, every = self._checks[name]
        await self._store.jot(lambda tx: _note(tx, name, wanted=False, last_run=tx.now.isoformat()))
        await run()
        return self._store.clock() + every if self.background else None

    async def statuses(self) -> list[CheckStatus]:
        found = []
        for name, (_, every) in self._checks.items():
            ran = (await _noted(name)).value.get("last_run")
            minutes = every // timedelta(minutes=1)
            found.append(
                CheckStatus(name, minutes, datetime.fromisoformat(ran) if ran else None, self.background)
            )
        return found


async def _noted(name: str) -> Fact:
    return await Fact.find(f"{CHECK} {name}") or Fact(name=f"{CHECK} {name}", value={})


async def _note(tx: Tx, name: str, **changes: object) -> None:
    fact = await _noted(name)
    fact.value = fact.value | changes
    await fact.put()
