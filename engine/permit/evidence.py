"""People's answers, kept for the gate to learn from."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from engine.permit.scopes import Answer
from engine.store.fields import new_id
from engine.store.models import Evidence
from engine.store.rows import Row, marks
from engine.store.transactions import Tx

M = TypeVar("M", bound=Row)
T = TypeVar("T")

APPROVALS_CONSIDERED = 300
MOST_VALUES = 500
OF_TRUST = "holder = ? AND requester = ? AND action = ?"


def teaches(params: dict[str, Any]) -> bool:
    """No scope over more values than this could be read, and working one out would hold everyone up."""
    values: list[Any] = [params]
    for value in values:
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > MOST_VALUES:
            return False
    return True


class Trust(NamedTuple):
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

    async def get(self, ids: Sequence[str]) -> list[T]:
        if len(self._known) > self.MOST:
            self._known = {id_: self._known[id_] for id_ in ids if id_ in self._known}
        known = self._known
        missing = [id_ for id_ in ids if id_ not in known]
        for start in range(0, len(missing), 1000):
            some = missing[start : start + 1000]
            for row in await self._model.where(f"id IN ({marks(some)})", *some):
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
        if not teaches(params):
            return
        await Evidence(
            id=new_id("evd"),
            at=tx.now,
            params=params,
            approved=approved,
            undone=undone,
            request_id=request_id,
            **trust._asdict(),
        ).put()

    async def answers(self, trust: Trust) -> list[Answer]:
        """The latest approvals and every rejection, oldest first."""
        approvals = await Evidence.ids(
            f"{OF_TRUST} AND approved = ? ORDER BY id DESC LIMIT ?", *trust, True, APPROVALS_CONSIDERED
        )
        rejections = await Evidence.ids(f"{OF_TRUST} AND approved = ?", *trust, False)
        return await self._answers.get(sorted([*approvals, *rejections]))
