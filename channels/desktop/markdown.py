"""Markdown as HTML, by the same parser and limits as chat: no raw HTML, and only web and mail links."""

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup

from channels.markdown import _DEEPEST, _PARSER, LONGEST

_LINK = {"rel": "noopener noreferrer", "target": "_blank"}


def markdown_html(text: str) -> Markup:
    end = len(text) if len(text) <= LONGEST else max(text.rfind("\n", 0, LONGEST), 0)
    blocks = _PARSER.parse(text[:end])
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    # The parser drops whatever is nested deeper than its limit.
    if any(token.level >= _DEEPEST - 1 for token in tokens):
        blocks, end = [], 0
    for token in tokens:
        _tame(token)
    html = Markup(RendererHTML().render(blocks, _PARSER.options, {}))
    return html + Markup('<p class="text">{}</p>').format(text[end:]) if text[end:] else html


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
