"""From a mail's bytes to what an event says of it."""

import re
from contextlib import suppress
from datetime import UTC
from email import message_from_bytes, policy
from email.utils import getaddresses, parsedate_to_datetime
from typing import Any

from imap_tools.utils import decode_value

from engine.act.executors.mailbox import message_id_in
from engine.observe.syncs.prose import fingerprint, line, passage, short_key, without_markup

MOST_LISTED, LONGEST_HEADER = 100, 20_000
# A delivery's or a request's id, as `channels.email.letters` writes it.
_OWN_ID = re.compile(r"<(dlv|req)_[\w-]+@")


class Mail:
    def __init__(self, raw: bytes) -> None:
        self._message = message_from_bytes(raw, policy=policy.default)
        self._headers = {name.lower(): value for name, value in reversed(list(self._message.raw_items()))}
        self.message_id = passage(message_id_in(self._header("message-id")))
        self.key = short_key(self.message_id) or fingerprint(raw.decode("latin-1"))

    @property
    def auto_submitted(self) -> str:
        """`auto-replied`, `auto-generated` and the like. Empty if a person wrote it."""
        kind = re.split(r"[\s;(]", self._header("auto-submitted").lower())[0]
        return "" if kind == "no" else kind

    @property
    def is_own(self) -> bool:
        """Some relays replace the Message-ID, so the other headers that Leeway sets count too."""
        suppresses = self._header("x-auto-response-suppress") == "OOF, AutoReply"
        return bool(self.auto_submitted and (suppresses or _OWN_ID.match(self.message_id)))

    def payload(self) -> dict[str, Any]:
        name, sender = next(iter(getaddresses([self._header("from")])), ("", ""))
        listed = "list-id" in self._headers or "list-unsubscribe" in self._headers
        files = (part.get_filename() for part in self._message.walk())
        return {
            "from": line(sender).lower(),
            "from_name": _decoded(name),
            "to": self._addresses("to"),
            "cc": self._addresses("cc"),
            "subject": _decoded(self._header("subject")),
            "text": self._text(),
            "date": self._date(),
            "message_id": self.message_id,
            "bulk": listed or self._header("precedence").lower() in ("bulk", "list", "junk"),
            "attachments": [line(file) for file in files if file][:MOST_LISTED],
        }

    def _header(self, name: str) -> str:
        raw = re.sub(r"[\r\n]", "", self._headers.get(name, "")[:LONGEST_HEADER]).strip()
        data = raw.encode(errors="surrogateescape")
        with suppress(UnicodeDecodeError):
            return data.decode()
        # Old programs write headers in the body's charset.
        return decode_value(data, next(filter(None, self._message.get_charsets()), "latin-1"))

    def _addresses(self, name: str) -> list[str]:
        found = (line(address).lower() for _, address in getaddresses([self._header(name)]) if address)
        return list(dict.fromkeys(found))[:MOST_LISTED]

    def _text(self) -> str:
        for kind in ("plain", "html"):
            if (part := self._message.get_body((kind,))) is not None:
                data: Any = part.get_payload(decode=True)
                text = decode_value(data or b"", part.get_content_charset())
                if text := passage(without_markup(text) if kind == "html" else text):
                    return text
        return ""

    def _date(self) -> str | None:
        with suppress(ValueError, OverflowError):
            moment = parsedate_to_datetime(self._header("date"))
            return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()
        return None


def _decoded(text: str) -> str:
    return line(policy.default.header_factory("subject", text))
