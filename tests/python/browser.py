"""Pages in headless Chromium and Firefox."""

import contextlib
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
DESKTOP, PHONE = 1280, 390
HOSTILE = '</script><img src=x onerror="alert(1)"><!--'
FAULTY_LABELS = """() => [...document.querySelectorAll('svg:not(svg svg)')].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll('text')]
        .map(text => [text.textContent, text.getBoundingClientRect()])
        .filter(([text, box]) => text && box.width);
    const overlap = (a, b) =>
        a.left < b.right && b.left < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom;
    const isClear = box => box.left >= frame.left && box.right <= frame.right
        && box.top >= frame.top && box.bottom <= frame.bottom && box.height >= 10;
    return labels.filter(([text, box], at) =>
        !isClear(box) || labels.slice(0, at).some(([, other]) => overlap(box, other)))
        .map(([text]) => text);
})"""

in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"])


def launch(playwright, browser):
    if browser == "chromium":
        path = shutil.which("chromium") or pytest.skip("Chromium is not installed")
        return playwright.chromium.launch(executable_path=path, args=QUIET)
    path = shutil.which("firefox-esr") or pytest.skip("Firefox is not installed")
    return playwright.firefox.launch(channel="moz-firefox", executable_path=path)


@contextlib.contextmanager
def opened(path, browser="chromium", width=DESKTOP, address="", **options):
    """The page. It must log no error, and ask for no file but those of its site."""
    path, faults = Path(path).resolve(), []
    own = (path.as_uri(), "data:", (path.parent / "perfscribe-data").as_uri())
    with sync_playwright() as playwright:
        viewport = {"width": width, "height": 800}
        page = launch(playwright, browser).new_page(viewport=viewport, **options)
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda it: it.url.startswith(own) or faults.append(it.url))
        page.goto(path.as_uri() + address)
        yield page
        assert faults == []


def assert_labels_are_clear(path):
    """Returns the labels, none of which is clipped, tiny or covers another."""
    with opened(path) as page:
        assert page.evaluate(FAULTY_LABELS) == []
        return page.locator("svg text").all_text_contents()


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0
    assert page.evaluate(FAULTY_LABELS) == []


def names(page, table="#results"):
    return page.locator(f"{table} td.name").all_text_contents()


def filtered(page, text):
    page.get_by_label("Filter").fill(text)
    return names(page)


def open_test(page, name):
    """Opens it by keyboard, and returns its view."""
    page.locator("#results").get_by_role("link", name=name, exact=True).first.press("Enter")
    page.locator("#view > h2").first.get_by_text(name, exact=True).wait_for()
    return page.locator("#view")


def headline(page):
    return page.locator("#verdict h2").inner_text()


def labels(view):
    return view.locator("svg text").all_text_contents()
