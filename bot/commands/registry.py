"""The table of commands and buttons, and the one way in to them."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from engine.act.asks import Actor
from engine.deliver.cards import Card, Item
from engine.errors import Invalid
from engine.store.transactions import Tx

# The most used, and the order of /help.
MENU = ("pending", "remind", "tasks", "digest", "permissions", "pause", "status", "help")
GROUPS = ("Basics", "Tasks", "Memory", "Your attention", "Actions", "Trust", "Watching")
# Sentences begin with these too.
_PLAIN_WORDS = (
    "people",
    "keys",
    "do",
    "help",
    "plan",
    "why",
    "status",
    "allow",
    "goal",
    "forget",
    "undo",
    "resume",
)


@dataclass(frozen=True)
class Use:
    """One use of a command or a button."""

    tx: Tx
    person: str
    key: str | None
    # What follows the command's name, or the button's verb.
    words: str
    # What was typed into a form.
    values: Mapping[str, str] | None = None
    # The request or message that it was typed in reply to.
    about: str = ""

    @property
    def actor(self) -> Actor:
        return Actor(self.person, self.key)


# A card is sent to the person. Text is a passing confirmation.
Reply = Card | str
Handler = Callable[[Use], Awaitable[Reply]]
# A line for /status, or nothing.
StatusNote = Callable[[Use], Awaitable[str]]


@dataclass(frozen=True)
class _Command:
    handler: Handler
    usage: str
    description: str
    group: str


class Commands:
    def __init__(self) -> None:
        self._commands: dict[str, _Command] = {}
        self._buttons: dict[str, Handler] = {}
        # Takes whatever is neither a command nor a choice.
        self.on_text: Handler = self._help
        # Takes a reminder that names no time.
        self.on_untimed: Handler = self._help
        self.command("help", "What you can type here", self._help, group="Basics")

    def command(self, usage: str, description: str, handler: Handler, *, group: str) -> None:
        self._commands[usage.split()[0]] = _Command(handler, usage, description, group)

    def button(self, verb: str, handler: Handler) -> None:
        """Handles the choices whose id is `verb:anything`."""
        self._buttons[verb] = handler

    def menu(self) -> list[tuple[str, str]]:
        return [(name, self._commands[name].description) for name in MENU if name in self._commands]

    def knows(self, text: str) -> bool:
        """Whether text that was typed with no slash is a command all the same."""
        first, *rest = text.lower().split() or [""]
        is_sentence = text.rstrip().endswith("?") or (
            first in _PLAIN_WORDS and len(rest) > 1 and "=" not in text
        )
        return first in self._commands and not (rest and is_sentence)

    async def hear(self, tx: Tx, actor: Actor, text: str, about: str = "") -> Reply:
        """Something that a person typed, which is never taken for the id of a choice."""
        if text.lstrip().startswith("/") or self.knows(text):
            return await self.run(tx, actor, text, about=about)
        return await self.on_text(Use(tx, actor.name, actor.key, text.strip()))

    async def run(
        self, tx: Tx, actor: Actor, text: str, values: Mapping[str, str] | None = None, about: str = ""
    ) -> Reply:
        """Carry out `/command words` or the choice with this id, or else hear it as talk."""
        handler, words = self._find(text.strip())
        return await handler(Use(tx, actor.name, actor.key, words, values, about))

    def _find(self, text: str) -> tuple[Handler, str]:
        verb, colon, subject = text.partition(":")
        if colon and verb in self._buttons:
            return self._buttons[verb], subject
        if text and not (text.startswith("/") or self.knows(text)):
            return self.on_text, text
        name, *words = text.removeprefix("/").split(maxsplit=1) or ["help"]
        if command := self._commands.get(name.lower()):
            return command.handler, "".join(words)
        close = get_close_matches(name.lower()[:40], self._commands, n=1, cutoff=0.7)
        raise Invalid(f"There is no such command. {f'Did you mean /{close[0]}?' if close else 'Try /help.'}")

    async def _help(self, use: Use) -> Card:
        commands = sorted(self._commands.values(), key=lambda command: GROUPS.index(command.group))
        items = (Item(section=c.group, text=f"/{c.usage}", detail=c.description) for c in commands)
        return Card(title="What you can type", items=tuple(items))
