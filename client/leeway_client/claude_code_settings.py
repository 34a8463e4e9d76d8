"""The hook's entry in Claude Code's settings, and its key, which is kept apart from them."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from leeway_client.errors import LeewayError
from leeway_client.plans import DEFAULT_URL

EVENTS = ("PermissionRequest", "PreToolUse")
PLACES = ("user", "project", "local")
# Claude Code takes a hook that it has to stop as no decision, so its limit is set beyond ours.
MARGIN = 30
_OURS = " hook claude-code"


def with_hook(settings: Any, event: str, wait: int, *, shared: bool) -> dict[str, Any]:
    """The settings with one hook of ours, and all else as it was."""
    program = Path(sys.argv[0])
    found = shlex.quote(str(program.absolute())) if program.name == "leeway" and not shared else "leeway"
    handler = {
        "type": "command",
        "command": f"{found}{_OURS} --wait {wait}",
        "timeout": wait + MARGIN,
        "statusMessage": "Asking Leeway",
    }
    hooks = dict(settings.get("hooks", {}))
    for name in EVENTS:
        groups = [kept for group in hooks.get(name, []) for kept in _without_ours(group)]
        groups += [{"matcher": "*", "hooks": [handler]}] if name == event else []
        if groups:
            hooks[name] = groups
        else:
            hooks.pop(name, None)
    return {**settings, "hooks": hooks}


def _without_ours(group: dict[str, Any]) -> list[dict[str, Any]]:
    handlers = group.get("hooks", [])
    others = [handler for handler in handlers if _OURS not in handler.get("command", "")]
    return [group] if others == handlers else [{**group, "hooks": others}] if others else []


def install(place: str, event: str, wait: int) -> Path:
    folder = Path(".claude").absolute()
    if place == "user":
        folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    file = folder / ("settings.local.json" if place == "local" else "settings.json")
    try:
        text = file.read_text(encoding="utf-8-sig") if file.exists() else ""
        merged = with_hook(json.loads(text.strip() or "{}"), event, wait, shared=place == "project")
    except ValueError as error:
        raise LeewayError(f"{file} is not JSON, so it was left alone: {error}") from None
    except (AttributeError, TypeError):
        raise LeewayError(f"{file} does not hold hooks as Claude Code does, so it was left alone.") from None
    _replace(file, merged, file.stat().st_mode if file.exists() else 0o644)
    return file


def _access_file() -> Path:
    return Path.home() / ".config/leeway/claude-code.json"


def save_access() -> Path | None:
    """Keep the environment's key and address, so that the agent's own environment need not hold them."""
    if not (key := os.environ.get("LEEWAY_API_KEY")):
        return None
    _replace(_access_file(), {"url": os.environ.get("LEEWAY_URL") or DEFAULT_URL, "key": key}, 0o600)
    return _access_file()


def saved_access() -> dict[str, Any]:
    """A client's `url` and `key`, unless the environment has a key."""
    if os.environ.get("LEEWAY_API_KEY") or not _access_file().exists():
        return {}
    return dict(json.loads(_access_file().read_text(encoding="utf-8")))


def _replace(file: Path, content: dict[str, Any], mode: int) -> None:
    """Whole or not at all, and through a link if it is one."""
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f"{file.name}.{os.getpid()}")
    draft.touch(0o600, exist_ok=False)
    draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    draft.chmod(mode)
    draft.replace(file)
