"""One module for each kind of sync, loaded only if it is used. Each has `async def read(sync, poll) -> Snapshot`."""
