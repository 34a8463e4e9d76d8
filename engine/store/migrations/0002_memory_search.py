"""The full-text index of memories. Triggers keep it, so it follows whatever writes to the table."""

from typing import Any

from tortoise import migrations
from tortoise.migrations import operations as ops

BOTH = [
    "CREATE INDEX memory_newest ON memory (person, created_at, id)",
    "CREATE INDEX memory_repeats ON memory (person, kind, substr(text, 1, 60))",
    "CREATE INDEX memory_origin ON memory (origin)",
]


def _entry(row: str) -> str:
    """A row's number and words, and then its labels: words that no text can hold, by which a search filters."""
    labels = f"' _' || hex({row}.person) || '0 _' || {row}.kind || ' _' || {row}.source"
    return f"(SELECT number FROM memory_number WHERE id = {row}.id), {row}.words || {labels}"


_ADD = f"INSERT INTO memory_search (rowid, words) VALUES ({_entry('new')});"
_REMOVE = f"INSERT INTO memory_search (memory_search, rowid, words) VALUES ('delete', {_entry('old')});"

SQLITE = [
    # FTS5 knows a row by a number, and VACUUM may change the rowids of a table whose key is text.
    "CREATE TABLE memory_number (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE)",
    """CREATE VIRTUAL TABLE memory_search USING fts5(
        words, content = '', tokenize = "porter ascii tokenchars '_'")""",
    f"""CREATE TRIGGER memory_added AFTER INSERT ON memory BEGIN
        INSERT INTO memory_number (id) VALUES (new.id); {_ADD} END""",
    f"""CREATE TRIGGER memory_changed AFTER UPDATE OF words, person, kind, source ON memory BEGIN
        {_REMOVE} {_ADD} END""",
    f"""CREATE TRIGGER memory_removed AFTER DELETE ON memory BEGIN
        {_REMOVE} DELETE FROM memory_number WHERE id = old.id; END""",
]

POSTGRES = [
    """CREATE TABLE memory_search (
        id TEXT COLLATE "C" PRIMARY KEY REFERENCES memory ON DELETE CASCADE, lexemes tsvector NOT NULL)""",
    "CREATE INDEX memory_lexemes ON memory_search USING gin (lexemes)",
    """CREATE FUNCTION index_memory() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO memory_search VALUES (new.id, strip(to_tsvector('english', new.words)))
            ON CONFLICT (id) DO UPDATE SET lexemes = excluded.lexemes;
        RETURN NULL; END $$""",
    """CREATE TRIGGER memory_written AFTER INSERT OR UPDATE OF words ON memory
        FOR EACH ROW EXECUTE FUNCTION index_memory()""",
]


async def create(_: Any, editor: Any) -> None:
    for statement in BOTH + (SQLITE if editor.client.capabilities.dialect == "sqlite" else POSTGRES):
        await editor.client.execute_query(statement)


class Migration(migrations.Migration):
    dependencies = [("leeway", "0001_initial")]

    operations = [ops.RunPython(create)]
