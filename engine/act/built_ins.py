"""Actions on Leeway's own state. Higher packages register them, and only Leeway's own parts can ask for one."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from engine.config.permissions import Level
from engine.errors import Invalid
from engine.store.models import Request
from engine.store.transactions import Tx
from engine.text import one_line

P = TypeVar("P", bound=BaseModel)


@dataclass(frozen=True)
class Done:
    summary: str
    # JSON: what was read, or what an undo will need.
    data: Any = None


@dataclass(frozen=True)
class BuiltIn(Generic[P]):
    """It acts for the request's addressee, in the commit that records its outcome. To fail, it raises."""

    description: str
    params: type[P]
    do: Callable[[Tx, Request, P], Awaitable[Done]]
    # Given the request that it undoes, and the `data` that this left.
    undo: Callable[[Tx, Request, Any], Awaitable[Done]] | None = None
    # Says what it would do for this person, for the card. It raises if it could not be done.
    preview: Callable[[Tx, str, P], Awaitable[str]] | None = None
    # Where no rule says otherwise.
    level: Level = "needs_approval"
    # Says why this one use has to be asked whatever the rules say, or nothing.
    caution: Callable[[Tx, str, P], Awaitable[str]] | None = None
    reads: bool = False
    admins_only: bool = False
    # Whether a model is told of it.
    offered: bool = True

    def read(self, params: dict[str, Any]) -> P:
        try:
            return self.params.model_validate(params)
        except ValidationError as error:
            fault = error.errors()[0]
            raise Invalid(
                one_line(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}", 300).lstrip(": ")
            ) from None
