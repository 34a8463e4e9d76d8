"""The actions that Leeway knows, and whether it can run them."""

from collections.abc import Callable, Mapping
from typing import Any

from engine.act.built_ins import BuiltIn
from engine.act.executors import Executors
from engine.act.executors.calls import Call
from engine.config.actions import Action
from engine.store.models import Request

UNDO = "undo "


class Actions:
    def __init__(self, declared: Mapping[str, Action], executors: Executors) -> None:
        self.declared, self._executors = declared, executors
        self.runnable = {name: action for name, action in declared.items() if action.executor}
        self.built_in: dict[str, BuiltIn[Any]] = {}
        # Finds an action that only a model is given, such as an MCP server's tool.
        self.find_tool: Callable[[str], Action | None] = lambda name: None
        # Apart from the rest, so that nobody can ask for one by name.
        self._undos = {
            UNDO + name: Action.model_construct(**dict(action.undo), report_within=action.report_within)
            for name, action in declared.items()
            if action.undo
        }

    def runner(self, request: Request) -> Action | None:
        if request.built_in:
            return None
        if request.undoes:
            return self._undos.get(request.action)
        return self.runnable.get(request.action) or (
            self.find_tool(request.action) if request.by_model else None
        )

    def built_in_of(self, request: Request) -> BuiltIn[Any] | None:
        return self.built_in.get(request.action.removeprefix(UNDO)) if request.built_in else None

    def check(self, name: str, params: dict[str, Any]) -> None:
        """Refuse params that the executor could not use, before anyone is asked about them."""
        if (action := self.runnable.get(name)) and action.executor:
            self._executors.check(action.executor, Call("req_check", name, params, "check", "check"))

    def check_request(self, request: Request, params: dict[str, Any]) -> None:
        if built_in := self.built_in_of(request):
            built_in.read(params)
        else:
            self.check(request.action, params)
        for extra in request.extras:
            self.check(extra["action"], extra["params"])
