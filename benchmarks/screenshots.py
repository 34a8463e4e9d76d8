"""Makes docs/images/inbox.png from the running service: `python -m benchmarks.screenshots`."""

import asyncio
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from tests.harness import Leeway
from tests.standins.billing import Billing
from tests.web.browser import chromium, sign_in

PICTURE = Path(__file__).parent.parent / "docs/images/inbox.png"
CONFIG = """
channels: {}
users: {ada: {}}
rooms: {ops: {members: [ada]}}
api_keys:
  - {name: support-agent, key: agent-key}
  - {name: ci, key: cron-key, users: [ops]}
  - {name: ada-laptop, key: ada-key, acts_as: ada}
actions:
  refund: {http: {url: "${BILLING}/refunds"}, scope: {amount: up_to, charge: any}}
"""


async def fill(leeway: Leeway) -> None:
    """Seven refunds approved, which earns the eighth an Always."""
    for number, amount in enumerate((18, 45, 32, 50, 24, 39, 29)):
        params = {"amount": amount, "charge": f"ch_3Qk{number}x7Lw"}
        await leeway.answer(await leeway.ask("refund", params, summary="Order 4790 never shipped."))
        await leeway.advance(minutes=11)
    body = "Build `2f9c1e` is live. The error rate is steady at **0.02%**, and checkout is 40 ms faster."
    await leeway.tell("Deployed to production", body=body, format="markdown", by="cron", user="ops")
    await leeway.advance(minutes=6)
    summary = "Order 4821 was charged twice. This refunds the second charge."
    await leeway.ask("refund", {"amount": 42, "charge": "ch_3Qm8v2Rt"}, summary=summary)


async def photograph(leeway: Leeway) -> None:
    async with chromium() as browser:
        page = await browser.new_page(viewport={"width": 1080, "height": 640}, device_scale_factor=1.5)
        await page.clock.set_fixed_time(leeway.now)
        await sign_in(page, leeway)
        await page.get_by_role("button", name="Always").wait_for()
        # End the picture between two cards.
        third = await page.locator("#earlier .entry").nth(2).bounding_box()
        assert third
        await page.set_viewport_size({"width": 1080, "height": int(third["y"]) - 1})
        await page.screenshot(path=PICTURE)


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with Billing() as billing:
            leeway = Leeway(f"sqlite://{folder}/leeway.db", {"BILLING": billing.url})
            leeway.now = datetime(2027, 3, 10, 9, tzinfo=UTC)
            try:
                await leeway.start(CONFIG)
                await fill(leeway)
                await photograph(leeway)
            finally:
                await leeway.stop()
    print(f"{PICTURE.name}: {PICTURE.stat().st_size // 1000} KB")


if __name__ == "__main__":
    asyncio.run(main())
