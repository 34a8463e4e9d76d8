"""Telling people things, and changing what they were told."""

from collections.abc import Awaitable, Callable

from engine.config.communication import INBOX
from engine.config.values import Urgency
from engine.deliver import deliveries
from engine.deliver.cards import Card
from engine.deliver.directory import Directory
from engine.store.fields import new_id
from engine.store.models import Delivery, Kind, Message
from engine.store.transactions import Tx

Observer = Callable[[Tx, Message], Awaitable[None]]


def inbox_of(recipient: str) -> str:
    """The signal that something in this recipient's inbox has changed."""
    return f"inbox {recipient}"


def card_of(message: Message) -> Card:
    return Card.model_validate(message.card)


class Messages:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        # Called when a message first reaches its recipient.
        self.on_delivered: list[Observer] = []

    async def post(
        self,
        tx: Tx,
        recipient: str,
        card: Card,
        *,
        kind: Kind = "notification",
        urgency: Urgency = "medium",
        sender: str = "",
        silent: bool = False,
    ) -> Message:
        message = _draft(tx, recipient, card, kind, urgency)
        message.sender, message.silent = sender, silent
        tx.signal(inbox_of(recipient))
        tx.journal("message.posted", message.id, sender, recipient=recipient, kind=kind)
        if kind == "insight":
            message.state, message.deliver_at = "stored", None
        await message.put()
        if kind != "insight":
            await self._release(tx, message)
        return message

    async def tell(
        self, tx: Tx, recipient: str, card: Card, *, kind: Kind, urgency: Urgency, sender: str
    ) -> Message:
        """Post a card or, if one with its key was posted before, change that one."""
        earlier = await Message.filter(key=card.key).order_by("-id").first() if card.key else None
        if not earlier:
            return await self.post(tx, recipient, card, kind=kind, urgency=urgency, sender=sender)
        await self.revise(tx, earlier, card, lazily=True)
        return earlier

    async def _release(self, tx: Tx, message: Message) -> None:
        chats = (await self._directory.recipient(tx, message.recipient)).chats
        if not chats:
            await self.delivered(tx, message, INBOX)
        for channel, chat in list(chats.items())[:1]:
            await deliveries.enqueue(tx, message, channel, chat)

    async def reply(self, tx: Tx, person: str, card: Card, channel: str, chat: str) -> None:
        """Answer a command where it was given."""
        message = _draft(tx, person, card, "reply", "medium")
        await message.put()
        await deliveries.enqueue(tx, message, channel, chat)

    async def delivered(self, tx: Tx, message: Message, channel: str) -> None:
        tx.journal("message.delivered", message.id, channel=channel)
        if message.state == "delivered":
            return
        message.state = "delivered"
        await message.put()
        for observer in self.on_delivered:
            await observer(tx, message)

    async def update(self, tx: Tx, card: Card, *, closing: bool = False, lazily: bool = False) -> None:
        """Change every copy of the card with this key. Closing also drops the copies not yet sent."""
        for message in await Message.where("key = ?", card.key):
            if closing and message.open:
                await self._close(tx, message)
            await self.revise(tx, message, card, lazily=lazily)

    async def revise(self, tx: Tx, message: Message, card: Card, *, lazily: bool = False) -> None:
        message.card, message.updated_at = card.model_dump(exclude_defaults=True), tx.now
        message.revision += 1
        await message.put()
        tx.signal(inbox_of(message.recipient))
        for delivery in await Delivery.where("message_id = ? AND reference IS NOT NULL", message.id):
            await deliveries.requeue(tx, delivery, deliveries.IDLE if lazily else deliveries.AWAITED)

    async def _close(self, tx: Tx, message: Message) -> None:
        message.open = False
        if message.state in ("sending", "failed"):
            message.state = "dropped"
            await deliveries.cancel_unsent(message)
            tx.journal("message.dropped", message.id, reason="It was settled before it was sent.")


def _draft(tx: Tx, recipient: str, card: Card, kind: Kind, urgency: Urgency) -> Message:
    return Message(
        id=new_id("msg"),
        created_at=tx.now,
        updated_at=tx.now,
        recipient=recipient,
        kind=kind,
        urgency=urgency,
        key=card.key or None,
        card=card.model_dump(exclude_defaults=True),
        open=kind == "approval",
        state="sending",
        deliver_at=tx.now,
    )
