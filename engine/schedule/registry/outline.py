"""Finds the markers, task headings and blocks among a registry's prose.

CommonMark would lose tasks here: it ends a block at a fence indented inside an instruction, and lets a
block that was left open swallow the next task.
"""

import re
from dataclasses import dataclass, field

from engine.schedule.registry.entries import Fault

START, END = "<!-- PROACTIVE_TASKS_START -->", "<!-- PROACTIVE_TASKS_END -->"

_MARKER = re.compile(r"<!--\s*PROACTIVE_TASKS_(START|END)\s*-->", re.IGNORECASE)
_HEADING = re.compile(r"#{1,6}(?:\s*\[\s*(\w+)\s*\](?!\()|\s)(.*)")
_FENCE = re.compile(r"(`{3,}+|~{3,}+)([^`]*)")
_CODE_OR_COMMENT = re.compile(r"`[^`]*`|(<!--)")
_LOOSE_KEY = re.compile(r"(id|instruction|enabled|permission_tier):", re.IGNORECASE)
_ANNOUNCES_EXAMPLE = re.compile(r"#+ examples?\W*$|(?=.*\bexamples?\b).*:\W{0,3}$", re.IGNORECASE)
_YAML = ("yaml", "yml")


@dataclass(slots=True)
class Draft:
    """A task as it is written. Its heading or its block may be missing."""

    line: int
    tag: str = ""
    name: str = ""
    example: bool = False
    block: list[str] | None = None
    block_line: int = 0
    closed: bool = False


@dataclass
class Outline:
    lines: list[str]
    drafts: list[Draft] = field(default_factory=list)
    markers: list[tuple[str, int]] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    all_closed: bool = True
    _heading: Draft | None = None
    _above: str = ""

    def __post_init__(self) -> None:
        at = 0
        while at < len(self.lines):
            text = self.lines[at].strip()
            at = self._take(at, text) if text else at + 1
            self._above = text or self._above

    @property
    def _inside(self) -> bool:
        return bool(self.markers) and self.markers[-1][0] == START

    def _take(self, at: int, text: str) -> int:
        """Takes in what starts at this index, and returns the index after it."""
        if marker := _MARKER.fullmatch(text):
            self.markers.append((START if marker[1].upper() == "START" else END, at + 1))
            self._heading = None
            return at + 1
        if fence := _FENCE.fullmatch(text):
            return self._fence(at, fence[1], fence[2].strip().lower())
        if heading := _HEADING.fullmatch(text):
            example = bool(_ANNOUNCES_EXAMPLE.match(self._above))
            self._heading = Draft(at + 1, (heading[1] or "").lower(), heading_name(heading[2]), example)
            if self._heading.tag:
                self.drafts.append(self._heading)
        elif self._inside and _LOOSE_KEY.match(text):
            self.faults.append(Fault(at + 1, None, "This key is outside a ```yaml block. Move it into one."))
        opens = (found.end() for found in _CODE_OR_COMMENT.finditer(text) if found[1])
        last = max(opens, default=0)
        return self._comment(at) if last and "-->" not in text[last - 2 :] else at + 1

    def _comment(self, at: int) -> int:
        for end in range(at + 1, len(self.lines)):
            if self._inside and self.lines[end].lstrip().startswith("<!--"):
                break
            if "-->" in self.lines[end]:
                return end + 1
        else:
            end = len(self.lines)
        self.faults.append(Fault(at + 1, None, "This comment is not closed. End it with -->."))
        return end

    def _fence(self, at: int, fence: str, language: str) -> int:
        tagged = bool(self._heading and self._heading.tag)
        is_task = language in _YAML or (not language and (tagged or self._inside))
        end, closed = self._fence_end(at, fence, is_task)
        self.all_closed &= closed
        block = self.lines[at + 1 : end]
        if is_task and (
            tagged or any(_LOOSE_KEY.match(line.strip()) for line in block) or self._named_inside
        ):
            draft = self._heading or Draft(at + 1)
            draft.block, draft.block_line, draft.closed = block, at + 1, closed
            if not tagged:
                self.drafts.append(draft)
            self._heading = None
        elif not closed:
            self.faults.append(Fault(at + 1, None, f"This block is not closed. End it with {fence}."))
        return end + closed

    @property
    def _named_inside(self) -> bool:
        return self._inside and self._heading is not None and self._above.startswith("#")

    def _fence_end(self, at: int, fence: str, is_task: bool) -> tuple[int, bool]:
        """Where the block ends, and whether a fence ends it."""
        margin, depth = _indent(self.lines[at]), 1
        for end in range(at + 1, len(self.lines)):
            text = self.lines[end].strip()
            if is_task and _indent(self.lines[end]) > margin:
                continue
            if text.startswith(fence) and (found := _FENCE.fullmatch(text)):
                if found[2] and (is_task or self._inside):
                    return end, False
                depth += 1 if found[2] else -1
                if not depth:
                    return end, True
            elif is_task and (_MARKER.fullmatch(text) or ((found := _HEADING.fullmatch(text)) and found[1])):
                return end, False
        return len(self.lines), False


def heading_name(text: str) -> str:
    """A heading's words, without a comment or closing hashes after them."""
    words = text.partition("<!--")[0].split()
    return " ".join(words[:-1] if words and not words[-1].strip("#") else words)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
