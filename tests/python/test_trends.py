"""The page of trends, in browsers."""

import json
import shutil
from pathlib import Path
from string import ascii_lowercase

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
        series("slow_rate", levels((100, 30), (90, 15)), metric="rate", unit="tok/s"),
        series("late", levels((100, 44), (150, 1))),
        series("mended", levels((100, 10), (120, 12), (100, 23))),
        series("known", levels((100, 16), (130, 29))),
        series("broken", [*levels((1, 39)), *["failed"] * 6]),
        series("retired", levels((100, 6), (150, 12))),
        series("tuned", levels((100, 22), (70, 23))),
        series("absent", levels((1, 43))),
        series("calm", levels((1, 45))),
    )
    perfscribe("history", "accept", history, "known", "--reason", "worth it")
    perfscribe("report", history, "--commit-url", URL)
    with opened("report.html") as page:
        assert headline(page) == (
            "3 tests with an open regression, 1 failing, 1 suspect, 1 of 11 tests missing"
        )
        listed = {
            section.locator("h2").inner_text(): names(section, "table")
            for section in page.locator(".changes").all()
        }
        assert listed == {
            "Open regressions": ["broken", "slow0", "slow1", "slow_rate"],
            "Suspects, too recent to confirm": ["late"],
            "Accepted": ["known"],
            "Fixed": ["mended"],
            "In tests that have stopped": ["retired"],
            "Improvements": ["tuned"],
        }
        slow = page.locator(".group", has_text="slow0")
        assert slow.locator("summary b").inner_text() == "slow0 and 2 others are up to 20% slower"
        link = slow.get_by_role("link", name="See the commits")
        assert link.get_attribute("href") == f"{URL}/compare/c29...c30"
        assert page.locator("#results .spark").count() == 11
        assert filtered(page, "known") == ["known"] and sections(page) == ["Accepted"]

        assert filtered(page, "stopped") == ["retired"]
        assert page.locator(".group:visible td b.warn").all_inner_texts() == ["stopped"]
        assert filtered(page, "improved") == ["tuned"]
        assert filtered(page, "fixed") == ["mended"]
        assert "for 12 days" in page.locator(".group:visible summary").inner_text()
        assert "lasted 12 days" in page.locator("#results").inner_text()
        view = open_test(page, "mended")
        [change] = view.locator("tbody tr").all_inner_texts()
        assert "12 days" in change and "worse" in change
        assert "fixed" in labels(view) and view.locator(".improved").count() == 0

        page.go_back()
        filtered(page, "broken")
        page.locator(".group:visible a").first.click()
        assert view.locator(".readout").inner_text().startswith("failed · 9 Feb 2026")
        assert view.locator("tbody td b").all_inner_texts() == ["open", "failing"]
        assert "NaN" not in view.inner_html()


def test_the_index_is_the_summary_at_every_point_and_headlines_stand_beside_it():
    faster = levels((50, 10), (40, 35))
    history = stored(
        series("decode", STEP, machine="A100"),
        series("decode", levels((80, 25), (160, 15)), first=5, machine="H100"),
        series("prefill", faster, machine="A100", metric="rate", unit="tok/s"),
        series("retired", levels((1, 10), (9, 10)), machine="A100"),
    )
    rule = '[[metric]]\nname = "latency"\ntest = "dec*"\nheadline = true\nmax = 200\n'
    Path("perfscribe.toml").write_text(f'title = "Serving"\n{rule}')
    perfscribe("report", history, "-o", "set.html")
    assert "<h1>Serving</h1>" in Path("set.html").read_text()
    perfscribe("report", history, "--title", HOSTILE)
    with opened("report.html") as page:
        assert page.locator("h1").inner_text() == HOSTILE and page.title().startswith(HOSTILE)
        index, decode = page.locator("#picture figure").all()
        lines = json.loads(index.get_attribute("data-chart"))["lines"]
        assert [line["name"] for line in lines] == ["all machines", "A100", "H100"]
        for day in [7, 20, 31, 44]:
            done = perfscribe("history", "summary", history, "--since", f"c{day}", "--json")
            summary = json.loads(done.stdout)
            for line, own in zip(lines, [summary, *summary["machines"]]):
                assert line["values"][day - 45] == pytest.approx(100 / (1 + own["change"]), 1e-5)
                assert line["counts"][day - 45] == [own["slower"], own["faster"], own["series"]]
        readout = index.locator(".readout").inner_text()
        assert "15 Jan 2026" in readout and "worse: 2 slower and 0 faster, of 3 series" in readout

        finding = page.locator(".group summary").first.bounding_box()
        assert decode.bounding_box()["y"] < finding["y"] < 700
        assert decode.locator(".bound").first.bounding_box()["width"] > 400
        assert_fits(page)
        decode.get_by_role("link", name="decode").click()
        assert "is a bound: 200 ms." in page.locator(".signs").inner_text()


