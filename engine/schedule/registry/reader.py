"""From a registry's bytes to its tasks, with every fault traced to its line."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from typing import Any

from pydantic import Field, ValidationError

from engine.config.tasks import TaskSpec
from engine.config.values import Section, keyword, suggest
from engine.schedule.registry.block import Block, Broken
from engine.schedule.registry.entries import Entry, Fault, Outcome, Registry
from engine.schedule.registry.outline import END, START, Draft, Outline

LARGEST = 50 * 2**20

_FREQUENCIES = ("hourly", "daily", "weekly", "monthly")
_RECORD_KEYS = {"run_count", "outcome_history", "last_run", "next_run"}
_KEYS = {*TaskSpec.model_fields, *_RECORD_KEYS}
# Falling back to the default of these would allow more than was meant.
_GUARDS = ("enabled", "permission_tier")
_ID = re.compile(r"""id: +(["']?)([\w.-]+)\1(?: +#.*)?""", re.IGNORECASE)


class _Run(Section):
    timestamp: datetime
    result: str = ""
    success: bool = True


class _Record(Section):
    run_count: int = Field(0, ge=0, lt=2**31)
    outcome_history: tuple[_Run, ...] = ()
    # Accepted and unused: the schedule says when a task runs.
    last_run: str | None = None
    next_run: str | None = None


def read(data: bytes, zone: tzinfo) -> Registry:
    """Never raises. A timestamp with no offset is in `zone`."""
    if len(data) > LARGEST:
        return Registry((), (Fault(1, None, "The file is over 50 MiB. Make it smaller."),), whole=False)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        return Registry((), (Fault(line, None, "This is not UTF-8. Save the file as UTF-8."),), whole=False)
    outline = Outline(re.split(r"\r\n?|\n", text))
    found = _without_duplicates(list(_tasks(outline, zone)))
    faults = [*outline.faults, *_marker_faults(outline), *(one for one in found if isinstance(one, Fault))]
    return Registry(
        tuple(one for one in found if isinstance(one, Entry)),
        tuple(sorted(faults, key=lambda fault: fault.line)),
        whole=bool(outline.markers) and outline.all_closed and all(fault.id for fault in faults),
    )


def _marker_faults(outline: Outline) -> Iterator[Fault]:
    if outline.markers and [marker for marker, _ in outline.markers] != [START, END]:
        message = f"Expected {START} once above the tasks, and {END} once below them."
        yield Fault(outline.markers[-1][1], None, message)


def _tasks(outline: Outline, zone: tzinfo) -> Iterator[Entry | Fault]:
    start = min((line for marker, line in outline.markers if marker == START), default=0)
    end = max((line for marker, line in outline.markers if marker == END and line > start), default=math.inf)
    for draft in outline.drafts:
        within = start < draft.line < end
        looks_like_task = draft.tag in _FREQUENCIES or (draft.block is not None and draft.tag != "frequency")
        if not (start and within) and (draft.example or not looks_like_task):
            continue
        if within:
            yield _task(draft, zone)
        else:
            yield Fault(draft.line, _written_id(draft), f"Move this task between {START} and {END}.")


def _without_duplicates(found: list[Entry | Fault]) -> list[Entry | Fault]:
    """Either copy could be the one that was meant, so neither is taken."""
    uses = Counter(one.id if isinstance(one, Fault) else one.spec.id for one in found)
    return [
        Fault(one.line, one.spec.id, f"Another task has the id {one.spec.id}. Give each its own.")
        if isinstance(one, Entry) and uses[one.spec.id] > 1
        else one
        for one in found
    ]


def _task(draft: Draft, zone: tzinfo) -> Entry | Fault:
    if draft.block is None:
        return Fault(draft.line, None, "This task has no ```yaml block under its heading.")
    task_id = _written_id(draft)
    try:
        if not draft.closed:
            raise Broken("This block is not closed. End it with ```, indented no more than this line.")
        block = Block(draft.block)
        _check_keys(block)
        fields = _fields(draft, block)
        task_id = fields["id"] if isinstance(fields["id"], str) else None
        return _entry(fields, block, draft.line, zone)
    except Broken as error:
        return Fault(draft.block_line + error.line, task_id, str(error))


def _written_id(draft: Draft) -> str | None:
    """The id of a block that may not parse. One that is cut off may be cut within its last line."""
    lines = (draft.block or [])[: None if draft.closed else -1]
    ids = [found[2] for line in lines if (found := _ID.fullmatch(line.rstrip()))]
    return ids[0] if len(ids) == 1 else None


def _check_keys(block: Block) -> None:
    for key, line in block.lines.items():
        value = block.data[key]
        if key not in _KEYS:
            raise Broken(f"Unknown key {key}. {suggest(key, _KEYS)}", line)
        if key in _GUARDS and value is None:
            raise Broken(f"{key} is empty. Give it a value.", line)
        for guard in _GUARDS:
            if guard not in block.data and isinstance(value, str) and f"\n{guard}:" in value.lower():
                raise Broken(f"{guard} is indented, which makes it part of {key}. Unindent it.", line)


def _fields(draft: Draft, block: Block) -> dict[str, Any]:
    """The block's keys, with what its heading adds."""
    fields = dict(block.data)
    name = fields["name"] = fields.get("name") or draft.name
    if not name:
        raise Broken("This block needs a heading of its own, such as ### [DAILY] Morning briefing.")
    if draft.tag not in ("", "custom", *_FREQUENCIES):
        hint = suggest(draft.tag, _FREQUENCIES)
        raise Broken(f"Unknown frequency {draft.tag}. {hint}", draft.line - draft.block_line)
    frequency = keyword(fields.get("frequency"))
    if draft.tag in _FREQUENCIES:
        if frequency and frequency != draft.tag:
            message = f"The heading says {draft.tag} and frequency says {frequency}. Make them agree."
            raise Broken(message, block.lines["frequency"])
        if not (fields.get("when") or fields.get("cron")):
            frequency = fields["frequency"] = draft.tag
    if not fields.get("id"):
        fields["id"] = f"{frequency or 'custom'}_{name}".lower().replace(" ", "_")
    return fields


def _entry(fields: dict[str, Any], block: Block, line: int, zone: tzinfo) -> Entry:
    try:
        record = _Record.model_validate({key: fields.pop(key) for key in _RECORD_KEYS & fields.keys()})
        return Entry(
            TaskSpec.model_validate(fields),
            line,
            record.run_count,
            tuple(_outcome(run, zone) for run in record.outcome_history),
        )
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault.get("ctx", {}).get("error")
        place = (*fault["loc"], *getattr(cause, "path", ()))
        message = str(cause or f"{fault['msg']}.")
        if not place:
            raise Broken(message) from None
        raise Broken(f"{'.'.join(map(str, place))}: {message}", block.lines.get(place[0], 0)) from None
    except OverflowError:
        raise Broken("A timestamp is out of range.", block.lines["outcome_history"]) from None


def _outcome(run: _Run, zone: tzinfo) -> Outcome:
    at = run.timestamp.replace(tzinfo=run.timestamp.tzinfo or zone)
    return Outcome(at.astimezone(UTC), run.success, run.result)
