"""A caller that costs next to nothing, since it shares two cores with what it measures."""

import asyncio
import re
import time
from urllib.parse import urlsplit


async def flood(url, posts, connections=32):
    """Send each (path, headers, body), one at a time on each connection. Gives the seconds that it took."""
    address = urlsplit(url)

    def wire(path, headers, body):
        lines = (
            f"{name}: {value}\r\n"
            for name, value in {**headers, "Host": address.netloc, "Content-Length": len(body)}.items()
        )
        return f"POST {path} HTTP/1.1\r\n{''.join(lines)}\r\n".encode() + body

    unsent = iter([wire(*post) for post in posts])

    async def caller():
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        for request in unsent:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            assert head[9:10] == b"2", head + body
        writer.close()

    began = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(connections)))
    return time.perf_counter() - began
