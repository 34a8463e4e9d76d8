"""CEL conditions: checked when the config loads, and never true by accident."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PlainValidator

from engine.config.values import suggest

# The time that CEL takes to report faults grows with the square of the length.
LONGEST = 4000
_TYPES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}
_FUNCTIONS = _TYPES | {
    *("contains", "startsWith", "endsWith", "matches", "size", "duration", "timestamp", "dyn"),
    *("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
}
_MACRO_VARIABLE = re.compile(r"\.(?:all|exists|exists_one|filter|map)\(\s*(\w+)")


class Unevaluable(Exception):
    """The condition is neither true nor false for these values. The text says why."""


# Which names are read under each name. None means all of it.
Paths = dict[str, "Paths | None"]


def _paths(source: str, variables: set[str]) -> Paths:
    paths: Paths = {}
    for name, steps, called in re.findall(r"(?<![\w.])(\w+)((?:\.\w+)*)(\s*\()?", source):
        path: list[str] = [name, *steps.split(".")[1 : -1 if called else None]]
        *parents, last = path
        branch: Paths | None = paths if name in variables else None
        for parent in parents:
            branch = None if branch is None else branch.setdefault(parent, {})
        if branch is not None:
            branch[last] = None
    return paths


def _pruned(value: Any, paths: Paths | None) -> Any:
    """Handing CEL a large payload costs a hundred times more than the condition itself."""
    if paths is None or not isinstance(value, Mapping):
        return value
    return {name: _pruned(value[name], below) for name, below in paths.items() if name in value}


class Condition:
    def __init__(self, source: Any, variables: set[str]) -> None:
        import cel  # Slow to import, and many configs have no condition.

        self.source = str(source).lower() if isinstance(source, bool) else str(source)
        if len(self.source) > LONGEST:
            raise ValueError(f"A condition may be {LONGEST:,} characters at most.")
        try:
            self._program = cel.compile(self.source)
        except ValueError as error:
            raise ValueError(f"Not a CEL condition. {error}") from None
        self._paths = _paths(self.source, variables)
        bound = variables | _TYPES | set(_MACRO_VARIABLE.findall(self.source))
        for name in self._program.variables():
            if name not in bound and name.isidentifier():
                raise ValueError(f"Unknown name {name}; text needs quotes. {suggest(name, variables)}")
        for name in self._program.functions():
            if name not in _FUNCTIONS and re.fullmatch(r"[a-zA-Z]\w*", name):
                raise ValueError(f"Unknown function {name}. {suggest(name, _FUNCTIONS)}")

    def holds(self, values: Mapping[str, Any]) -> bool:
        try:
            result = self._program.execute(_pruned(values, self._paths))
        except KeyError as error:
            raise Unevaluable(f"the param {error.args[0]} is missing") from None
        except Exception:
            raise Unevaluable(f"a param has the wrong type for {self.source}") from None
        if not isinstance(result, bool):
            raise Unevaluable(f"{self.source} is neither true nor false")
        return result


def request_condition(source: Any) -> Condition:
    return Condition(source, {"action", "params", "requester"})


RequestCondition = Annotated[Condition, PlainValidator(request_condition)]
