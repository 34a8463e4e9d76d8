"""The real Alertmanager, on loopback and with no cluster."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import aiohttp

from tests.programs import find, free_port


@asynccontextmanager
async def alertmanager(folder, receiver):
    """Gives a function that raises alerts. Each is its own group, and is sent at once."""
    route = {"receiver": "it", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
    (folder / "alertmanager.yml").write_text(
        json.dumps({"route": route, "receivers": [{"name": "it", **receiver}]})
    )
    address = f"127.0.0.1:{free_port()}"
    process = await asyncio.create_subprocess_exec(
        find("prometheus-alertmanager"),
        f"--config.file={folder}/alertmanager.yml",
        f"--storage.path={folder}/alertmanager",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        async with aiohttp.ClientSession(f"http://{address}") as http:

            async def raise_alerts(alerts):
                async with http.post("/api/v2/alerts", json=alerts) as reply:
                    assert reply.status == 200, await reply.text()

            async with asyncio.timeout(20):
                while not await _is_ready(http):
                    await asyncio.sleep(0.05)
            yield raise_alerts
    finally:
        process.kill()
        await process.wait()


async def _is_ready(http):
    with suppress(aiohttp.ClientError):
        async with http.get("/-/ready") as reply:
            return reply.ok
    return False
