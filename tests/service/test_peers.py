"""Several servers on one PostgreSQL."""

import asyncio
from contextlib import ExitStack

import pytest

from engine.store import peers
from engine.store.models import Work
from tests.harness import ADA

pytestmark = pytest.mark.parametrize("database", ["postgres"], indirect=True)


@pytest.fixture
async def pair(start, tg, monkeypatch):
    monkeypatch.setattr(peers, "BEAT", 0.02)
    leader = await start()
    await tg.until(lambda: tg.updates.polling)
    return leader, await start()


async def test_a_caller_at_one_server_is_released_by_a_tap_at_another_and_the_action_runs_once(
    pair, tg, billing
):
    leader, other = pair
    request = await other.ask()
    waiting = asyncio.create_task(other.get(request, wait=60))
    tg.tap(ADA, await tg.message(ADA, "refund"), "Approve", copies=2)
    assert (await asyncio.wait_for(waiting, 10))["status"] == "approved"
    await tg.message(ADA, "Done")
    assert len(billing.calls) == 1 and (leader.store.leading, other.store.leading) == (True, False)
    assert not tg.rejected


async def test_another_takes_over_listening_and_sending(pair, tg):
    leader, other = pair
    await leader.stop()
    tg.say(ADA, "/status")
    await tg.message(ADA, "All is well")
    assert other.store.leading


async def test_a_leader_that_is_cut_off_stands_down_and_signals_are_heard_again_after(pair, tg):
    leader, other = pair
    with leader.store.signals.listen(peers.LEADING) as listener:
        await Work.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE application_name = 'leeway peer' AND datname = current_database()"
        )
        assert await listener.wait(10)
    await other.tell("Still here")
    await tg.message(ADA, "Still here")
    assert leader.store.leading != other.store.leading


async def test_more_signals_than_one_notification_holds_all_arrive(pair):
    leader, other = pair
    topics = [f"topic {'ж' * 60} {number}" for number in range(100)]

    async def signal(tx):
        tx.topics.update(topics)

    with ExitStack() as stack:
        listeners = [stack.enter_context(other.store.signals.listen(topic)) for topic in topics]
        await leader.store.write(signal)
        assert all(await asyncio.gather(*(listener.wait(10) for listener in listeners)))
