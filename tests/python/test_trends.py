"""The page of trends, in browsers."""

import json
import shutil
from pathlib import Path

import pandas
import pytest
from browser import (
    DESKTOP,
    HOSTILE,
    PHONE,
    assert_fits,
    filtered,
    headline,
    in_both_browsers,
    labels,
    names,
    open_test,
    opened,
)
from histories import found, levels, series, stored, table
from simulated import metric_line, nights
from support import SHARED, needs_shared, perfscribe, record

STEP = levels((100, 30), (120, 15))
URL = "https://example.org/team/project"


def sections(page):
    return page.locator(".changes:visible h2").all_inner_texts()


def test_it_opens_on_what_needs_attention():
    history = stored(
        *(series(f"slow{n}", STEP) for n in range(2)),
        series("late", levels((100, 44), (150, 1))),
        series("mended", levels((100, 15), (120, 15), (100, 15))),
        series("known", levels((100, 20), (130, 25))),
        series("broken", [*levels((1, 42)), *["failed"] * 3]),
        series("absent", levels((1, 43))),
        series("calm", levels((1, 45))),
    )
    perfscribe("history", "accept", history, "known", "--reason", "worth it")
    perfscribe("report", history, "--commit-url", URL)
    with opened("report.html") as page:
        assert headline(page) == (
            "2 tests with an open regression, 1 failing, 1 suspect, 1 of 8 tests missing"
        )
        groups = page.locator(".group")
        assert [names(groups.nth(at), "table") for at in range(4)] == [
            ["slow0", "slow1"],
            ["late"],
            ["mended"],
            ["known"],
        ]
        link = groups.first.get_by_role("link", name="See the commits")
        assert link.get_attribute("href") == f"{URL}/compare/c29...c30"
        assert page.locator("#results .spark").count() == 8
        assert filtered(page, "known") == ["known"] and len(sections(page)) == 1


def test_the_banner_is_not_green_when_something_is_wrong(out):
    def every_minute(day):
        return f"2026-01-01T02:{day:02}:00"

    calm, flaky = levels((1, 45)), [*levels((1, 40)), "failed", 1, "failed", 1, "failed"]
    for name, other, fields in [
        ("missing", calm[:20], {"time": every_minute}),
        ("gone", calm[:20], {}),
        ("nan", [*calm[:44], float("nan")], {}),
        ("flaky", flaky, {}),
    ]:
        rows = table(series("calm", calm, **fields), series("t", other, **fields))
        perfscribe("report", rows, "-o", f"{name}.html")
    nights(out, *[{"t": 1}] * 10)
    shutil.copytree(out, "lost")
    record(out, [{"session": {"hostname": "node"}}])
    record("lost", [metric_line("t", 1, gpu_usage=[{"gpu_id": 0, "fault": "lost"}])])
    for folder in [out, Path("lost")]:
        perfscribe("report", folder, "-o", f"{folder.name}.html")
    expected = {
        "missing": "1 of 2 tests missing",
        "gone": "No open regression",
        "nan": "1 test lacking a value",
        "flaky": "1 failing",
        "out": "No verdict",
        "lost": "1 test with a lost GPU",
    }
    with opened("gone.html") as page:
        for name, text in expected.items():
            page.set_content(Path(f"{name}.html").read_text().rpartition("<script>")[0])
            assert headline(page) == text


