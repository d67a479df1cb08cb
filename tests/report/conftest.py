import os
import shutil

import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="package")
def browser():
    """The Chromium that PGMKIT_BROWSER names, or else the one on the PATH."""
    names = ("chromium", "chromium-browser", "google-chrome")
    found = os.environ.get("PGMKIT_BROWSER") or next(filter(None, map(shutil.which, names)), None)
    if not found:
        pytest.skip("needs Chromium on the PATH, or PGMKIT_BROWSER")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a fit's report offline. A script's error, a dialog or a request fails the test."""
    context, faults = browser.new_context(offline=True), []

    def open_report(fit, **options):
        address = fit.report(tmp_path / "report.html", **options).as_uri()
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda request: request.url.startswith((address, "data:")) or faults.append(request),
        )
        page.goto(address)
        page.wait_for_selector("#loading", state="hidden")
        return page

    yield open_report
    context.close()
    assert not faults
