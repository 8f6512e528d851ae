import os
import shutil

import pytest

PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
# Playwright's own profile already turns off updates, reports and Safe Browsing.
FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "datareporting.healthreport.uploadEnabled": False,
    "app.normandy.enabled": False,
    "app.update.auto": False,
    "extensions.systemAddon.update.enabled": False,
    "dom.push.connection.enabled": False,
    "browser.region.update.enabled": False,
    "browser.region.network.url": "",
}


def launch(playwright, name, program):
    """Headless, and unable to resolve any host's name."""
    if name == "chromium":
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        return playwright.chromium.launch(executable_path=program, args=flags)
    # This channel drives a stock Firefox, over WebDriver BiDi.
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=program, firefox_user_prefs=FIREFOX_OFFLINE
    )


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)]
)
def browser(request):
    program = next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)
    if not program:
        lacking = pytest.fail if os.environ.get("GRAPHPORT_REQUIRE_BROWSER") else pytest.skip
        lacking(f"there is no {request.param} on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield (launched := launch(playwright, request.param, program))
        launched.close()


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
