import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from engine.config.load import parse
from engine.errors import StartupError
from tests.standins import dovecot
from tests.standins.dovecot import letter

pytestmark = pytest.mark.only_sqlite

KEY, HEAD = "key-for-tests", "a" * 40
ISSUE = {"repo": "acme/shop", "number": 7}
UNASKED = "\npermissions: {rules: [{action: '*', level: notify}]}"


class Services:
    """The parts of Stripe's and GitHub's APIs that ready actions use."""

    def __init__(self):
        self.refunds, self.comments, self.labels, self.merges, self.lose_reply = {}, {}, set(), [], False
        self.app, issue = web.Application(middlewares=[self._authorise]), "/repos/acme/shop/issues"
        self.app.add_routes(
            [
                web.post("/v1/refunds", self._refund),
                web.post(f"{issue}/7/comments", self._comment),
                web.delete(issue + "/comments/{id}", self._delete_comment),
                web.post(f"{issue}/7/labels", self._label),
                web.delete(issue + "/7/labels/{name}", self._remove_label),
                web.put("/repos/acme/shop/pulls/7/merge", self._merge),
            ]
        )

    @web.middleware
    async def _authorise(self, request, handler):
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            raise web.HTTPUnauthorized
        return await handler(request)

    async def _refund(self, request):
        self.refunds.setdefault(request.headers["Idempotency-Key"], dict(await request.post()))
        if self.lose_reply:
            self.lose_reply = False
            request.transport.abort()
        return web.json_response({"id": "re_1", "status": "succeeded"})

    async def _comment(self, request):
        self.comments["41"] = (await request.json())["body"]
        return web.json_response({"id": 41}, status=201)

    async def _delete_comment(self, request):
        del self.comments[request.match_info["id"]]
        return web.Response(status=204)

    async def _label(self, request):
        self.labels.update((await request.json())["labels"])
        return web.json_response([{"name": name} for name in self.labels])

    async def _remove_label(self, request):
        self.labels.remove(request.match_info["name"])
        return web.json_response([])

    async def _merge(self, request):
        if (body := await request.json())["sha"] != HEAD:
            return web.json_response({"message": "Head branch was modified."}, status=409)
        self.merges.append(body["merge_method"])
        return web.json_response({"merged": True, "message": "Pull Request successfully merged"})


@pytest.fixture
async def services():
    services = Services()
    async with Server(services.app, host="127.0.0.1") as server:
        shared = {"api_key": KEY, "api_url": str(server.make_url(""))}
        actions = {
            name: {"use": f"github_{name}", "repos": ["Acme/*"], **shared}
            for name in ("comment", "label", "merge")
        }
        services.config = "actions: " + json.dumps({**actions, "refund": {"use": "stripe_refund", **shared}})
        yield services


@pytest.fixture(scope="module")
def server():
    with dovecot.running() as server:
        yield server


async def ran(leeway, action, params):
    request = await leeway.ask(action, params)
    if request["status"] == "pending":
        await leeway.answer(request)
    await leeway.settle()
    return await leeway.get(request)


async def undo(leeway, request):
    await leeway.command(f"/undo {request['id']}")
    await leeway.settle()


async def test_a_refund_waits_for_approval_and_is_made_once(start, services):
    leeway, services.lose_reply = await start(services.config), True
    request = await leeway.ask("refund", {"charge": "ch_1", "amount": 1250})
    await leeway.settle()
    assert services.refunds == {}
    await leeway.answer(request)
    await leeway.advance(seconds=5)
    assert (await leeway.get(request))["outcome"]["state"] == "succeeded"
    whole = await ran(leeway, "refund", {"payment_intent": "pi_1", "reason": "duplicate"})
    assert list(services.refunds.values()) == [
        {"charge": "ch_1", "amount": "1250", "metadata[leeway_request]": request["id"]},
        {"payment_intent": "pi_1", "reason": "duplicate", "metadata[leeway_request]": whole["id"]},
    ]


async def test_trust_with_small_refunds_covers_no_large_or_whole_one(start, services):
    leeway = await start(services.config)
    request = await leeway.earn("refund", {"charge": "ch_1", "amount": 500})
    await leeway.answer(request, next(one["id"] for one in request["choices"] if "always" in one["id"]))
    amounts = ({"amount": 400}, {"amount": 50_000}, {})
    asked = [await leeway.ask("refund", {"charge": "ch_2", **amount}) for amount in amounts]
    assert [request["status"] for request in asked] == ["approved", "pending", "pending"]


