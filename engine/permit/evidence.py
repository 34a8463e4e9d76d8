"""People's answers, kept for the gate to learn from."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Generic, TypeVar

from tortoise import Model

from engine.permit.scopes import Answer
from engine.store.fields import new_id
from engine.store.models import Evidence
from engine.store.transactions import Tx

M = TypeVar("M", bound=Model)
T = TypeVar("T")

APPROVALS_CONSIDERED = 300


@dataclass(frozen=True)
class Trust:
    """Whose trust, in whom, for what. Evidence and grants never cross from one to another."""

    holder: str
    requester: str
    action: str


class Parsed(Generic[M, T]):
    """Remembers what unchanging rows parse to. Which rows count is always read from the database."""

    MOST = 20_000

    def __init__(self, model: type[M], parse: Callable[[M], T]) -> None:
        self._model, self._parse = model, parse
        self._known: dict[str, T] = {}

    async def get(self, ids: Sequence[Any]) -> list[T]:
        if len(self._known) > self.MOST:
            self._known = {id_: self._known[id_] for id_ in ids if id_ in self._known}
        known = self._known
        missing = [id_ for id_ in ids if id_ not in known]
        for start in range(0, len(missing), 1000):
            for row in await self._model.filter(id__in=missing[start : start + 1000]):
                known[row.pk] = self._parse(row)
        return [known[id_] for id_ in ids]


class Record:
    def __init__(self) -> None:
        self._answers = Parsed(Evidence, lambda row: Answer(row.params, row.approved, row.at, row.undone))

    async def add(
        self,
        tx: Tx,
        trust: Trust,
        request_id: str,
        params: dict[str, Any],
        *,
        approved: bool,
        undone: bool = False,
    ) -> None:
        await Evidence.create(
            id=new_id("evd"),
            at=tx.now,
            params=params,
            approved=approved,
            undone=undone,
            request_id=request_id,
            **asdict(trust),
        )

    async def answers(self, trust: Trust) -> list[Answer]:
        """The latest approvals and every rejection, oldest first."""
        evidence = Evidence.filter(**asdict(trust))
        latest = evidence.filter(approved=True).order_by("-id").limit(APPROVALS_CONSIDERED)
        approvals = await latest.values_list("id", flat=True)
        rejections = await evidence.filter(approved=False).values_list("id", flat=True)
        return await self._answers.get(sorted([*approvals, *rejections]))
