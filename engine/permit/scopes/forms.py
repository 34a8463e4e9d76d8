"""What a string looks like, whatever its param is called."""

import re

_HASH = re.compile(r"(?:sha\d+:)?[0-9a-f]{7,128}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_ID = re.compile(r"[\w#<][\w#.:/@+=>-]{0,255}")
# A colon is for times of day only: in `feature/x:main` it names another branch.
_SUFFIX = re.compile(r"(?:[\w./+-]|(?<=\d):(?=\d))++")
_SQL = re.compile(
    r"\s*+(?:select\b.{0,500}?\bfrom\s|select\s++[\d*]|insert\s++into\s|update\s++\S++\s++set\s|delete\s++from\s"
    r"|(?:drop|create|alter|truncate)\s++(?:table|database|schema|index|view|user|role)\s"
    r"|with\s++\w++\s++as\s*+\(|(?:grant|revoke)\s.{0,100}?\son\s)",
    re.IGNORECASE | re.DOTALL,
)
_COMMAND = re.compile(
    r"(?:sudo|git|gh|npm|npx|yarn|pnpm|pip3?|uv|python3?|pytest|node|cargo|go|make|docker|kubectl|helm|terraform"
    r"|aws|gcloud|az|systemctl|journalctl|apt|apt-get|brew|curl|wget|ssh|scp|rsync|tar|ls|cat|cd|cp|mv|rm|mkdir"
    r"|chmod|chown|kill|grep|find|tail|head|echo|bash|sh|psql|\.{0,2}/\S++) |[a-z][\w.-]*+(?: \S++){0,3} --?[a-zA-Z]"
)
_CODE = re.compile(r"[{}`|\\]|\$\(|&&|==|=>|\w\(|\w=\S|<[?%]|^#!")
_PLAIN_WORD = re.compile(r"[\"'(“]?[^\W\d_]++(?:['’-][^\W\d_]++)*+[\"')”.,;:!?…]*+")
_SAMPLE = 2000


def is_hash(text: str) -> bool:
    return _HASH.fullmatch(text) is not None


def is_id(text: str) -> bool:
    """One id: not a list of them, a wildcard or a way out of a URL's path."""
    return _ID.fullmatch(text) is not None and ".." not in text and text.lower() != "all"


def is_suffix(text: str) -> bool:
    """Whether text can follow a prefix and still be part of one name."""
    return _SUFFIX.fullmatch(text) is not None and ".." not in text


def is_sql(text: str) -> bool:
    return _SQL.match(text) is not None


def is_command(text: str) -> bool:
    return _COMMAND.match(text) is not None


def is_prose(text: str) -> bool:
    """Sentences, or a longer run of ordinary words. When in doubt it is not prose."""
    if is_sql(text) or is_command(text) or _CODE.search(text):
        return False
    words = text[:_SAMPLE].split()
    plain = sum(_PLAIN_WORD.fullmatch(word) is not None for word in words)
    sentence = text[:1].isupper() or text.endswith((".", "!", "?"))
    return text.endswith(("。", "！", "？")) or (
        plain >= (3 if sentence else 5) and plain >= 0.6 * len(words)
    )
