"""From tasks to a whole registry."""

import re
import sys
from collections.abc import Iterable
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from engine.schedule.registry.entries import Entry
from engine.schedule.registry.outline import END, START, heading_name

_TOP = '---\nversion: "1.0"\n---\n\n# Proactive Tasks\n\n'
_WORDS = re.compile(r"(?!(?:y|n|yes|no|on|off)$)[a-z][\w ,.-]*", re.IGNORECASE | re.ASCII)
_STRUCTURE = re.compile(r"```|<!--")


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> ScalarNode:
        """Bare only where YAML 1.1 reads it as text too, and as lines only where nothing can be lost."""
        as_lines = "\n" in text and text[0].isalnum() and not text.endswith("\n\n")
        as_lines = as_lines and text.replace("\n", "").isprintable() and not _STRUCTURE.search(text)
        style = "|" if as_lines else None if _WORDS.fullmatch(text) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Representer.add_representer(str, _Representer.text)


def write(entries: Iterable[Entry]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.default_flow_style, yaml.width = False, sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    out = StringIO()
    out.write(f"{_TOP}{START}\n\n")
    for entry in entries:
        printable = "".join(letter if letter.isprintable() else " " for letter in entry.spec.name)
        title = heading_name(heading_name(printable).replace("`", "'"))
        title = title if title == heading_name(title) else "Task"
        out.write(f"### [{(entry.spec.frequency or 'custom').upper()}] {title}\n```yaml\n")
        yaml.dump(_keys(entry, title), out)
        out.write("```\n\n")
    return f"{out.getvalue()}{END}\n"


def _keys(entry: Entry, title: str) -> dict[str, Any]:
    spec = entry.spec
    keys = dict(spec) | {
        "name": None if spec.name == title else spec.name,
        "time": None if spec.time is None else f"{spec.time:%H:%M}",
        "timezone": spec.timezone and spec.timezone.key,
        "params": spec.params or None,
        "tools": list(spec.tools) or None,
        "day": spec.day and spec.day.lower(),
        "catch_up": spec.catch_up or None,
        "conditions": [{"type": condition} for condition in spec.conditions],
        "run_count": entry.run_count,
        "outcome_history": [
            {"timestamp": outcome.at.isoformat(), "result": outcome.summary, "success": outcome.ok}
            for outcome in entry.outcomes
        ],
    }
    return {key: value for key, value in keys.items() if value is not None}
