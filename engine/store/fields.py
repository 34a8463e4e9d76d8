"""Columns that hold the same values on SQLite and PostgreSQL."""

import json
import re
import secrets
import time
from typing import Any, TypeVar

from tortoise.fields import Field

T = TypeVar("T")

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def new_id(prefix: str) -> str:
    """Sorts by age, and is known before its row is written."""
    return f"{prefix}_{time.time_ns():016x}{secrets.token_hex(3)}"


class Text(Field[T]):
    """Text of any length. PostgreSQL refuses NUL and both refuse half a surrogate pair, in filters too."""

    field_type = str
    SQL_TYPE = "TEXT"

    class _db_postgres:
        SQL_TYPE = 'TEXT COLLATE "C"'

    def to_db_value(self, value: Any, instance: Any) -> Any:
        return _UNSTORABLE.sub("\ufffd", value) if isinstance(value, str) else value


class Json(Field[T]):
    """A list or mapping, kept as text: JSONB would reorder keys, round numbers and refuse NUL."""

    field_type = object
    SQL_TYPE = "TEXT"

    def to_db_value(self, value: Any, instance: Any) -> Any:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def to_python_value(self, value: Any) -> Any:
        return json.loads(value) if isinstance(value, str) else value
