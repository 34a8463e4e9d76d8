"""Plain SQL for what is on every request's path. Tortoise takes ten times longer to build a query than to run it."""

import re
from collections.abc import Iterable, Mapping, Sized
from datetime import datetime
from functools import lru_cache
from itertools import count
from typing import Any, Self

from tortoise import Model

from engine.store.fields import storable, time_text


@lru_cache(1024)
def _in_dialect(statement: str, dialect: str) -> str:
    numbers = count(1)
    if dialect == "sqlite":
        return statement
    # Tortoise drops what RETURNING gives if a statement begins with its verb, so a comment goes first.
    return "/**/" + re.sub(r"\?", lambda _: f"${next(numbers)}", statement)


def _bound(values: Iterable[Any], dialect: str) -> list[Any]:
    as_text = datetime if dialect == "sqlite" else ()
    return [time_text(value) if isinstance(value, as_text) else storable(value) for value in values]


def marks(values: Sized) -> str:
    """Placeholders for `IN (...)`."""
    return ", ".join("?" * len(values)) or "NULL"


class Row(Model):
    """The SQL given to these methods is always a literal. Values go in as `?`."""

    # Tortoise's own hook looks for relations, and no table has any.
    __setattr__ = object.__setattr__  # type: ignore[assignment]
    _stored: Mapping[str, Any] = {}

    class Meta:
        abstract = True

    @classmethod
    async def sql(cls, statement: str, *values: Any) -> list[Any]:
        db = cls._meta.db
        dialect = db.capabilities.dialect
        _, rows = await db.execute_query(_in_dialect(statement, dialect), _bound(values, dialect))
        return list(rows)

    @classmethod
    async def sql_many(cls, statement: str, rows: Iterable[Iterable[Any]]) -> None:
        db = cls._meta.db
        dialect = db.capabilities.dialect
        await db.execute_many(_in_dialect(statement, dialect), [_bound(values, dialect) for values in rows])

    @classmethod
    async def where(cls, condition: str, *values: Any) -> list[Self]:
        found = []
        for columns in map(
            dict, await cls.sql(f"SELECT * FROM {cls._meta.db_table} WHERE {condition}", *values)
        ):
            found.append(row := cls._init_from_db(**columns))
            row._stored = columns
        return found

    @classmethod
    async def ids(cls, condition: str, *values: Any) -> list[str]:
        return [
            row[0] for row in await cls.sql(f"SELECT id FROM {cls._meta.db_table} WHERE {condition}", *values)
        ]

    @classmethod
    async def find(cls, key: str | None) -> Self | None:
        return next(iter(await cls.where(f"{cls._meta.db_pk_column} = ?", key)), None)

    @classmethod
    async def load(cls, key: str) -> Self:
        """For a row that must exist."""
        (row,) = await cls.where(f"{cls._meta.db_pk_column} = ?", key)
        return row

    @property
    def is_new(self) -> bool:
        return not self._saved_in_db

    async def put(self) -> Self:
        """Insert the row, or update the columns that have changed."""
        meta = self._meta
        columns = {
            name: field.to_db_value(getattr(self, name), self) for name, field in meta.fields_map.items()
        }
        if self.is_new:
            names = '", "'.join(columns)
            await self.sql(
                f'INSERT INTO {meta.db_table} ("{names}") VALUES ({marks(columns)})', *columns.values()
            )
        elif changed := {
            name: value for name, value in columns.items() if value != self._stored.get(name, ...)
        }:
            names = '" = ?, "'.join(changed)
            update = f'UPDATE {meta.db_table} SET "{names}" = ? WHERE {meta.db_pk_column} = ?'
            await self.sql(update, *changed.values(), self.pk)
        self._stored, self._saved_in_db = columns, True
        return self
