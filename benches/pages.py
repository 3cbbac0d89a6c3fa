"""How quickly a large page of trends is written, opens and answers in a browser."""

import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import numpy
import pandas
from history import as_table
from playwright.sync_api import Browser, Page, sync_playwright

from measure import BINARY, SCALE, Figure, medians, usage

PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
TYPING = f"""async text => {{
    const began = performance.now(), filter = document.getElementById("filter");
    filter.value = text;
    filter.dispatchEvent(new Event("input"));
    await {PAINTED};
    return performance.now() - began;
}}"""
QUERY = "model_17 bs:3 -ttft"


def write_year(count: int, runs: int) -> None:
    """Four metrics a test, each of which changes about once in three years."""
    chance, shape = numpy.random.default_rng(0), (runs, count)
    tests = [
        f"perf/test_perf.py::test_perf[model_{n // 40}-bs:{n % 40 + 1}]" for n in range(count // 4)
    ]
    steps = numpy.where(chance.random(shape) < 0.001, chance.choice([0.85, 1.15], shape), 1)
    noise = chance.lognormal(0, chance.choice([0.005, 0.01, 0.02, 0.04], count), shape)
    values = chance.lognormal(3, 2, count) * steps.cumprod(axis=0) * noise
    numbers, series = numpy.indices(shape).reshape(2, -1)
    commits = [chance.bytes(20).hex() for _ in range(runs)]
    table = as_table(pandas.Categorical.from_codes(series // 4, tests), numbers, values.ravel())
    table.assign(
        metric=pandas.Categorical.from_codes(series % 4, ["latency", "ttft", "tpot", "build_time"]),
        commit=pandas.Categorical.from_codes(numbers, commits),
        unit="ms",
    ).to_parquet("year.parquet")


def browsed(browser: Browser, path: Path) -> str:
    page: Page = browser.new_page()

    def opening() -> float:
        page.goto("about:blank")
        began = time.perf_counter()
        page.goto(path.resolve().as_uri())
        page.evaluate(PAINTED)
        return time.perf_counter() - began

    (opened,) = medians(5, opening)
    keys = [page.evaluate(TYPING, QUERY[:length]) for length in range(1, len(QUERY) + 1)]
    began = time.perf_counter()
    page.locator("#results a").first.dispatch_event("click")
    page.wait_for_selector(".trend svg")
    return (
        f"opens in {opened:.1f} s; a key in the filter {statistics.median(keys):.0f} ms, "
        f"at most {max(keys):.0f} ms; a test {time.perf_counter() - began:.1f} s"
    )


def trends() -> Iterator[Figure]:
    count, runs = 10_000 * SCALE, 365
    write_year(count, runs)
    usage([BINARY, "history", "add", "year.parquet"])
    used = usage([BINARY, "report", "perf-history", "-o", "site/"])
    index = Path("site/index.html")
    size = sum(path.stat().st_size for path in Path("site").rglob("*.*"))
    measured = (
        f"{used}; a site of {size / 1e6:.1f} MB, {index.stat().st_size / 1e6:.1f} MB at first"
    )
    yield Figure(f"`report`, {count:,} series of {runs} runs", measured, "", "")
    with sync_playwright() as playwright:
        for name, program, kind, channel in [
            ("Chromium", "chromium", playwright.chromium, None),
            ("Firefox", "firefox-esr", playwright.firefox, "moz-firefox"),
        ]:
            if path := shutil.which(program):
                browser = kind.launch(executable_path=path, channel=channel)
                yield Figure(f"That site in {name}", browsed(browser, index), "", "2 s")
                browser.close()


BENCHMARKS = [trends]
