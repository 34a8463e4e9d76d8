"""What time does to a request that nobody answers: a reminder, then other people, then expiry."""

from datetime import datetime

from engine.act.chasing import chase_of
from engine.act.requests import Requests, verdict_on
from engine.deliver.directory import Directory
from engine.deliver.messages import Messages
from engine.permit.gate import Gate
from engine.store.models import Message, Request
from engine.store.transactions import Tx


class Unanswered:
    def __init__(self, requests: Requests, gate: Gate, directory: Directory, messages: Messages) -> None:
        self._requests, self._gate, self._directory, self._messages = requests, gate, directory, messages

    async def attend(self, tx: Tx, request_id: str) -> datetime | None:
        """The due-work handler."""
        request = await Request.find(request_id)
        if not request or request.status != "pending":
            return None
        if request.expires_at and request.expires_at <= tx.now:
            await self._requests.settle(tx, request, "expired")
            return None
        chase = chase_of(request, await verdict_on(tx, request, self._gate, self._directory), self._directory)
        if (due := chase.next_at(request)) and due <= tx.now:
            await self._chase(tx, request)
        return min(filter(None, (request.expires_at, chase.next_at(request))), default=None)

    async def _chase(self, tx: Tx, request: Request) -> None:
        request.chased, request.chased_at = request.chased + 1, tx.now
        if not await self._requests.still_allowed(tx, request):
            return
        if request.chased == 1:
            await self._remind(tx, request)
        else:
            tx.journal("request.escalated", request.id, to=request.approvers[-1])
            await self._requests.publish(tx, request)
            await self._requests.tell(tx, request)

    async def _remind(self, tx: Tx, request: Request) -> None:
        """One of low urgency is in every digest until it is answered, which is reminder enough."""
        tx.journal("request.reminded", request.id)
        await self._requests.publish(tx, request)
        for message in await Message.where("key = ? AND open AND state = 'delivered'", request.id):
            if request.urgency != "low" and message.recipient not in request.approvals:
                message.silent = False
                await self._messages.post(tx, message)
