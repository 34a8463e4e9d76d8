"""What email needs of the front: the pages that a mail may link to."""

from typing import Protocol


class Links(Protocol):
    """Each is None with no public URL. A room gets only the inbox, since anyone may read its mail."""

    def inbox(self) -> str | None: ...

    def unsubscribe(self, recipient: str, address: str) -> str | None: ...

    async def request(self, recipient: str, address: str, request_id: str) -> str | None: ...
