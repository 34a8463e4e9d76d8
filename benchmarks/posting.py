"""A caller and a receiver that cost next to nothing, since they share two cores with what they measure."""

import asyncio
import itertools
import json
import re
import time
from contextlib import closing, suppress
from urllib.parse import urlsplit


def wire(url, path, headers, body, method="POST"):
    headers = {**headers, "Host": urlsplit(url).netloc, "Content-Length": len(body)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode() + body


async def exchange(reader, writer, request):
    writer.write(request)
    head = await reader.readuntil(b"\r\n\r\n")
    return head, await reader.readexactly(_length(head))


async def flood(url, posts, connections=32):
    """Send each (path, headers, body), one at a time on each connection. Gives the seconds that it took."""
    address = urlsplit(url)
    unsent = iter([wire(url, *post) for post in posts])

    async def caller():
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        for request in unsent:
            head, body = await exchange(reader, writer, request)
            assert head[9:10] == b"2", head + body
        writer.close()

    began = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(connections)))
    return time.perf_counter() - began


class Sink:
    """Just enough of Telegram to count messages, at as little cost."""

    def __init__(self):
        self.received, self._expected, self.done, self._ids = 0, 0, asyncio.Event(), itertools.count(1)

    def expect(self, number):
        self.received, self._expected, self.done = 0, number, asyncio.Event()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=4096)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _serve(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError), closing(writer):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(_length(head))
                body = json.dumps({"ok": True, "result": await self._result(head.split()[1])}).encode()
                writer.write(
                    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
                    % (len(body), body)
                )

    async def _result(self, path):
        if path.endswith(b"sendMessage"):
            self.received += 1
            if self.received == self._expected:
                self.done.set()
            return {"message_id": next(self._ids), "date": 1, "chat": {"id": 1001, "type": "private"}}
        if path.endswith(b"getUpdates"):
            return await asyncio.sleep(1, [])
        return (
            {"id": 1, "is_bot": True, "first_name": "Bench", "username": "bench_bot"}
            if path.endswith(b"getMe")
            else True
        )


def _length(head):
    return int(found[1]) if (found := re.search(rb"(?i)content-length: (\d+)", head)) else 0
