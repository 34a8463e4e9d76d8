"""The whole config, and the checks that span its sections."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, PrivateAttr, field_validator, model_validator

from engine.config.actions import Action
from engine.config.channels import Channels
from engine.config.communication import CHAT_CHANNELS, Communication
from engine.config.fleet import Fleet
from engine.config.learning import LearningSettings
from engine.config.mcp import McpServer, ServerName
from engine.config.model import ModelSettings
from engine.config.people import ApiKey, Reachable, Room, User
from engine.config.permissions import Approval, Goal, Permissions, Thresholds
from engine.config.preferences import Preferences
from engine.config.retention import Retention
from engine.config.risk import CATEGORIES
from engine.config.sources import Source
from engine.config.syncs import AnySync
from engine.config.tasks import Proactive, TaskSpec
from engine.config.triggers import EventBatching, RateLimits, SelfEvolution, Triggers
from engine.config.values import Misplaced, Name, Section, WebAddress, suggest
from engine.errors import StartupError
from engine.text import Secrets

DEFAULT_OWNER = "owner"

Path = tuple[str | int, ...]

_LEARNED = "Leeway learns this from your answers. To allow something outright, use permissions.rules."
_NEEDS_A_CONDITION = (
    "A constraint in words alone cannot be enforced without a model. Add a condition, like this: "
    "{text: No big refunds, when: 'action == \"refund\" && params.amount > 1000', level: forbidden}"
)
_KEPT_ELSEWHERE = {
    "memory": "Put preferences under user_communication and permissions under permissions.rules.",
    "approval_event": _LEARNED,
    "learned_permission": _LEARNED,
    "self_evolution_actions": "These actions are built in. To change what one may do, use permissions.rules.",
}


class Server(Section):
    host: str = "127.0.0.1"
    port: int = Field(8080, ge=0, le=65535)
    public_url: WebAddress | None = None
    log_level: str = Field("info", pattern="(?i)^(debug|info|warning|error)$")
    log_format: Literal["text", "json"] = "text"


class Settings(Section):
    server: Server = Field(default_factory=Server)
    database: str = "sqlite://leeway.db"
    channels: Channels = Field(default_factory=Channels)
    users: dict[Name, User] = Field(default_factory=lambda: {DEFAULT_OWNER: User()}, min_length=1)
    rooms: dict[Name, Room] = {}
    user_communication: Communication = Field(default_factory=Communication)
    api_keys: tuple[ApiKey, ...] = ()
    goal: Goal = Field(default_factory=Goal)
    model: ModelSettings | None = None
    permissions: Permissions = Field(default_factory=Permissions)
    permission_thresholds: Thresholds = Field(default_factory=Thresholds)
    actions: dict[str, Action] = {}
    mcp_servers: dict[ServerName, McpServer] = {}
    sources: dict[Name, Source] = {}
    data_syncs: tuple[AnySync, ...] = ()
    triggers: Triggers = Field(default_factory=Triggers)
    batching: EventBatching = Field(default_factory=EventBatching)
    rate_limits: RateLimits = Field(default_factory=RateLimits)
    retention: Retention = Field(default_factory=Retention)
    self_evolution: SelfEvolution = Field(default_factory=SelfEvolution)
    schedules: tuple[TaskSpec, ...] = ()
    proactive: Proactive = Field(default_factory=Proactive)
    learning: LearningSettings = Field(default_factory=LearningSettings)
    fleet: Fleet = Field(default_factory=Fleet)

    _secrets: Secrets = PrivateAttr(default_factory=Secrets)
    _origin: str = ""
    _secrets_file: str = ""
    _where: Callable[[Path], str] = PrivateAttr(default=str)

    def fault(self, message: str, *path: str | int) -> StartupError:
        """For a package that checks its own section: the error, with the file and line."""
        return StartupError(f"{self._where(path)}: {message}")

    @property
    def origin(self) -> str:
        """Where the config was read from."""
        return self._origin

    @cached_property
    def own_files(self) -> frozenset[str]:
        """The files that hold Leeway's rules, keys and permissions."""
        database = self.database.removeprefix("sqlite://")
        files = [f"{database}{end}" for end in ("", "-wal")] if database != self.database else []
        files += [self.origin] if os.path.isfile(self.origin) else []  # noqa: PTH113
        files += [self._secrets_file] if self._secrets_file else []
        files += [str(self.proactive.registry)] if self.proactive.registry else []
        return frozenset(form(file) for file in files for form in (os.path.abspath, os.path.realpath))

    @property
    def owner(self) -> str:
        return next(iter(self.users))

    @property
    def secrets(self) -> Secrets:
        return self._secrets

    @cached_property
    def names(self) -> frozenset[str]:
        """Of users, rooms and keys."""
        return frozenset((*self.users, *self.rooms, *(key.name for key in self.api_keys)))

    def preferences_of(self, who: Reachable) -> Preferences:
        general = Preferences().under(self.proactive.layer).under(self.user_communication)
        return replace(general, zone=who.timezone or general.zone).under(who.communication)

    @cached_property
    def preferences(self) -> dict[str, Preferences]:
        """What the file says for each user and room. A room with no time zone has its first member's."""
        found = {name: self.preferences_of(who) for name, who in (*self.users.items(), *self.rooms.items())}
        for name, room in self.rooms.items():
            found[name] = replace(found[name], zone=found[name].zone or found[room.members[0]].zone)
        return found

    @model_validator(mode="wrap")
    @classmethod
    def _not_settings(cls, data: Any, handler: Any) -> Any:
        for key in _KEPT_ELSEWHERE.keys() & (data if isinstance(data, dict) else ()):
            raise Misplaced(f"This is not a setting. {_KEPT_ELSEWHERE[key]}", key)
        return handler(data)

    @field_validator("database")
    @classmethod
    def _database(cls, url: str) -> str:
        scheme, _, rest = url.partition("://")
        if scheme not in ("sqlite", "postgres", "postgresql") or not rest or rest.startswith(":memory:"):
            raise ValueError(
                "Use sqlite://leeway.db, sqlite:///full/path.db or postgres://user:pw@host/name."
            )
        try:
            urlsplit(url)
        except ValueError:
            raise ValueError("Percent-encode the password's special characters, such as %5B for [.") from None
        return url

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for path, name in self._people_named():
            if name not in self.users:
                raise Misplaced(f"There is no user {name}. {suggest(name, self.users)}", *path)
        recipients = {*self.users, *self.rooms}
        for index, key in enumerate(self.api_keys):
            for name in set(key.users) - recipients - {"*"}:
                hint = suggest(name, recipients)
                raise Misplaced(f"There is no user or room {name}. {hint}", "api_keys", index, "users")
        return self

    def _people_named(self) -> Iterator[tuple[Path, str]]:
        for name, room in self.rooms.items():
            yield from ((("rooms", name, "members"), member) for member in room.members)
        approvals: list[tuple[Path, Approval]] = [
            *((("actions", name), action) for name, action in self.actions.items()),
            *((("permissions", "rules", index), rule) for index, rule in enumerate(self.permissions.rules)),
        ]
        for path, approval in approvals:
            yield from (((*path, "approvers"), person) for person in approval.approvers)
        for path, chasing in (*approvals, *self._layers()):
            yield from (((*path, "escalate_to"), person) for person in chasing.escalate_to or ())
        for index, key in enumerate(self.api_keys):
            if key.acts_as:
                yield ("api_keys", index, "acts_as"), key.acts_as

    def _layers(self) -> Iterator[tuple[Path, Communication]]:
        yield ("user_communication",), self.user_communication
        yield from ((("users", name, "communication"), who.communication) for name, who in self.users.items())
        yield from ((("rooms", name, "communication"), who.communication) for name, who in self.rooms.items())

    @model_validator(mode="after")
    def _preferences_hold(self) -> Self:
        for name, preferences in self.preferences.items():
            if preferences.fault:
                own = (self.users.get(name) or self.rooms[name]).communication.quiet_hours
                layer = ("users" if name in self.users else "rooms", name, "communication")
                path = layer if own else ("user_communication",)
                raise Misplaced(f"For {name}: {preferences.fault}", *path, "quiet_hours")
        return self

    @model_validator(mode="after")
    def _nothing_shared(self) -> Self:
        keys = list(enumerate(self.api_keys))
        _distinct(
            "Users, rooms and keys each need a name of their own.",
            [(("users", name), name) for name in self.users]
            + [(("rooms", name), name) for name in self.rooms]
            + [(("api_keys", index, "name"), key.name) for index, key in keys],
        )
        _distinct(
            "Two keys have the same secret.",
            [(("api_keys", index, "key"), key.key.get_secret_value()) for index, key in keys],
        )
        for channel in CHAT_CHANNELS:
            _distinct(
                "Another user has this account, so their answers could not be told apart.",
                [(("users", name, channel), getattr(user, channel)) for name, user in self.users.items()],
            )
        return self

    @model_validator(mode="after")
    def _actions_can_run(self) -> Self:
        ours = {
            f"{host}:{self.server.port}" for host in ("localhost", "127.0.0.1", "[::1]", self.server.host)
        }
        own_api = (f"{self.server.public_url}/v1/", *(f"http://{address}/v1/" for address in ours))
        for name, server in self.mcp_servers.items():
            if str(server.url).startswith((*own_api, *(api.removesuffix("v1/") + "mcp" for api in own_api))):
                raise Misplaced("This is Leeway itself, which could then permit itself.", "mcp_servers", name)
        for name, action in self.actions.items():
            for path, way in ((("actions", name), action), (("actions", name, "undo"), action.undo)):
                if way and way.email and not self.channels.email:
                    raise Misplaced("Sending mail needs a server. Add channels.email.", *path, "email")
                if way and way.mcp and way.mcp.server not in self.mcp_servers:
                    hint = suggest(way.mcp.server, self.mcp_servers)
                    raise Misplaced(
                        f"There is no MCP server {way.mcp.server}. {hint}", *path, "mcp", "server"
                    )
                if way and way.http and way.http.url.source.lower().startswith(own_api):
                    raise Misplaced(
                        "An action cannot call Leeway's own API: it could permit itself.", *path, "http"
                    )
        return self

    @cached_property
    def categories(self) -> set[str]:
        return {*CATEGORIES, *(name for action in self.actions.values() for name in action.category or ())}

    @model_validator(mode="after")
    def _categories_exist(self) -> Self:
        lists = [(("users", name), user.approval_required_for) for name, user in self.users.items()]
        for path, names in [(("permissions",), self.permissions.approval_required_for), *lists]:
            for name in set(names) - self.categories:
                hint = suggest(name, self.categories)
                raise Misplaced(f"No action has the category {name}. {hint}", *path, "approval_required_for")
        return self

    @model_validator(mode="after")
    def _constraints_are_enforced(self) -> Self:
        for index, constraint in enumerate(self.goal.constraints):
            if not (constraint.when or self.model):
                raise Misplaced(_NEEDS_A_CONDITION, "goal", "constraints", index)
        return self

    @model_validator(mode="after")
    def _webhook_is_reachable(self) -> Self:
        telegram = self.channels.telegram
        if telegram and telegram.mode == "webhook" and not self.server.public_url:
            raise Misplaced("Webhook mode needs server.public_url.", "channels", "telegram", "mode")
        return self


def _distinct(message: str, values: Iterable[tuple[Path, str | None]]) -> None:
    seen = set()
    for path, value in values:
        if value is not None and value in seen:
            raise Misplaced(message, *path)
        seen.add(value)
