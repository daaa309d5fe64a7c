"""Fixtures that drive Chromium: `browser` for a module, `context` and `page` for one test."""

import pytest

from tests.conftest import installed

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
_PATIENCE_MS = 60_000


# No wider than a module: while Playwright runs, its event loop keeps asyncio.run off this thread.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = installed("chromium")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)
        yield launched
        launched.close()


def new_context(browser):
    opened = browser.new_context(locale="en-US", timezone_id="UTC")
    opened.set_default_timeout(_PATIENCE_MS)
    return opened


@pytest.fixture
def context(browser):
    """A profile of its own: no storage, cache or credentials from another test."""
    with new_context(browser) as opened:
        yield opened


@pytest.fixture
def page(context):
    """A tab. An exception that its scripts do not catch fails the test."""
    tab = context.new_page()
    uncaught = []
    tab.on("pageerror", lambda error: uncaught.append(error))
    yield tab
    tab.close()
    assert uncaught == []
