"""Sends one HTTP request, and says what can be known about its effect."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any

import aiohttp

from engine.act.executors.calls import Call, Result
from engine.act.executors.http_request import Request, build, signature
from engine.act.executors.output import MOST_BYTES, Scrubber
from engine.config.executors import Http
from engine.config.templates import as_text
from engine.text import span

_MESSAGE_KEYS = ("summary", "error_description", "error", "message", "detail", "errors")


@dataclass
class _Progress:
    connected: bool = False
    status: int | None = None
    body: bytearray = field(default_factory=bytearray)


class _Dropped(Exception):
    """A lost connection, under a name that aiohttp does not answer by sending the request again."""


class HttpExecutor:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    def prepare(self, config: Http, call: Call) -> Request:
        return build(config, call)

    async def attempt(self, config: Http, prepared: Request, scrubber: Scrubber) -> Result:
        progress = _Progress()
        try:
            async with asyncio.timeout(config.timeout.total_seconds()):
                await self._exchange(config, prepared, progress)
        except TimeoutError:
            cause = f"nothing came within {span(config.timeout)}"
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, _Dropped, OSError) as error:
            cause = _cause(error)
        # Once there is a status it stands, whatever becomes of the body.
        if progress.status is not None:
            return _result(config, progress.status, bytes(progress.body), scrubber)
        host = prepared.url.host_port_subcomponent
        if progress.connected:
            return Result("unknown", scrubber.head(f"Sent to {host}, with no reply", cause), transient=True)
        return Result("failed", scrubber.head(f"Could not connect to {host}", cause), transient=True)

    async def close(self) -> None:
        if session := self._session:
            self._session = None
            await session.close()

    async def _exchange(self, http: Http, request: Request, progress: _Progress) -> None:
        self._session = self._session or _open_session()
        headers = request.headers.copy()
        if http.secret:
            secret, key = http.secret.get_secret_value(), headers["Idempotency-Key"]
            headers.update(signature(secret, key, request.body or b"", datetime.now(UTC)))
        async with self._session.request(
            http.method,
            request.url,
            headers=headers,
            data=request.body,
            allow_redirects=False,
            trace_request_ctx={"progress": progress},
        ) as response:
            progress.status = response.status
            while len(progress.body) <= MOST_BYTES and (chunk := await response.content.read(64 * 1024)):
                progress.body += chunk


def _open_session() -> aiohttp.ClientSession:
    trace = aiohttp.TraceConfig()
    trace.on_connection_create_end.append(_note_connection)
    return aiohttp.ClientSession(
        # A kept connection may be dead, and its failure looks just like a request that was lost midway.
        connector=aiohttp.TCPConnector(force_close=True, limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        middlewares=[_send_once],
        trace_configs=[trace],
    )


async def _note_connection(_session: aiohttp.ClientSession, context: SimpleNamespace, _event: object) -> None:
    context.trace_request_ctx["progress"].connected = True


async def _send_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _Dropped(_cause(error)) from error


def _cause(error: Exception) -> str:
    """Not the library's own text where that quotes the url, which may hold a credential."""
    if isinstance(error, aiohttp.ClientConnectorError):
        return (
            "the connection was refused"
            if isinstance(error.os_error, ConnectionRefusedError)
            else str(error.os_error)
        )
    if isinstance(error, aiohttp.ClientResponseError):
        return "what came back could not be read as HTTP"
    return "the connection was lost" if isinstance(error, aiohttp.ClientConnectionError) else str(error)


def _result(http: Http, status: int, body: bytes, scrubber: Scrubber) -> Result:
    data = scrubber.data(body)
    text = body.decode(errors="replace") if data is None else _message(data) or as_text(data)
    summary = scrubber.head(f"HTTP {status}", "Redirects are not followed." if 300 <= status < 400 else text)
    if 200 <= status < 300:
        return Result("accepted" if status == 202 and http.may_report else "succeeded", summary, data=data)
    # A gateway that gave up cannot tell what the service behind it did.
    return Result(
        "unknown" if status in (502, 504) else "failed", summary, status >= 500 or status == 429, data
    )


def _message(data: Any) -> str:
    """The sentence that an API wrote for people, wherever it usually puts one."""
    if isinstance(data, dict):
        return next(filter(None, (_message(data.get(key)) for key in _MESSAGE_KEYS)), "")
    if isinstance(data, list):
        return "; ".join(filter(None, map(_message, data)))
    return data if isinstance(data, str) else ""
