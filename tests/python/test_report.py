"""The page of one run, in browsers."""

from pathlib import Path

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
from nvbench_files import times, write_nvbench
from paired import METRIC, ab, timed
from simulated import metric_line, nights
from support import perfscribe, record, results
from traces import steps, writing


def line(name, centre, samples=50, gpus=1, **fields):
    readings = [
        {
            "gpu_id": gpu,
            "timestamp": f"2026-03-01T09:{n // 600:02}:{n % 600 / 10:04.1f}",
            "gpu_clock__MHz": 1890 if 20 < n < 30 else 1980,
            "power_draw__W": 699 if n == 37 else 250,
            "gpu_utilization__pct": 97,
            "gpu_temperature__C": 60,
            "throttle_reasons": 4 * (20 < n < 30),
        }
        for n in range(samples)
        for gpu in range(gpus)
    ]
    result = metric_line(name, samples=list(times(0, centre, 20)), unit="ms", **fields)
    return result | {"gpu_samples": readings}


def failed(name, **fields):
    return {"result": {"perf_case_name": name, "state": "failed", **fields}}


def report(*arguments, code=0):
    return perfscribe("report", *arguments, code=code)


@in_both_browsers
@pytest.mark.parametrize(("others", "width"), [(0, PHONE), (300, DESKTOP)])
def test_the_page_by_keyboard(out, browser, others, width):
    Path("t.log").write_text(f">>> stdout for t\n{HOSTILE}\n")
    rest = [metric_line(f"other{n}", 50 + n, unit="ms") for n in range(others)]
    record("base", [line(HOSTILE, 9), line("quick", 2), *rest])
    slow = line(HOSTILE, 12, 30_000, log_file="t.log")
    record(out, [{"session": {"hostname": HOSTILE}}, *rest, slow, line("quick", 2)])
    report(out, "--base", "base")
    with opened("report.html", browser, width) as page:
        assert headline(page) == "1 regression"
        assert page.locator("#machine dd").first.inner_text() == HOSTILE
        for cell in ["name", "key"]:
            box = page.locator(f"#results td.{cell}").first.bounding_box()
            assert box["x"] >= 0 and box["x"] + box["width"] <= width
        assert_fits(page)
        page.get_by_role("button", name="value").press("Enter")
        assert names(page)[:2] == ["quick", HOSTILE]
        assert filtered(page, "regressed") == [HOSTILE]
        view = open_test(page, HOSTILE)
        assert view.locator("pre").inner_text().strip() == HOSTILE
        assert "regressed" in view.locator("table").inner_text()
        assert {"power (W), peak 699", "latency (ms)", "base", "new"} < set(labels(view))
        assert view.locator(".throttled").count() == 4 and "Energy" in view.inner_text()
        assert page.locator("img").count() == 0
        assert_fits(page)

        page.evaluate("history.back()")
        page.wait_for_selector("#results a:focus")
        assert page.get_by_label("Filter").input_value() == "regressed"
        assert page.evaluate("location.hash") == "#sort=value&filter=regressed"


@pytest.mark.parametrize("others", [0, 101])
def test_a_link_opens_the_same_test_after_the_page_is_rewritten(out, others):
    odd = ["a b+c&d=e#f%20g", "größe[🙂]'(1)'*!", "nul\0"]
    rest = [metric_line(f"t{n}", 1, command_str=f"run\0{n}") for n in range(others)]
    record(out, [*(metric_line(name, 1, command_str=f"of {name}") for name in odd), *rest])
    report(out)
    with opened("report.html") as page:
        addresses = []
        for index in range(len(odd)):
            page.locator("#results a").nth(index).click()
            page.wait_for_selector("#view dd")
            addresses.append(page.url)
            page.get_by_role("link", name="Overview").click()
        record(out, [metric_line("earlier", 1), failed("first")])
        report(out)
        for name, address in zip(odd, addresses):
            page.goto("about:blank")
            page.goto(address)
            assert page.locator("#view dd").last.inner_text() == f"of {name}".replace(
                "\0", "\ufffd"
            )
        page.goto(f"{address}gone")
        page.get_by_text("This page has nothing of that name.").wait_for()


def test_the_banner_counts_what_is_missing_or_failed_and_every_row_can_be_reached(out):
    record("base", [metric_line(f"t{n}", 1) for n in range(400)], "--run-id", "monday")
    record(out, [*(metric_line(f"t{n}", 1) for n in range(10)), failed("fresh")])
    report(out, "--base", "base")
    with opened("report.html") as page:
        assert headline(page) == "1 failed, 390 of 401 tests missing"
        assert page.locator("#verdict").get_attribute("data-worst") == "regressed"
        assert "base: 1 run (monday)" in page.locator("#verdict").inner_text()
        assert len(names(page)) == 50
        page.get_by_role("button", name="Show all").press("Enter")
        assert len(set(names(page))) == 401
        page.get_by_role("link", name="1 failed,").click()
        assert names(page) == ["fresh"]
    with opened("report.html", java_script_enabled=False) as page:
        assert page.locator("#results tbody tr:visible").count() == 401


