"""Headless Chromium that can reach loopback only."""

import shutil
from contextlib import contextmanager

import pytest

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 360, "height": 740}
_ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
_FLAGS = [_ONLY_LOOPBACK, "--no-proxy-server", "--disable-gpu", "--disable-software-rasterizer"]


@contextmanager
def launch_chromium():
    """Yields a Playwright browser. Scope it to one module: while it is open, its thread cannot call asyncio.run."""
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def open_tab(browser, viewport=DESKTOP, **options):
    """A page in a fresh profile, with `requested` addresses and `dialogs`. An error in a script fails the test."""
    with browser.new_context(viewport=viewport, **options) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        errors, page.requested, page.dialogs = [], [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("dialog", lambda dialog: (page.dialogs.append(dialog.message), dialog.dismiss()))
        yield page
        assert not errors