async def test_bad_params_are_refused_before_anyone_is_asked(start, services):
    leeway = await start(services.config)
    for action, params, cause in [
        ("refund", {"amount": 5}, "one of params.charge"),
        ("refund", {"charge": "ch_1", "payment_intent": "pi_1"}, "one of params.charge"),
        ("refund", {"charge": "pi_1"}, "params.charge must be"),
        ("refund", {"charge": "ch_1", "ammount": 5}, "Did you mean amount?"),
        *(("refund", {"charge": "ch_1", "amount": bad}, "minor units") for bad in (12.5, "5", 0, None, True)),
        ("comment", {**ISSUE, "body": " "}, "params.body must be"),
        ("comment", {**ISSUE, "repo": "other/shop", "body": "Hi"}, "must be Acme/*"),
        ("label", {**ISSUE, "repo": "acme/..", "label": "bug"}, "as a step"),
        ("merge", ISSUE, "params.sha is missing"),
    ]:
        refusal = await leeway.ask(action, params)
        assert 400 <= refusal.code < 500 and cause in json.dumps(refusal), params
    assert "request.made" not in await leeway.journal()


async def test_a_comment_and_a_label_are_undone(start, services):
    leeway = await start(services.config + UNASKED)
    comment = await ran(leeway, "comment", {**ISSUE, "body": "Thanks, {{ id }}"})
    label = await ran(leeway, "label", {**ISSUE, "label": "area/tax & duty"})
    assert services.comments == {"41": "Thanks, {{ id }}\n\n<!-- leeway -->"}
    assert services.labels == {"area/tax & duty"}
    await undo(leeway, comment)
    await undo(leeway, label)
    assert not services.comments and not services.labels


async def test_only_the_approved_head_is_merged(start, services):
    leeway = await start(services.config)
    stale = (await ran(leeway, "merge", {**ISSUE, "sha": "b" * 40}))["outcome"]
    assert stale["state"] == "failed" and "modified" in stale["summary"]
    await ran(leeway, "merge", {**ISSUE, "sha": HEAD, "method": "squash"})
    assert services.merges == ["squash"]


async def test_one_mail_is_archived_and_brought_back(start, server):
    with server.account() as account:
        actions = {"archive": {"use": "imap_archive", **account.settings, "archive": "Old & grün"}}
        leeway = await start(f"actions: {json.dumps(actions)}{UNASKED}")
        account.deliver(letter("a"))
        account.deliver(letter("aa"), flags=r"(\Deleted)")
        params, archive = {"message_id": "<a@example.com>"}, '"Old &- gr&APw-n"'
        assert "exist" in (await ran(leeway, "archive", params))["outcome"]["summary"]
        account.client.create(archive)
        request = await ran(leeway, "archive", params)
        assert (account.uids(), account.uids(archive)) == ([2], [1])
        await undo(leeway, request)
        assert (account.uids(criteria="UNSEEN"), account.uids(archive)) == ([2, 3], [])
        assert (await ran(leeway, "archive", {"message_id": "no@example.com"}))["outcome"][
            "state"
        ] == "failed"
        assert "Message-ID" in json.dumps(await leeway.ask("archive", {"message_id": "a\r\nb"}))


def test_own_keys_win_and_the_key_stays_secret():
    own = "description: Mine, scope: {charge: exact}, http: {timeout: 5s}"
    settings = parse(f"actions: {{a: {{use: stripe_refund, api_key: {KEY}, {own}}}}}", "test", {})
    action = settings.actions["a"]
    assert (action.description, action.scope["charge"], action.scope["amount"]) == ("Mine", "exact", "up_to")
    assert action.http.timeout.seconds == 5 and KEY not in settings._secrets.scrub(KEY) + repr(action)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("use: stripe_refunds", "a.use: .*Did you mean stripe_refund"),
        ("use: stripe_refund", "a.api_key: This is required"),
        ("use: github_merge, api_key: k, repo: a/b", "a.repo: .*Did you mean repos"),
        ("use: github_merge, api_key: k, repos: []", "a.repos"),
        ("use: github_merge, api_key: k, repos: null", "a.repos: This is empty"),
    ],
)
def test_a_fault_in_the_config_is_named(written, cause):
    with pytest.raises(StartupError, match=cause):
        parse(f"actions: {{a: {{{written}}}}}", "test", {})
