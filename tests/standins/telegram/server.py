"""The HTTP server, its faults, and what a test can do and see as a person would."""

import asyncio
import inspect
import json
import time
from dataclasses import dataclass
from http import HTTPStatus
from itertools import count
from urllib.parse import parse_qsl

from aiohttp import web

from tests.standins.telegram.api import Api, Call, Callback, chat_json, message_json
from tests.standins.telegram.rules import Refusal, bad, flood
from tests.standins.telegram.updates import Updates


@dataclass
class Fault:
    method: str
    chat_id: int | str | None
    times: float
    refusal: Refusal | None = None
    healed: asyncio.Event | None = None

    def hits(self, call):
        here = self.chat_id is None or str(self.chat_id) == str(call.params.get("chat_id"))
        return self.times > 0 and self.method.lower() == call.method.lower() and here


def person(user_id):
    return {"id": user_id, "is_bot": False, "first_name": f"User {user_id}"}


class TelegramServer:
    """`calls` holds every call; `rejected` those that broke a rule, but not those failed on purpose."""

    username = "leeway_test_bot"

    def __init__(self, token="111:FAKE_CANARY", limits=False, clock=time.monotonic, port=0):
        self.token, self.port, self.on_message = token, port, None
        self.calls, self.rejected = [], []
        me = {
            "id": int(token.split(":")[0]),
            "is_bot": True,
            "first_name": "Leeway",
            "username": self.username,
        }
        self.api = Api(me, clock, limits, lambda sent: self.on_message and self.on_message(sent))
        self.updates = Updates(clock, self._changed)
        self._clock, self._faults, self._watchers, self._callback_ids = clock, [], set(), count(9001)
        self._methods = {
            "getme": lambda params: me,
            "getupdates": self.updates.get,
            "setwebhook": self.updates.set_webhook,
            "deletewebhook": self.updates.delete_webhook,
            "getwebhookinfo": self.updates.webhook_info,
            "sendmessage": self.api.send_message,
            "editmessagetext": self.api.edit_message_text,
            "deletemessage": self.api.delete_message,
            "answercallbackquery": self.api.answer_callback_query,
            "setmycommands": self.api.set_my_commands,
        }

    async def __aenter__(self):
        server = web.Server(self._serve, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=1024).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        await self.updates.close()
        await self._runner.cleanup()

    # What people see

    def messages(self, chat_id):
        return list(self.api.chats[int(chat_id)].values())

    async def until(self, predicate, timeout=10):
        """The predicate is tried again after each call to the server."""
        changed = asyncio.Event()
        self._watchers.add(changed)
        try:
            async with asyncio.timeout(timeout):
                while not (value := predicate()):
                    await changed.wait()
                    changed.clear()
                return value
        except TimeoutError:
            raise AssertionError(f"Still waiting after {timeout} s.\n{self.transcript()}") from None
        finally:
            self._watchers.discard(changed)

    async def message(self, chat_id, containing="", timeout=10):
        """The newest message that has the text, as soon as there is one."""
        chat = self.api.chats[int(chat_id)]
        return await self.until(
            lambda: next((sent for sent in reversed(chat.values()) if containing in sent.text), None), timeout
        )

    async def answer(self, callback_id, timeout=10):
        callback = self.api.callbacks[callback_id]
        await self.until(lambda: callback.text is not None, timeout)
        return callback.text

    def transcript(self):
        lines = [
            f"chat {chat_id} #{sent.id}: {sent.text[:400]!r} {list(sent.buttons)}"
            for chat_id in list(self.api.chats)[:20]
            for sent in self.messages(chat_id)[-10:]
        ]
        lines += [f"rejected {call.method}: {call.description}" for call in self.rejected[-10:]]
        return "\n".join(lines) or "No messages."

    def _changed(self):
        for watcher in self._watchers:
            watcher.set()

    # What people do

    def say(self, user_id, text, chat_id=None, thread_id=None, reply_to=None, kind="message", **extra):
        """Groups pass on everything, as they do to a bot that is an admin. `extra` overrides fields."""
        chat_id = int(chat_id or (reply_to.chat_id if reply_to else user_id))
        thread_id = thread_id or (reply_to and reply_to.thread_id)
        content = {"text": text}
        if reply_to:
            content["reply_to_message"] = self.api.as_json(reply_to)
        elif thread_id:  # Every message in a topic replies to the one that opened it.
            opening = {"forum_topic_created": {"name": "Topic", "icon_color": 7322096}}
            content["reply_to_message"] = message_json(thread_id, chat_id, thread_id, self.api.me, **opening)
        message_id = next(self.api.message_ids[chat_id])
        self.updates.add(
            kind, message_json(message_id, chat_id, thread_id, person(user_id), **content) | extra
        )

    def tap(self, user_id, sent, label=None, copies=1, data=None, stub=False):
        """With `stub`, the message comes as Telegram sends one that it no longer has at hand."""
        assert data or label in sent.buttons, f"No {label!r} among {list(sent.buttons)} on {sent.text!r}"
        callback_id = str(next(self._callback_ids))
        self.api.callbacks[callback_id] = Callback(self._clock())
        outline = {"chat": chat_json(sent.chat_id), "message_id": sent.id, "date": 0}
        query = {
            "id": callback_id,
            "from": person(user_id),
            "message": outline if stub else self.api.as_json(sent),
            "chat_instance": str(sent.chat_id),
            "data": data or sent.buttons[label],
        }
        self.updates.add("callback_query", query, copies)
        return callback_id

    def block(self, chat_id, description="bot was blocked by the user"):
        self.api.closed[int(chat_id)] = Refusal(403, f"Forbidden: {description}")

    def unblock(self, chat_id):
        del self.api.closed[int(chat_id)]

    def migrate(self, chat_id, to):
        moved = bad("group chat was upgraded to a supergroup chat", migrate_to_chat_id=int(to))
        self.api.closed[int(chat_id)] = moved

    def delete_topic(self, chat_id, thread_id):
        self.api.closed[int(chat_id), thread_id] = bad("message thread not found")

    # What goes wrong

    def fail(self, method, status, description="", times=1, retry_after=None, chat_id=None):
        """Refuse the next calls. With `times=None`, until `heal`."""
        refusal = Refusal(status, description or HTTPStatus(status).phrase)
        if retry_after is not None:
            refusal = flood(retry_after)
        self._inject(Fault(method, chat_id, float("inf") if times is None else times, refusal))

    def hang(self, method, chat_id=None):
        """Hold calls until `heal`. One whose caller has given up by then takes no effect."""
        self._inject(Fault(method, chat_id, float("inf"), healed=asyncio.Event()))

    def drop_reply(self, method, times=1, chat_id=None):
        self._inject(Fault(method, chat_id, times))

    def heal(self):
        for fault in self._faults:
            if fault.healed:
                fault.healed.set()
        self._faults.clear()

    def _inject(self, fault):
        self._faults.append(fault)
        if fault.method.lower() == "getupdates":
            self.updates.end_poll()

    # The wire

    async def _serve(self, request):
        prefix, _, method = request.path.rpartition("/")
        body = (await request.read()).decode()
        params = json.loads(body) if request.content_type == "application/json" else dict(parse_qsl(body))
        call = Call(method, {**request.query, **params}, time.perf_counter())
        self.calls.append(call)
        if fault := next((fault for fault in self._faults if fault.hits(call)), None):
            fault.times -= 1
        try:
            if fault and fault.refusal:
                return self._refuse(call, fault.refusal)
            if fault and fault.healed:
                self._changed()
                await fault.healed.wait()
            response = await self._respond(prefix, call)
            if fault and not fault.healed:
                request.transport.abort()
            return response
        finally:
            self._changed()

    async def _respond(self, prefix, call):
        try:
            if prefix != f"/bot{self.token}":
                raise Refusal(401, "Unauthorized")
            if call.method.lower() not in self._methods:
                raise Refusal(404, "Not Found: method not found")
            result = self._methods[call.method.lower()](call.params)
            result = await result if inspect.iscoroutine(result) else result
        except Refusal as refusal:
            self.rejected.append(call)
            return self._refuse(call, refusal.with_traceback(None))
        call.status = 200
        return web.json_response({"ok": True, "result": result})

    def _refuse(self, call, refusal):
        call.status, call.description = refusal.status, refusal.description
        reply = {"ok": False, "error_code": refusal.status, "description": refusal.description}
        parameters = {"parameters": refusal.parameters} if refusal.parameters else {}
        return web.json_response(reply | parameters, status=refusal.status)
