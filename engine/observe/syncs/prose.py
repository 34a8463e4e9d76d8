"""From what strangers wrote to bounded, storable plain text."""

import hashlib
import json
import re
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from engine.text import cut, one_line

LONGEST_LINE, LONGEST_TEXT, LONGEST_LINK, LONGEST_HTML = 300, 4000, 2000, 200_000

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_BLOCKS = "p,div,br,li,tr,h1,h2,h3,h4,h5,h6,blockquote,pre,hr"
_BREAK = "\ue000"


def line(text: object) -> str:
    return _UNSTORABLE.sub("\ufffd", one_line(str(text).strip(), LONGEST_LINE))


def passage(text: object) -> str:
    return _UNSTORABLE.sub("\ufffd", cut(str(text).replace("\r\n", "\n").strip(), LONGEST_TEXT))


def without_markup(html: str, *, links: bool = False) -> str:
    page = LexborHTMLParser(html[:LONGEST_HTML])
    page.strip_tags(["head", "script", "style", "template"])
    for anchor in page.css("a[href]") if links else ():
        if (address := web_link(anchor.attributes["href"])) and address != anchor.text().strip():
            anchor.insert_after(f" ({address})")
    for block in page.css(_BLOCKS):
        block.insert_before(_BREAK)
        block.insert_after(_BREAK)
    for cell in page.css("td,th"):
        cell.insert_after(" ")
    lines = (" ".join(part.split()) for part in (page.body.text() if page.body else "").split(_BREAK))
    return "\n".join(filter(None, lines))


def web_link(address: object) -> str:
    """Empty unless it is http or https."""
    text = str(address).strip()
    fits = len(text) <= LONGEST_LINK and text.isprintable()
    return text.replace(" ", "%20") if fits and re.match(r"https?://[^\s/]", text, re.IGNORECASE) else ""


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def short_key(name: str) -> str:
    """The name itself, unless cutting or cleaning it could make two names one."""
    return name if len(name) <= 150 and name.isprintable() else fingerprint(name)
