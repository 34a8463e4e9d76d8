"""A card as one entry in a list of cards."""

from engine.deliver.cards import Card, Choice, Item
from engine.text import one_line, visible

LONGEST_DETAIL = 240
_DIRECT = ("Approve", "Reject")


def fits(card: Card) -> bool:
    """Whether an entry can show every field whole, so that it may be answered from the list."""
    text = _fields(card)
    return len(text) <= LONGEST_DETAIL and text == " ".join(text.split()) and card.tone != "urgent"


def _fields(card: Card) -> str:
    return visible(" · ".join(f"{field.name}: {field.value}" for field in card.fields))


def as_item(card: Card, section: str = "") -> Item:
    direct = [choice for choice in card.choices if choice.label in _DIRECT and fits(card)]
    review = [Choice(id=f"review:{card.key}", label="Review")] if card.choices and card.key else []
    lines = (one_line(card.body, 160), one_line(_fields(card), LONGEST_DETAIL), one_line(card.status, 160))
    return Item(
        section=section,
        text=one_line(card.title, 120),
        detail="\n".join(line for line in lines if line),
        choices=(*direct, *review),
        key=card.key,
    )
