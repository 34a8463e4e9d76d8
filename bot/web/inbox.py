"""The inbox page, and the presses and commands that are posted to it."""

from dataclasses import dataclass

from aiohttp import web

from bot.api.problems import status_of
from bot.commands.registry import Commands, Reply
from bot.refusals import note_refusal
from bot.web import listing
from bot.web.sessions import Session
from bot.web.site import Posted, Site
from channels.desktop.presses import Press, read_press
from engine.act.asks import Actor
from engine.deliver.cards import Card
from engine.deliver.failures import failed_for
from engine.errors import LeewayError
from engine.store.database import Store
from engine.store.fields import new_id
from engine.store.receipts import is_first
from engine.store.transactions import Tx


@dataclass(frozen=True)
class _Result:
    """What came of a press."""

    toast: str = ""
    card: Card | None = None
    typed: Posted | None = None
    status: int = 200


class Inbox:
    def __init__(self, site: Site, store: Store, commands: Commands) -> None:
        self._site, self._store, self._commands = site, store, commands

    def routes(self) -> list[web.RouteDef]:
        page = self._site.private(self._page)
        return [web.get("/", page), web.post("/", page)]

    async def _page(self, http: web.Request, session: Session, posted: Posted) -> web.Response:
        result = await self._press(session.person, posted) if posted else _Result()
        mine, origin = session.audiences, posted.get("origin", "")
        waiting = await listing.waiting(mine, http.query.get("after", ""))
        earlier = await listing.earlier(mine, http.query.get("before", ""))
        shown = {entry.id for entry in (*waiting.entries, *earlier.entries)}
        return self._site.render(
            "inbox.html",
            session,
            status=result.status,
            result=result,
            form_at=origin if result.card and result.card.form and origin in shown else None,
            command=posted.get("choice", "") if origin == "command" and result.status != 200 else "",
            query=http.query,
            once=new_id("form"),
            waiting=waiting,
            earlier=earlier,
            count=await listing.count_waiting(mine),
            ringing={"messages": await listing.ringing(mine), "limit": listing.MOST_RINGING},
            undelivered=await failed_for(mine).count(),
        )

    async def _press(self, person: str, posted: Posted) -> _Result:
        press = Press("")
        try:
            press = read_press(posted)
            reply = await self._store.write(self._run, person, press, posted.get("once"))
        except LeewayError as error:
            await self._store.write(note_refusal, error, person)
            return _Result(str(error), press.filled, press.values, status_of(error))
        return _Result(card=reply) if isinstance(reply, Card) else _Result(reply)

    async def _run(self, tx: Tx, person: str, press: Press, form_id: str | None) -> Reply:
        if form_id and not await is_first(tx, f"web {person} {form_id}"):
            return "That was sent already."
        return await self._commands.run(tx, Actor(person), press.choice, press.values)
