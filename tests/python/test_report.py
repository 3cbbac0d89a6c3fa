"""`perfscribe report`, in Chromium."""

from pathlib import Path

import pytest
from browser import FAULTY_LABELS, opened
from nvbench_files import times, write_nvbench
from simulated import metric_line
from support import perfscribe, record

HOSTILE = '</script><img src=x onerror="alert(1)"><!--'


def line(name, centre, samples=50, **fields):
    readings = [
        {
            **{
                "gpu_id": 0,
                "timestamp": f"2026-03-01T09:{n // 600:02}:{n % 600 / 10:04.1f}",
                "gpu_clock__MHz": 1980,
            },
            **{
                "power_draw__W": 699 if n == 37 else 250,
                "gpu_utilization__pct": 97,
                "gpu_temperature__C": 60,
                "throttle_reasons": 4 * (20 < n < 30),
            },
        }
        for n in range(samples)
    ]
    return metric_line(name, samples=list(times(0, centre, 20)), unit="ms", **fields) | {
        "gpu_samples": readings
    }


def column(page, index):
    return page.locator(f"#results tbody td:nth-child({index})").all_inner_texts()


@pytest.mark.parametrize("others", [0, 300])
def test_the_page_by_keyboard(out, others):
    Path("t.log").write_text(f">>> stdout for t\n{HOSTILE}\n")
    rest = [metric_line(f"other{n}", 50 + n, unit="ms") for n in range(others)]
    record("base", [line(HOSTILE, 9), line("quick", 2), *rest])
    record(
        out,
        [
            {"session": {"hostname": HOSTILE}},
            *rest,
            line(HOSTILE, 12, 30_000, log_file="t.log"),
            line("quick", 2),
        ],
    )
    perfscribe("report", out, "--base", "base", "-o", "report.html")
    with opened("report.html") as page:
        assert page.locator("main h2").first.inner_text() == "1 regression"
        assert page.locator("#machine dd").first.inner_text() == HOSTILE
        page.get_by_role("button", name="value").press("Enter")
        assert column(page, 1)[:2] == ["quick", HOSTILE]
        page.get_by_label("Filter").press_sequentially("regressed")
        assert column(page, 1) == [HOSTILE]
        page.locator("#results a").press("Enter")
        details = page.locator("details[open]")
        assert details.locator("pre").inner_text().strip() == HOSTILE
        labels = details.locator("svg text").all_text_contents()
        assert {"power (W), peak 699", "latency (ms)", "base", "new"} < set(labels)
        assert details.locator(".throttled").count() == 4 and "Energy" in details.inner_text()
        assert page.evaluate(FAULTY_LABELS) == [] and page.locator("img").count() == 0


def test_a_nul_in_a_packed_test_does_not_shift_the_others(out):
    record(out, [metric_line(f"t{n}", 1, command_str=f"run\0{n}") for n in range(101)])
    perfscribe("report", out)
    with opened("report.html") as page:
        page.locator("#t7 summary").press("Enter")
        assert page.locator("#t7 dd").last.inner_text() == "run\ufffd7"


def test_light_and_dark_and_a_post_processors_plot(out):
    write_nvbench("r.json", {"b": [("s", times(0, 1e-5))]})
    perfscribe("run", "-o", out, "--post", "nvbench:r.json", "--", "true")
    perfscribe("report", out)
    with opened("report.html", color_scheme="dark") as page:
        background = "getComputedStyle(document.body).backgroundColor"
        assert page.evaluate(background) == "rgb(15, 19, 24)"
        page.locator("#theme").press("Space")
        assert page.evaluate(background) == "rgb(255, 255, 255)"
        page.locator("summary").press("Enter")
        assert page.locator("details img").evaluate("image => image.naturalWidth") == 1000


def test_only_plots_within_the_run_directory_are_embedded(out):
    Path("private.svg").write_text("<svg/>")
    record(
        out,
        [
            metric_line(
                "t", 1, attachments=["post/../../private.svg", str(Path("private.svg").resolve())]
            )
        ],
    )
    (out / "post").mkdir()
    perfscribe("report", out)
    assert "<img" not in Path("report.html").read_text()