@in_both_browsers
@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_a_chart_by_keyboard(browser, width):
    values = [*STEP[:10], "failed", *STEP[11:]]
    driver = {"driver": lambda day: "550" if day < 30 else HOSTILE}
    history = stored(
        series(HOSTILE, values, machine="H100", **driver),
        series(HOSTILE, levels((150, 45)), machine=HOSTILE),
    )
    perfscribe("report", history, "--commit-url", URL, "-o", "site")
    with opened("site/index.html", browser, width) as page:
        assert_fits(page)
        page.locator(".group a").first.press("Enter")
        chart, readout = page.locator(".trend svg:focus"), page.locator(".readout")
        drawn = {kind: chart.locator(f".{kind}") for kind in ["line", "mark", "change"]}
        chart.wait_for()
        assert [one.count() for one in drawn.values()] == [2, 1, 1]
        assert "".join(it.get_attribute("d") for it in chart.locator(".failure").all())
        value, *rest = readout.inner_text().split(" · ")
        assert float(value.removesuffix(" ms")) == pytest.approx(STEP[30], rel=1e-4)
        assert rest[:3] == ["H100", "31 Jan 2026, 02:00 UTC", "c29..c30"]
        assert f"the driver changed from 550 to {HOSTILE}" in rest
        assert readout.locator("a").get_attribute("href") == f"{URL}/compare/c29...c30"
        assert_fits(page)

        page.keyboard.press("ArrowLeft")
        assert "30 Jan 2026" in readout.inner_text()
        for key in ["+", "+", "ArrowDown"]:
            page.keyboard.press(key)
        assert readout.inner_text().split(" · ")[1] == HOSTILE
        page.reload()
        assert chart.locator(".dots").first.get_attribute("d").count("M") == 12
        assert f"{HOSTILE} · 30 Jan 2026" in readout.inner_text()
        assert page.locator("img").count() == 0
        page.keyboard.press("0")
        assert chart.locator(".dots").last.get_attribute("d").count("M") >= 44


def test_dragging_zooms():
    perfscribe("report", table(series("t", STEP)))
    with opened("report.html", address="#test=t") as page:
        box = page.locator(".trend svg").bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + 100)
        page.mouse.up()
        assert 10 <= page.locator(".dots").get_attribute("d").count("M") <= 13


def test_a_few_runs_give_charts_but_no_verdict(out):
    perfscribe("report", nights(out, {"t": 1}, {"t": 2}, {"t": 3}))
    with opened("report.html") as page:
        assert page.locator("#verdict").get_attribute("data-worst") == "inconclusive"
        view = open_test(page, "t")
        assert view.locator(".dots").get_attribute("d").count("M") == 3
        assert "Its latest run" in view.inner_text()


@in_both_browsers
def test_a_site_loads_its_tests_and_leaves_no_stale_file(browser):
    for level in [1, 2]:
        rows = table(*(series(f"t[bs:{n}]", [level * n] * 3) for n in range(1, 151)))
        perfscribe("report", rows, "-o", "site")
    index = Path("site/index.html").read_text()
    assert {path.name in index for path in Path("site/perfscribe-data").iterdir()} == {True}
    with opened("site/index.html", browser) as page:
        assert filtered(page, "bs:77") == ["t[bs:77]"]
        view = open_test(page, "t[bs:77]")
        assert view.locator(".readout").inner_text().startswith("154 ms")
        view.get_by_role("link", name="t[bs:*]").click()
        view.locator("svg text").get_by_text("bs", exact=False).first.wait_for()
        assert "latency (ms)" in labels(view)
        assert_fits(page)


@needs_shared
@pytest.mark.parametrize("suite", ["atom", "cudajl", "django", "rocksdb"])
def test_a_real_suite_has_the_regressions_that_the_command_finds(suite):
    rows = pandas.read_csv(f"{SHARED}/data/history/{suite}/series.csv.gz")
    rows = rows[rows.series.isin(rows.series.unique()[:12])]
    run_ids = rows.groupby(["time", "commit"], dropna=False).ngroup()
    rows.assign(name=rows.series, metric="time", run_id=run_ids).to_csv("table.csv")
    changes = found("table.csv")["changes"]
    regressed = {
        one["name"] for one in changes if (one["direction"], one["status"]) == ("worse", "open")
    }
    perfscribe("report", "table.csv")
    with opened("report.html", width=PHONE) as page:
        assert set(filtered(page, "open")) == regressed
        for name in filtered(page, "")[:4]:
            view = open_test(page, name)
            [line] = json.loads(view.locator(".trend").get_attribute("data-chart"))["lines"]
            # The chart chooses a handy unit.
            factors = line["values"] / rows.value[rows.series == name]
            assert factors.max() == pytest.approx(factors.min(), rel=1e-4)
            assert_fits(page)
            page.go_back()
