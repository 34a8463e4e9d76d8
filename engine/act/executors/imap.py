"""Moves one mail to another folder."""

import asyncio
import re
from dataclasses import replace

from engine.act.executors.calls import Call, Result
from engine.act.executors.inputs import variables
from engine.act.executors.output import Scrubber
from engine.config.imap import Move
from engine.errors import Invalid


class ImapExecutor:
    def prepare(self, config: Move, call: Call) -> str:
        given = config.message_id.value(variables(call))
        if not isinstance(given, str) or not (
            found := re.fullmatch(r"<?([!-;=?-~]{1,900})>?", given.strip())
        ):
            raise Invalid("message_id must be a mail's Message-ID, such as <1234@example.com>.")
        return f"<{found[1]}>"

    async def attempt(self, config: Move, message_id: str, scrubber: Scrubber) -> Result:
        result = await asyncio.to_thread(_move, config, message_id)
        return replace(result, summary=scrubber.head(result.summary))

    async def close(self) -> None:
        """Each attempt has its own connection."""


def _move(config: Move, message_id: str) -> Result:
    from engine.act.executors.mailbox import MailboxFailed, opened  # Most configs need no IMAP.

    asked = False
    try:
        with opened(config, readonly=False) as folder:
            if uid := folder.find(message_id):
                asked = True
                folder.move(uid, config.to)
                return Result("succeeded", f"Moved to {config.to}.")
            folder.select(config.to, readonly=True)
            if folder.find(message_id):
                return Result("succeeded", f"It was already in {config.to}.")
            return Result("failed", f"There is no such mail in {config.folder}.")
    except MailboxFailed as error:
        return Result("unknown" if asked and error.lost else "failed", str(error), transient=error.lost)
