"""The actions that Leeway knows, and whether it can run them."""

from collections.abc import Mapping
from typing import Any

from engine.act.executors import Executors
from engine.act.executors.calls import Call
from engine.config.actions import Action
from engine.store.models import Request

UNDO = "undo "


class Actions:
    def __init__(self, declared: Mapping[str, Action], executors: Executors) -> None:
        self.declared, self._executors = declared, executors
        self.runnable = {name: action for name, action in declared.items() if action.executor}
        # Apart from the rest, so that nobody can ask for one by name.
        self._undos = {
            UNDO + name: Action.model_construct(**dict(action.undo), report_within=action.report_within)
            for name, action in declared.items()
            if action.undo
        }

    def runner(self, request: Request) -> Action | None:
        return (self._undos if request.undoes else self.runnable).get(request.action)

    def check(self, name: str, params: dict[str, Any]) -> None:
        """Refuse params that the executor could not use, before anyone is asked about them."""
        if (action := self.runnable.get(name)) and action.executor:
            self._executors.check(action.executor, Call("req_check", name, params, "check", "check"))
