import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, which can resolve no host's name."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        lacking = pytest.fail if os.environ.get("GRAPHPORT_REQUIRE_BROWSER") else pytest.skip
        lacking("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def open_page(browser):
    """Opens a file offline. Any other request, a dialog or a logged error fails the test."""
    context, incidents = browser.new_context(offline=True), []

    def open_file(path):
        page = context.new_page()
        page.on("request", lambda r: r.url == page_url or incidents.append(r.url))
        page.on("dialog", lambda dialog: (incidents.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: incidents.append(message.text))
        page.on("pageerror", lambda error: incidents.append(error))
        page.goto(page_url := path.as_uri())
        return page

    yield open_file
    context.close()
    assert incidents == []
