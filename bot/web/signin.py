"""Signing in by a link that works once, and signing out."""

from aiohttp import web

from bot.web.sessions import Session, Sessions
from bot.web.site import Posted, Site


class SignIn:
    def __init__(self, site: Site, sessions: Sessions) -> None:
        self._site, self._sessions = site, sessions

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/signin/{secret}", self._offer),
            web.post("/signin/{secret}", self._sign_in),
            web.post("/signout", self._site.private(self._sign_out)),
        ]

    async def _offer(self, http: web.Request) -> web.Response:
        """Chat apps and mail scanners fetch links, so only the button uses one up."""
        secret = http.match_info["secret"]
        if not (invited := await self._sessions.invited(secret)):
            return self._spent()
        return self._site.render("signin.html", invited=invited, csrf=self._sessions.csrf(secret))

    async def _sign_in(self, http: web.Request) -> web.Response:
        secret, response = http.match_info["secret"], self._site.home()
        if await self._site.posted(http, secret) is None:
            return self._site.refusal()
        return response if await self._sessions.begin(secret, response) else self._spent()

    async def _sign_out(self, http: web.Request, session: Session, posted: Posted) -> web.Response:
        response = self._site.home()
        await self._sessions.end(session, response)
        return response

    def _spent(self) -> web.Response:
        return self._site.render("signed_out.html", status=410, spent=True)
