"""A scripted model behind OpenAI's chat completions and Anthropic's messages, strict about both."""

import asyncio
import json
import re
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from tests.standins.base import on_loopback

KEY = "model-key-canary"
CONFIG = 'model: {provider: openai, name: gpt-4o, api_key: model-key-canary, base_url: "${MODEL}/v1"}\n'


@dataclass
class Asked:
    model: str
    instructions: str
    said: list[str]
    results: list[str]
    tools: dict[str, dict]
    size: int


def call(action, /, **params):
    """A reply is text, a typed answer as a dict, a status code, or a list of these calls."""
    return [(action.replace(".", "__"), params)]


def proposal(
    title="Something happened", action=None, scores=(4, 4, 4, 4, 4), decision=None, confidence=0.9, **params
):
    names = ("impact", "safety", "economy", "urgency", "acceptance")
    return {
        "title": title,
        "why": "It matters.",
        "decision": decision or title,
        "action": action,
        "params": params,
        "confidence": confidence,
        "scores": dict(zip(names, scores, strict=True)),
    }


class ModelServer:
    """Takes replies from `script` in order, and then from `otherwise`. Either may be a function of what was asked."""

    def __init__(self):
        self.script, self.otherwise, self.asked, self.rejected = [], 400, [], []
        self.may_reply = asyncio.Event()
        self.may_reply.set()

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/v1/chat/completions", partial(self._serve, _from_openai, _to_openai))
        app.router.add_post("/v1/messages", partial(self._serve, _from_anthropic, _to_anthropic))
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        self.url = await on_loopback(self._runner)
        return self

    async def __aexit__(self, *_):
        self.may_reply.set()
        await self._runner.cleanup()
        assert not self.rejected

    async def _serve(self, read, write, request):
        body = await request.json()
        try:
            instructions, said, called, results, tools = read(body, request.headers)
            assert called == list(results), "Each tool call needs its result"
            assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in tools), "Bad tool name"
            assert all(schema["type"] == "object" for schema in tools.values()), "Bad schema"
        except (AssertionError, KeyError) as error:
            self.rejected.append(repr(error))
            return web.json_response({"error": {"message": repr(error)}}, status=400)
        self.asked.append(
            asked := Asked(
                body["model"], instructions, said, list(results.values()), tools, request.content_length
            )
        )
        await self.may_reply.wait()
        reply = self.script.pop(0) if self.script else self.otherwise
        reply = reply(asked) if callable(reply) else reply
        if isinstance(reply, int):
            return web.json_response({"error": {"message": f"No, {KEY}"}}, status=reply)
        if isinstance(reply, dict):
            reply = call("answer", **reply) if "answer" in tools else json.dumps(reply)
        text, calls = ("", reply) if isinstance(reply, list) else (reply, [])
        calls = [(f"call_{len(self.asked)}_{n}", *one) for n, one in enumerate(calls)]
        return web.json_response(write(asked, text, calls))


def _text(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def _from_openai(body, headers):
    assert headers["Authorization"] in (f"Bearer {KEY}", "Bearer none")
    assert body.get("max_completion_tokens") or body["max_tokens"]

    def by(*roles):
        return [message for message in body["messages"] if message["role"] in roles]

    return (
        "".join(message["content"] for message in by("system", "developer")),
        [_text(message["content"]) for message in by("user")],
        [one["id"] for message in by("assistant") for one in message.get("tool_calls", ())],
        {message["tool_call_id"]: message["content"] for message in by("tool")},
        {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", ())},
    )


def _to_openai(asked, text, calls):
    tool_calls = [
        {
            "id": id_,
            "type": "function",
            "function": {
                "name": name,
                "arguments": params if isinstance(params, str) else json.dumps(params),
            },
        }
        for id_, name, params in calls
    ]
    message = {"role": "assistant", "content": text or None} | ({"tool_calls": tool_calls} if calls else {})
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1800000000,
        "model": asked.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {
            "prompt_tokens": asked.size // 4,
            "completion_tokens": 20,
            "total_tokens": asked.size // 4 + 20,
        },
    }


def _from_anthropic(body, headers):
    assert headers["Authorization"] == f"Bearer {KEY}" and headers["anthropic-version"] and body["max_tokens"]
    blocks = [(message["role"], block) for message in body["messages"] for block in message["content"]]
    return (
        _text(body["system"]),
        [block["text"] for role, block in blocks if (role, block["type"]) == ("user", "text")],
        [block["id"] for _, block in blocks if block["type"] == "tool_use"],
        {
            block["tool_use_id"]: _text(block["content"])
            for _, block in blocks
            if block["type"] == "tool_result"
        },
        {tool["name"]: tool["input_schema"] for tool in body.get("tools", ())},
    )


def _to_anthropic(asked, text, calls):
    uses = [{"type": "tool_use", "id": id_, "name": name, "input": params} for id_, name, params in calls]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": asked.model,
        "content": uses or [{"type": "text", "text": text}],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": asked.size // 4, "output_tokens": 20},
    }