def test_the_filter_finds_what_the_page_says():
    def commit(day):
        return f"{day * 7919:06x}" + "f" * 34

    driver = {"driver": lambda day: "550" if day < 20 else "560"}
    rows = table(
        series("opencv[bs:16]", STEP, commit=commit),
        series("attention", levels((100, 20), (130, 25)), commit=commit, **driver),
        series("broken", [*levels((1, 44)), "failed"], commit=commit),
        series("driver_start", levels((1, 45)), commit=commit),
        *(series(f"calm{letter}", levels((1, 45)), commit=commit) for letter in ascii_lowercase),
    )
    perfscribe("report", rows)
    with opened("report.html") as page:
        page.get_by_role("link", name="All series").click()
        page.mouse.wheel(0, 400)
        page.wait_for_function("document.querySelector('.group').getBoundingClientRect().top < 0")
        page.get_by_label("Filter").evaluate("input => input.focus({preventScroll: true})")
        page.keyboard.type("a")
        tools = page.locator("#tools").bounding_box()
        first = page.locator(".group").first.bounding_box()
        assert tools["y"] + tools["height"] <= first["y"] < 200

        regressed = {"attention", "opencv[bs:16]"}
        for text, expected in {
            "regression": ["attention", "opencv[bs:16]"],
            "failed": ["broken"],
            "driver": ["attention", "driver_start"],
            "open -560": ["opencv[bs:16]"],
            commit(30): ["opencv[bs:16]"],
            "opencv[bs:16]": ["opencv[bs:16]"],
        }.items():
            assert filtered(page, text) == expected
            assert page.locator("#outcome").is_hidden()
            assert page.locator(".group:visible").count() == len(set(expected) & regressed)
        for word in ["regression", "failed", "opencv[bs:16]", commit(30)[:9]]:
            for length in range(1, len(word)):
                assert filtered(page, word[:length]), word[:length]
        assert filtered(page, "bs:1") == ["opencv[bs:16]"]
        assert page.locator("#outcome").inner_text().startswith("No exact match for “bs:1”")
        assert filtered(page, "nowhere") == []
        assert page.locator("#outcome").inner_text() == "Nothing matches “nowhere”."


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_charts_of_a_test_move_together_and_nothing_moves_under_the_pointer(width):
    software = {"software": lambda day: f'{{"torch": "2.{12 + (day >= 22)}"}}'}
    rows = table(
        *(series("t", levels((9, 45)), metric=f"{step}_time", **software) for step in "abc"),
        series("t", STEP[10:], first=10, **software),
    )
    perfscribe("report", rows, "--commit-url", URL)
    with opened("report.html", width=width) as page:
        page.locator(".group a").first.click()
        figure = page.locator(".trend:has(svg:focus)")
        assert figure.locator("figcaption").inner_text().startswith("latency")
        name = page.locator("#view > h2").first.bounding_box()
        assert page.evaluate("scrollY") > 0 and 0 <= name["y"] < 100
        key = page.locator(".signs").inner_text()
        assert "torch changed from 2.12 to 2.13" in key and "driver" not in key

        def runs():
            return {text.split(" · ")[1] for text in page.locator(".readout").all_inner_texts()}

        assert runs() == {"31 Jan 2026, 02:00 UTC"}
        figure = page.locator("#view .trend", has_text="latency")
        box, link = figure.locator("svg").bounding_box(), figure.locator(".readout a")
        page.mouse.click(box["x"] + box["width"] * 0.9, box["y"] + 100)
        [chosen], target = runs(), link.get_attribute("href")
        assert "Feb" in chosen
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 200, steps=3)
        assert "Jan" in figure.locator(".tip").inner_text()
        assert link.get_attribute("href") == target
        link.hover()
        assert link.get_attribute("href") == target and runs() == {chosen}

        button = figure.get_by_role("button", name="Zoom in").bounding_box()
        counts = []
        for _ in range(2):
            page.mouse.click(button["x"] + 10, button["y"] + 10)
            counts.append({it.get_attribute("d").count("M") for it in page.locator(".dots").all()})
        assert counts == [{23}, {12}]

        figure.get_by_role("button", name="Show all runs").click()
        page.locator("#view .trend svg").first.press("Home")
        assert runs() == {"1 Jan 2026, 02:00 UTC"}
        assert figure.locator(".readout").inner_text().startswith("no value")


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
    Path("bound.toml").write_text("[[metric]]\nmax = 0.5\n")
    perfscribe("report", table(series("calm", calm)), "--config", "bound.toml", "-o", "over.html")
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
        "over": "Out of bounds",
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
        one["name"]
        for one in changes
        if (one["direction"], one["status"]) == ("worse", "open")
        and "the test has stopped running" not in one["notes"]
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
            for first, last, _, (low, high) in line["levels"]:
                own = line["values"][first : last + 1]
                assert sum(not low <= value <= high for value in own) <= len(own) / 10 + 2
            assert_fits(page)
            page.go_back()
