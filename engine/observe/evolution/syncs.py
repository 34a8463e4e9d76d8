"""sync.create, sync.update, sync.pause and sync.delete."""

from datetime import timedelta
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field

from engine.act.built_ins import BuiltIn, Done
from engine.config.syncs.base import Sync
from engine.errors import Invalid
from engine.observe.addresses import check_url
from engine.observe.evolution.changes import Changes, One, check_room
from engine.observe.live import Override
from engine.store.models import Request, SyncState
from engine.store.transactions import Tx
from engine.text import listing, span

FASTEST = timedelta(minutes=1)
Short = Annotated[str, Field(max_length=200)]
_FIELDS = "Each field's name, with its JMESPath for json or its CSS selector for page"


class Create(One):
    source: Literal["json", "csv", "feed", "ics", "page"]
    url: str = Field(max_length=2000, description="Public, and needing no sign-in")
    frequency: Short = "1 hour"
    fields: dict[Short, Short] = Field({}, max_length=20, description=_FIELDS)
    numbers: list[Short] = Field([], max_length=20, description="The fields that are to be read as numbers")
    rows: Short | None = Field(None, description="For json: the JMESPath of a list to watch")
    key: Short | None = Field(None, description="For json and csv: what identifies a row")


class Update(One):
    frequency: Short | None = None
    fields: dict[Short, Short] = Field({}, max_length=20, description=f"{_FIELDS}. These replace all it has")


