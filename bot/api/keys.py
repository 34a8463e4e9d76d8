"""API keys: who is calling, whom they may reach, and how fast."""

import time
from dataclasses import dataclass, field

from aiohttp import web

from bot.api.problems import Rejected
from engine.act.asks import Actor
from engine.config.people import DEFAULT_KEY_RATE
from engine.config.settings import Settings
from engine.errors import NotAllowed
from engine.store import tokens
from engine.store.transactions import Clock
from engine.text import listing, one_line


@dataclass
class _Allowance:
    per_second: float
    spent: float = 0
    at: float = 0

    def take(self, now: float) -> bool:
        self.spent, self.at = max(0, self.spent - (now - self.at) * self.per_second), now
        if self.spent + 1 > max(1, self.per_second):
            return False
        self.spent += 1
        return True


@dataclass(frozen=True)
class Caller:
    name: str
    # The default comes first.
    reach: tuple[str, ...]
    acts_as: str | None = None
    allowance: _Allowance = field(default_factory=lambda: _Allowance(DEFAULT_KEY_RATE))

    @property
    def actor(self) -> Actor:
        return Actor(self.acts_as, self.name)

    def as_person(self) -> Actor:
        if not self.acts_as:
            raise NotAllowed("This key can ask and tell. To answer or run commands, a key needs acts_as.")
        return self.actor

    def recipient(self, user: str | None) -> str:
        if user is not None and user not in self.reach:
            raise NotAllowed(f"This key cannot reach {one_line(user, 64)}. It reaches {listing(self.reach)}.")
        return user or self.reach[0]


def bearer(request: web.Request) -> str:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


class Keys:
    # A key revoked from the command line stops working within this many seconds.
    RECHECK = 1

    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._owner, self._clock = settings.owner, clock
        self._taken = {*settings.users, *settings.rooms, *(key.name for key in settings.api_keys)}
        self._stored: dict[str, tuple[Caller, float]] = {}
        self._declared: dict[str, Caller] = {}
        for key in settings.api_keys:
            named = (*settings.users, *settings.rooms) if "*" in key.users else key.users
            reach = sorted(named or [key.acts_as or settings.owner], key=lambda name: name != settings.owner)
            caller = Caller(key.name, tuple(reach), key.acts_as, _Allowance(key.per_second))
            self._declared[tokens.digest(key.key.get_secret_value())] = caller

    async def authenticate(self, request: web.Request) -> Caller:
        secret = bearer(request)
        caller = self._declared.get(tokens.digest(secret)) or await self._look_up(secret)
        if not caller:
            raise Rejected(
                401, "Send a valid key as Authorization: Bearer KEY.", {"WWW-Authenticate": "Bearer"}
            )
        if not caller.allowance.take(time.monotonic()):
            limit = caller.allowance.per_second
            raise Rejected(429, f"This key may make {limit:g} calls a second.", {"Retry-After": "1"})
        return caller

    async def _look_up(self, secret: str) -> Caller | None:
        digest, now = tokens.digest(secret), time.monotonic()
        caller, checked_at = self._stored.get(digest, (None, 0))
        if caller and now - checked_at < self.RECHECK:
            return caller
        name = await tokens.subject_of("key", secret, self._clock()) if secret.startswith("lw_") else None
        # A name that the config has since given to someone else would share their requests and grants.
        if not name or name in self._taken:
            self._stored.pop(digest, None)
            return None
        self._stored[digest] = (caller or Caller(name, (self._owner,)), now)
        return self._stored[digest][0]
