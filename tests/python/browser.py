"""Pages in headless Chromium."""

import contextlib
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FAULTY_LABELS = """() => [...document.querySelectorAll('svg')].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll('text')]
        .map(text => [text.textContent, text.getBoundingClientRect()]);
    const overlap = (a, b) =>
        a.left < b.right && b.left < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom;
    const isInside = box => box.left >= frame.left && box.right <= frame.right
        && box.top >= frame.top && box.bottom <= frame.bottom;
    return labels.filter(([text, box], at) =>
        text && (!isInside(box) || labels.slice(0, at).some(([, other]) => overlap(box, other))));
})"""


@contextlib.contextmanager
def opened(path, **options):
    """The page, offline. It must log no error and ask for no other file."""
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, faults, address = (
            browser.new_page(offline=True, **options),
            [],
            Path(path).resolve().as_uri(),
        )
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on(
            "request",
            lambda request: (
                request.url == address
                or request.url.startswith("data:")
                or faults.append(request.url)
            ),
        )
        page.goto(address)
        yield page
        assert faults == []


def assert_labels_are_clear(path):
    """Returns the labels, none of which is clipped or covers another."""
    with opened(path) as page:
        assert page.evaluate(FAULTY_LABELS) == []
        return page.locator("svg text").all_text_contents()
