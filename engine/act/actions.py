"""The actions that Leeway knows, and whether it can run them."""

from collections.abc import Mapping
from typing import Any

from engine.act.executors import Executors
from engine.act.executors.calls import Call
from engine.config.actions import Action


class Actions:
    def __init__(self, declared: Mapping[str, Action], executors: Executors) -> None:
        self._declared, self._executors = declared, executors
        self.runnable = {name: action for name, action in declared.items() if action.executor}

    def check(self, name: str, params: dict[str, Any]) -> None:
        """Refuse params that the executor could not use, before anyone is asked about them."""
        if (action := self.runnable.get(name)) and action.executor:
            self._executors.check(action.executor, Call("req_check", name, params, "check", "check"))
