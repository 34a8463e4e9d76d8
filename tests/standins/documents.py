"""A server of whatever a test puts in it."""

from aiohttp import web


class Documents(dict):
    """Maps a path to JSON, to text, or to a status. `hits` counts the calls."""

    hits = 0

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._serve))
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _serve(self, request):
        self.hits += 1
        found = self.get(request.path, 404)
        if isinstance(found, int):
            return web.Response(status=found)
        return web.Response(text=found) if isinstance(found, str) else web.json_response(found)
