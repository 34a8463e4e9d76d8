"""Calls made from /openapi.json, both those that it allows and those that it does not."""

import asyncio

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.inputs import TIMES, tries


def try_every_call(url, ids):
    import schemathesis  # Slow to import.
    from schemathesis import GenerationMode
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi import checks

    wanted = [not_a_server_error, checks.content_type_conformance, checks.response_schema_conformance]
    operations = [
        found.ok() for found in schemathesis.openapi.from_url(f"{url}/openapi.json").get_all_operations()
    ]
    assert len(operations) > 20
    modes = list(GenerationMode) if TIMES > 1 else [GenerationMode.POSITIVE]
    for operation in operations:
        cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes])

        @tries(2)
        @given(cases, st.sampled_from([None, *ids]), st.sampled_from(["ada-key", "agent-key"]))
        def call(case, known, key):
            if known and "{id}" in case.path:
                case.path_parameters = {"id": known}
            case.call_and_validate(headers={"Authorization": f"Bearer {key}"}, checks=wanted, timeout=20)

        call()


async def test_no_call_fails_hangs_or_strays_from_the_spec(start):
    leeway = await start()
    memory = await leeway.call("POST", "/v1/memories", {"text": "Likes tea"}, key="ada")
    settled = await leeway.answer(await leeway.ask("deploy"))
    await asyncio.to_thread(try_every_call, leeway.url, [memory["id"], settled["id"]])
