"""Adding and removing stored people and keys. Each change needs only the database, so the command line can make it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bot.people.leaving import retire, revoke_grants
from engine.config.people import User
from engine.config.settings import Settings
from engine.config.values import Name, suggest
from engine.deliver.directory import PEOPLE
from engine.errors import Conflict, Invalid, NotFound
from engine.store import tokens
from engine.store.models import Person, Token
from engine.store.transactions import Tx
from engine.text import listing, one_line


@dataclass(frozen=True)
class Listing:
    name: str
    detail: str
    stored: bool

    @property
    def origin(self) -> str:
        return "stored" if self.stored else "config"


class Roster:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def users(self) -> dict[str, User]:
        stored = await Person.where("1 = 1 ORDER BY name")
        return self._settings.users | {
            row.name: User.model_validate(row.user) for row in stored if row.name not in self._settings.names
        }

    async def people(self) -> list[Listing]:
        found = []
        for name, user in (await self.users()).items():
            role = "owner" if name == self._settings.owner else user.role or "member"
            detail = ", ".join(str(fact) for fact in (role, user.timezone, user.email) if fact)
            found.append(Listing(name, detail, name not in self._settings.users))
        return found

    async def person(self, name: str | None) -> str:
        if name and name not in (users := await self.users()):
            raise Invalid(f"There is no user {one_line(name, 64)}. {suggest(name[:64], users)}")
        return name or self._settings.owner

    async def add_person(self, tx: Tx, name: str, given: dict[str, str], by: str = "") -> None:
        await self._check_free(name)
        if await _stored_key(name):
            raise Conflict(f"A key is named {name}.")
        user: User = _checked(User, given)
        if fault := self._settings.preferences_of(user).fault:
            raise Invalid(f"{fault} Give {name} a time zone.")
        # The name may once have been a key's, or someone's in the config.
        await retire(tx, self._settings, name, by)
        await Person(name=name, added_at=tx.now, user=given).put()
        tx.journal("person.added", name, by, role=user.role or "member")
        tx.signal(PEOPLE)

    async def remove_person(self, tx: Tx, name: str, by: str = "") -> None:
        if await self.person(name or " ") in self._settings.users:
            raise Invalid(f"{name} is in the config, so only a change there can remove them.")
        await Person.filter(name=name).delete()
        await retire(tx, self._settings, name, by)
        tx.journal("person.removed", name, by)
        tx.signal(PEOPLE)

    async def yield_to_config(self, tx: Tx) -> None:
        """At start. Someone whom the config now names is the config's, and leaves when they leave it."""
        for row in await Person.filter(name__in=list(self._settings.names)):
            await row.delete()
            if row.name not in self._settings.users:
                await retire(tx, self._settings, row.name, "")
                tx.journal("person.removed", row.name)

    async def keys(self) -> list[Listing]:
        stored = await Token.where("purpose = 'key' ORDER BY subject")
        return [
            *(
                Listing(key.name, self._powers(key.users, key.acts_as), False)
                for key in self._settings.api_keys
            ),
            *(Listing(key.subject, self._powers(key.users, key.acts_as), True) for key in stored),
        ]

    def _powers(self, users: Sequence[str], acts_as: str | None) -> str:
        reach = "everyone" if "*" in users else listing(users) or acts_as or self._settings.owner
        return f"reaches {reach}" + (f"; acts as {acts_as}" if acts_as else "")

    async def issue_key(
        self, tx: Tx, name: str, users: Sequence[str] = (), acts_as: str | None = None, by: str = ""
    ) -> str:
        """A key that replaces another keeps its requests and permissions and, unless given others, its powers."""
        await self._check_free(name)
        recipients = {*await self.users(), *self._settings.rooms}
        for unknown in set(users) - recipients - {"*"}:
            raise Invalid(
                f"There is no user or room {one_line(unknown, 64)}. {suggest(unknown[:64], recipients)}"
            )
        acts_as = await self.person(acts_as) if acts_as else None
        if old := await _stored_key(name):
            users, acts_as = (users, acts_as) if users or acts_as else (old.users, old.acts_as)
            await _end(tx, old, by)
        return await tokens.issue(tx, "key", name, by, users=list(dict.fromkeys(users)), acts_as=acts_as)

    async def add_key(self, tx: Tx, name: str, users: Sequence[str], acts_as: str | None, by: str) -> str:
        if await _stored_key(name):
            raise Conflict(f"There is a key named {name}. Revoke it first.")
        return await self.issue_key(tx, name, users, acts_as, by)

    async def revoke_key(self, tx: Tx, name: str, by: str = "") -> None:
        if not (key := await _stored_key(name)):
            if any(key.name == name for key in self._settings.api_keys):
                raise Invalid(f"{name} is in the config, so only a change there can revoke it.")
            raise NotFound(f"No key named {one_line(name, 64)} is stored.")
        await _end(tx, key, by)
        if name not in self._settings.names:
            await revoke_grants(tx, name, by)

    async def _check_free(self, name: str) -> None:
        _checked(Name, name)
        if name in self._settings.names:
            raise Conflict(f"The config already uses the name {name}.")
        if await Person.find(name):
            raise Conflict(f"There is already a person named {name}.")


async def _stored_key(name: str) -> Token | None:
    return next(iter(await Token.where("purpose = 'key' AND subject = ?", name)), None)


async def _end(tx: Tx, key: Token, by: str) -> None:
    await key.delete()
    tx.journal("key.revoked", key.subject, by)


def _checked(kind: Any, value: object) -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault.get("ctx", {}).get("error") or f"{fault['msg']}."
        raise Invalid(": ".join(map(str, (*fault["loc"][:1], cause)))) from None
