import pytest

from tests.chaos.run import run


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_a_short_run_of_every_fault_loses_and_repeats_nothing(kind):
    found = await run(kind, kills=2, seed=7, others_a_kill=4)
    assert found.faults == []
    assert found.figures["acknowledged"] > 20 and found.figures["actions run"] > 3
