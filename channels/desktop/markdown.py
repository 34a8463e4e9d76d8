"""Markdown as HTML, by the same parser and limits as chat: no raw HTML, and only web and mail links."""

from functools import lru_cache

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup

from channels.markdown import _PARSER, LONGEST, _has_vast_table, _too_deep

_LINK = {"rel": "noopener noreferrer", "target": "_blank"}
# One long address can be referred to thousands of times.
_MOST_IN_ATTRIBUTES = 4 * LONGEST


def markdown_html(text: str) -> Markup:
    """What cannot be parsed within the limits is shown as it was written."""
    end = len(text) if len(text) <= LONGEST else max(text.rfind("\n", 0, LONGEST), 0)
    html = _parsed(text[:end])
    rest = text[end:] if html else text
    return html + Markup('<p class="text">{}</p>').format(rest) if rest else html


# A live page draws the same cards again and again.
@lru_cache(maxsize=64)
def _parsed(text: str) -> Markup:
    blocks = [] if _has_vast_table(text) else _PARSER.parse(text)
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    weight = sum(len(str(value)) for token in tokens for value in token.attrs.values())
    if _too_deep(blocks) or weight > _MOST_IN_ATTRIBUTES:
        return Markup()
    for token in tokens:
        _tame(token)
    return Markup(RendererHTML().render(blocks, _PARSER.options, {}))


def _tame(token: Token) -> None:
    if token.type == "image":
        # Loading an image would tell its host that the message was read.
        address = token.attrs["src"]
        link = Markup('<a href="{}" rel="{rel}" target="{target}">{}</a>')
        token.type, token.content = "html_inline", link.format(address, token.content or address, **_LINK)
    elif token.type == "link_open":
        token.attrs.update(_LINK)
    elif token.type in ("heading_open", "heading_close"):
        token.tag = "h4"
    elif token.type == "fence":
        token.info = ""
    elif "style" in token.attrs:
        token.attrs = {"class": str(token.attrs["style"]).replace("text-align:", "align-")}
