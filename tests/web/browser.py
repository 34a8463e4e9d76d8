"""Chromium, and the way in to the inbox."""

from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

from engine.store import tokens
from tests.programs import find

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@asynccontextmanager
async def chromium():
    program = find("chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        await browser.close()


async def link(leeway, person="ada"):
    secret = await leeway.store.write(tokens.issue, "sign_in", person)
    return f"http://127.0.0.1:{leeway.service.address.port}/signin/{secret}"


async def sign_in(page, leeway):
    await page.goto(await link(leeway))
    await page.get_by_role("button", name="Sign in").click()
    await page.get_by_role("heading", name="Needs you").first.wait_for()
    await page.wait_for_load_state()