class SyncActions:
    def __init__(self, changes: Changes) -> None:
        self._changes, self._live, self._polls = changes, changes.live, changes.polls

    @property
    def actions(self) -> dict[str, BuiltIn[Any]]:
        action = partial(BuiltIn[Any], admins_only=True, undo=self._revert)
        return {
            "sync.create": action(
                "Start polling a public web address.", Create, self._create, preview=self._preview_new
            ),
            "sync.update": action(
                "Change how often a sync is polled, or its fields.",
                Update,
                self._update,
                preview=self._preview_change,
                caution=self._caution_change,
            ),
            "sync.pause": action(
                "Stop polling a sync until it is resumed.",
                One,
                self._pause,
                undo=self._resume,
                preview=self._preview_pause,
                caution=self._caution,
                level="notify",
            ),
            "sync.delete": action(
                "Remove a sync.", One, self._delete, preview=self._preview_delete, caution=self._caution
            ),
        }

    def _paced(self, name: str, override: Override) -> Override:
        if self._live.sync_under(name, override).frequency < FASTEST:
            raise Invalid(f"From chat, a sync can be polled every {span(FASTEST)} at most.")
        return override

    async def _new(self, tx: Tx, person: str, params: Create) -> Override:
        view = await self._live.view(tx)
        if params.name in view.polled:
            raise Invalid(f"There is a sync {params.name} already.")
        check_room(view, "sync")
        check_url(params.url, allow_private=self._changes.settings.self_evolution.allow_private_hosts)
        made = {key: value for key, value in params if value and key != "numbers"}
        made |= {"schema": dict.fromkeys(params.numbers, "number")}
        return self._paced(
            params.name, self._changes.checked("sync", params.name, Override(by=person, made=made))
        )

    async def _preview_new(self, tx: Tx, person: str, params: Create) -> str:
        polled = self._live.sync_under(params.name, await self._new(tx, person, params))
        kept = f" It keeps {listing(params.fields)}." if params.fields else ""
        return f"A new sync, {params.name}, reads {params.url} every {span(polled.frequency)}.{kept}"

    async def _create(self, tx: Tx, request: Request, params: Create) -> Done:
        new = await self._new(tx, request.addressee, params)
        data = await self._changes.apply(tx, "sync", params.name, new, request.requester)
        await SyncState.sql(
            "UPDATE sync_state SET paused_by = NULL, failures = 0 WHERE name = ?", params.name
        )
        return Done("Added.", data)

    async def _declared_sync(self, tx: Tx, name: str) -> Sync:
        if not isinstance(sync := (await self._changes.sync(tx, name)).settings, Sync):
            raise Invalid(f"{name} is a source, so it is changed in the config.")
        return sync

    async def _changed(self, tx: Tx, person: str, params: Update) -> Override:
        sync = await self._declared_sync(tx, params.name)
        if not (changes := {key: value for key, value in params if value and key != "name"}):
            raise Invalid("Give a frequency or fields.")
        if params.fields:
            if not hasattr(sync, "fields"):
                raise Invalid(f"The fields of a sync from {sync.source} cannot be chosen.")
            changes |= {"schema": {name: kind for name, kind in sync.types.items() if name in params.fields}}
            changes |= {"selector": None} if sync.source == "page" else {}
        new = await self._changes.amended(tx, "sync", params.name, person, changes)
        return self._paced(params.name, new) if params.frequency else new

    async def _preview_change(self, tx: Tx, person: str, params: Update) -> str:
        new = self._live.sync_under(params.name, await self._changed(tx, person, params))
        old, lines = await self._declared_sync(tx, params.name), []
        if params.frequency:
            lines.append(
                f"Poll {old.name} every {span(new.frequency)}. Now it is every {span(old.frequency)}."
            )
        if params.fields:
            now = listing(getattr(old, "fields", ())) or "what it finds"
            lines.append(f"Have {old.name} keep {listing(params.fields)}. Now it keeps {now}.")
        return "\n".join(lines)

    async def _caution_change(self, tx: Tx, person: str, params: Update) -> str:
        new = self._live.sync_under(params.name, await self._changed(tx, person, params))
        slower = new.frequency > (await self._changes.sync(tx, params.name)).frequency
        return await self._caution(tx, person, params) if slower or params.fields else ""

    async def _update(self, tx: Tx, request: Request, params: Update) -> Done:
        new = await self._changed(tx, request.addressee, params)
        return Done("Changed.", await self._changes.apply(tx, "sync", params.name, new, request.requester))

    async def _caution(self, tx: Tx, person: str, params: One) -> str:
        return self._changes.caution((await self._live.view(tx)).watching(params.name))

    async def _left_idle(self, tx: Tx, name: str) -> str:
        names = [trigger.name for trigger in (await self._live.view(tx)).watching(name)]
        return f" {listing(names)} will hear nothing from it." if names else ""

    async def _preview_pause(self, tx: Tx, person: str, params: One) -> str:
        await self._changes.sync(tx, params.name)
        if (await SyncState.load(params.name)).paused_by is not None:
            raise Invalid(f"{params.name} is paused already.")
        return f"Pause {params.name} until it is resumed in /syncs.{await self._left_idle(tx, params.name)}"

    async def _pause(self, tx: Tx, request: Request, params: One) -> Done:
        await self._preview_pause(tx, request.addressee, params)
        await self._polls.set_paused(tx, params.name, request.requester)
        return Done("Paused.", {"name": params.name})

    async def _resume(self, tx: Tx, request: Request, data: Any) -> Done:
        await self._polls.set_paused(tx, data["name"], None)
        return Done("It is polled again.")

    async def _preview_delete(self, tx: Tx, person: str, params: One) -> str:
        await self._declared_sync(tx, params.name)
        made = (await self._changes.sync(tx, params.name)).made
        stays = "" if made else " It stays in the config, and /syncs can bring it back."
        return f"Remove the sync {params.name}.{await self._left_idle(tx, params.name)}{stays}"

    async def _delete(self, tx: Tx, request: Request, params: One) -> Done:
        """What it has read stays, for an undo."""
        await self._declared_sync(tx, params.name)
        made = (await self._changes.sync(tx, params.name)).made
        gone = None if made else Override(by=request.addressee, deleted=True)
        return Done("Removed.", await self._changes.apply(tx, "sync", params.name, gone, request.requester))

    async def _revert(self, tx: Tx, request: Request, data: Any) -> Done:
        await self._changes.revert(tx, "sync", data, request.addressee)
        return Done("It is as it was.")