def test_the_filter_and_the_sort(out):
    before = {"m[bs:1]": 100, "m[bs:16]": 100, "rate": 100, "same": 1e6, "broken": 100}
    after = {"m[bs:1]": 120, "m[bs:16]": 50, "rate": 60, "same": 1e6 - 1}
    for folder, values in [("base", before), (out, after)]:
        lines = [
            metric_line(name, value, better="higher" if name == "rate" else "lower")
            for name, value in values.items()
        ]
        record(folder, lines + [metric_line("broken", 1, state="invalid")] * (folder == out))
    report(out, "--base", "base")
    with opened("report.html") as page:
        assert "-0.0%" not in page.locator("#results").inner_text()
        assert filtered(page, "bs:1") == filtered(page, "m[ -bs:16") == ["m[bs:1]"]
        assert filtered(page, "invalid") == filtered(page, "-valid") == ["broken"]
        assert filtered(page, "(") == []
        filtered(page, "valid")
        page.get_by_role("button", name="change").click()
        page.reload()
        assert names(page) == ["rate", "m[bs:1]", "same", "m[bs:16]"]


def test_a_picture_shows_the_runs_that_the_verdict_used(out):
    nights("base", *({"t": value} for value in [100, 101, 99, 100, 100, 102, 98, 100, 100]))
    nights(out, {"t": 130})
    report(out, "--base", "base")
    with opened("report.html", width=PHONE) as page:
        assert headline(page) == "1 regression"
        texts = labels(open_test(page, "t"))
        assert texts[-2:] == ["base: 99.99, 9 runs from 98 to 102", "new: 130, 1 run"]
        assert "the limit of ±5.0% around the base: from 94.99 to 105," in " ".join(texts)
        assert_fits(page)


def test_a_paired_run_shows_its_pairs(out):
    ab(timed(10), timed(12), *METRIC, "--name", "t", code=1)
    rounds = max(result["ab_round"] for result in results(out))
    report(out)
    with opened("report.html") as page:
        assert headline(page) == "1 regression"
        assert open_test(page, "t").locator(".pairs").get_attribute("d").count("M") == rounds


def test_a_crash_has_its_cause_first_and_a_retry_has_the_verdict(out):
    noise = "".join(f"step {n}\n" for n in range(3000))
    Path("t.log").write_text(
        f">>> stderr for t\n{noise}CUDA out of memory\n>>> stdout for t\n{noise}"
    )
    crash = line("crash", 5, state="failed", reason="exit code 1", log_file="t.log")
    record("base", [metric_line("again", 10)])
    record(out, [crash, failed("again", reason="first try"), metric_line("again", 20)])
    report(out, "--base", "base")
    with opened("report.html") as page:
        cause = open_test(page, "crash").locator(".cause")
        assert cause.inner_text().startswith("exit code 1")
        assert cause.inner_text().endswith("CUDA out of memory")
        assert cause.bounding_box()["y"] + cause.bounding_box()["height"] < 800
        page.go_back()
        view = open_test(page, "again")
        assert "regressed" in view.inner_text() and "first try" not in view.inner_text()
        view.locator(".attempt summary").press("Enter")
        assert "first try" in view.inner_text()


def test_throttled_and_lost_gpus_can_be_found(out, sim):
    uneven = line("uneven", 5, samples=10, gpus=2)
    for sample in uneven["gpu_samples"][1::2]:
        sample["gpu_clock__MHz"] = 1960
    record(out, [line("hot", 5, gpus=2), uneven])
    lose = {**sim, "NVML_SIM_LOST_AFTER_MS": "500"}
    run = ["run", "-o", out, "--gpus", "0", "--name", "gone"]
    perfscribe(*run, "--", "sleep", "1", env=lose)
    report(out)
    with opened("report.html") as page:
        assert headline(page) == "1 test with a lost GPU"
        assert set(filtered(page, "lost")) == {"gone"}
        assert "at least" in page.locator("#results").inner_text()
        page.get_by_role("link", name="1 throttled").click()
        assert names(page) == ["hot"]
        texts = labels(open_test(page, "hot"))
        assert {"GPU 0", "GPU 1", "1890"} < set(texts)
        assert "Throttling began at 2 s and lasted 900 ms in all." in " ".join(texts)

        page.go_back()
        filtered(page, "")
        charts = open_test(page, "uneven").locator(".fluid", has_text="SM clock")
        first, second = (
            chart.get_by_text(clock, exact=True).get_attribute("y")
            for chart, clock in zip(charts.all(), ["1980", "1960"])
        )
        assert 0 < float(second) - float(first) < 8, "a panel is 56 pixels high"


