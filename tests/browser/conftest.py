import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS.split()).new_context()


@pytest.fixture
def visit(browser):
    """Opens an address in a new tab. Any error in a script, or anything blocked, fails the test."""
    errors, tabs = [], []

    def open_tab(address, width=1300):
        tabs.append(tab := browser.new_page())
        tab.set_viewport_size({"width": width, "height": 850})
        tab.on("pageerror", lambda error: errors.append(error.stack))
        tab.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        tab.goto(address)
        return tab

    yield open_tab
    for tab in tabs:
        tab.close()
    assert errors == []


@pytest.fixture(scope="session")
def barriers():
    """What the accessibility checker finds in a tab, and whether the page is wider than its window."""

    def of(tab):
        found = Axe().run(tab).response["violations"]
        wide = tab.evaluate("() => document.documentElement.scrollWidth > innerWidth")
        return [(each["id"], each["nodes"][0]["html"]) for each in found] + ["scrolls sideways"] * wide

    return of
