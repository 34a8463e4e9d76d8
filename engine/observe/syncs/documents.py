"""Fetching the document that a sync names."""

from engine.config.syncs.base import Document
from engine.observe.fetch import Fetched, Poll


async def fetch(sync: Document, poll: Poll, *, conditional: bool = True) -> Fetched:
    """To ask conditionally next time, return `{"validators": fetched.validators}` as the cursor."""
    if sync.file or not sync.url:
        assert sync.file
        return await poll.fetcher.file(sync.file)
    url = sync.url.get_secret_value().replace("webcal://", "https://", 1)
    headers = {name: value.get_secret_value() for name, value in sync.headers.items()}
    return await poll.fetcher.get(
        url, headers, validators=poll.cursor.get("validators") if conditional else None
    )