def test_a_busy_machine_can_be_found(out):
    timeline = [[1, 2], [2, 85], [3, 60], [], [4]]
    busy = {"busy": True, "other_cpu__pct": 49, "other_cpu_timeline": timeline}
    healthy = [{"gpu_id": 0, "throttle_reasons": ["reliability"]}]
    calm = metric_line("calm", 5, host_usage={"other_cpu__pct": 1}, gpu_usage=healthy)
    session = {"session": {"host_properties": {"cpu_model": "Xeon", "dirty": True}}}
    record(out, [session, metric_line("crowded", 5, host_usage=busy), calm])
    report(out)
    with opened("report.html") as page:
        text = page.locator("body").text_content()
        assert "Xeon" in text and "uncommitted changes" in text
        assert not page.get_by_role("link", name="1 throttled").count()
        page.get_by_role("link", name="1 busy").click()
        assert names(page) == ["crowded"]
        view = open_test(page, "crowded")
        assert "Host: busy, 49% of the CPU went to other processes" in view.inner_text()
        assert "other processes (% of CPU), peak 85" in labels(view)


@in_both_browsers
def test_light_and_dark_and_a_post_processors_plot(out, browser):
    write_nvbench("r.json", {"b": [("s", times(0, 1e-5))]})
    perfscribe("run", "-o", out, "--post", "nvbench:r.json", "--", "true")
    report(out)
    with opened("report.html", browser) as page:
        background = "getComputedStyle(document.body).backgroundColor"
        assert page.evaluate(background) == "rgb(255, 255, 255)"
        page.locator("#theme").press("Space")
        assert page.evaluate(background) == "rgb(15, 19, 24)"
        page.locator("#results a").first.press("Enter")
        page.wait_for_function("document.querySelector('#view img')?.naturalWidth === 1000")


def test_a_traced_test_shows_its_regions_with_their_times_on_a_phone(out):
    solve = "<b>solve" + "_with_a_long_name" * 5
    short = " ".join(f"{100 + 2 * n}+f{n} {101 + 2 * n}-f{n}" for n in range(30))
    with writing("t", 2) as trace:
        for rank in range(2):
            trace.calls(rank, steps(f"0+main 10+{solve} 90-{solve} {short} 170-main"))
    perfscribe("run", "-o", out, "--name", "t", "--post", "otf2:t", "--", "true")
    report(out)
    with opened("report.html", width=PHONE, color_scheme="dark") as page:
        figure = open_test(page, "t").locator("figure", has_text="parts.csv")
        cells = figure.locator("tbody tr").first.locator("td")
        assert cells.first.text_content() == solve and cells.count() == 5
        for cell in cells.all():
            box = cell.bounding_box()
            assert box["x"] >= 0 and box["x"] + box["width"] <= PHONE
        assert figure.locator("tbody tr").count() == 25
        caption = figure.locator(".note").inner_text()
        assert "first 25 of 32 rows" in caption and "summed over all ranks and threads" in caption


def test_scaling_follows_the_filter_marks_a_failure_and_lets_a_line_be_picked(out):
    def result(model, size):
        name, parameters = f"serve[{model}-{size}]", {"model": model, "bs": size}
        if (model, size) == ("llama", 4) or model == "broken":
            return failed(name, parameters=parameters)
        return metric_line(name, size * len(model), parameters=parameters)

    sweep = [result(model, size) for model in ["llama", "qwen", "broken"] for size in [1, 2, 4, 8]]
    record(out, [*sweep, *(metric_line(f"copy/{size}", size) for size in [1, 2])])
    report(out)
    with opened("report.html", width=PHONE) as page:
        previews = page.locator(".previews > div:visible")
        assert previews.count() == 2
        filtered(page, "llama")
        assert previews.count() == 1
        crosses = previews.locator("g:has(> .failure) > title").all_text_contents()
        assert len(crosses) == 5 and "model=llama bs=4: failed" in crosses
        llama = previews.locator(".graph", has_text="model=llama")
        assert llama.locator("path").first.get_attribute("d").count("M") == 2
        assert_fits(page)

        entry = previews.get_by_role("button", name="model=llama")
        entry.click()
        page.mouse.move(0, 0)
        opacity = "graphs => graphs.map(graph => getComputedStyle(graph).opacity < 0.5)"
        assert previews.locator(".graph").evaluate_all(opacity) == [True, False, True]
        entry.press("Enter")
        assert previews.locator(".dimmed").count() == 0


def test_only_plots_within_the_run_directory_are_embedded(out):
    Path("private.svg").write_text("<svg/>")
    outside = ["post/../../private.svg", str(Path("private.svg").resolve())]
    record(out, [metric_line("t", 1, attachments=outside)])
    (out / "post").mkdir()
    report(out)
    assert "<img" not in Path("report.html").read_text()
