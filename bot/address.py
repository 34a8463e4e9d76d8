"""Where people and programs find this server."""

from engine.config.settings import Server


class Address:
    def __init__(self, server: Server, port: int | None = None) -> None:
        self._server = server
        # Set again once the socket is bound, since port 0 means any.
        self.port = port or server.port

    @property
    def url(self) -> str:
        host = "127.0.0.1" if self._server.host in ("0.0.0.0", "::", "") else self._server.host
        return self._server.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    def sign_in_link(self, secret: str) -> str:
        return f"{self.url}/signin/{secret}"
