"""What the names of files and folders, and the times of runs, say about which runs count."""

import json
import shutil
from pathlib import Path

import pytest
from simulated import metric_line, nights
from support import perfscribe, record
from verdicts import codes, compared, verdicts

DAYS = [f"2026-03-0{day}" for day in range(1, 5)]


def gbench(path, date=None, **times):
    row = {"iterations": 9, "time_unit": "s"}
    benchmarks = [{"name": name, "real_time": time, **row} for name, time in times.items()]
    context = {"num_cpus": 2, "executable": "./prog", "date": date and f"{date}T01:00:00"}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps({"context": context, "benchmarks": benchmarks}))


def command(folder, time, name, value=1, **fields):
    record(folder, [{"session": {"start_timestamp": time}}, metric_line(name, value, **fields)])


@pytest.mark.parametrize("layout", ["all/{}/a.json", "all/a-{}.json"])
def test_the_new_side_is_not_in_its_own_base(layout):
    for day, value in zip(DAYS, [100, 101, 102, 300]):
        gbench(layout.format(day), a=value)
    latest = Path(layout.format(DAYS[3]))
    shutil.copy(latest, ".")
    for new in [latest, latest.name if latest.parent.name == "all" else latest.parent]:
        (row,) = compared("all", new, code=1)["rows"]
        assert (row["runs"], row["base"]) == ([3, 1], pytest.approx(101, rel=1e-3))


def test_rows_without_a_journal_are_not_in_their_own_base():
    for day, value in zip(DAYS, [100, 101, 102, 300]):
        shutil.rmtree(Path(nights(f"all/{day}", {"a": value})) / "journal")
    assert compared("all", f"all/{DAYS[3]}", code=1)["rows"][0]["runs"][0] == 3


@pytest.mark.parametrize("layout", ["all/{}.json", "all/{}/a.json", "all/bench-{}.json"])
def test_the_night_before_does_not_stand_in_for_an_empty_file(layout):
    for day in DAYS:
        gbench(layout.format(day), day, a=1)
    Path(layout.format(DAYS[3])).write_text("")
    done = perfscribe("compare", "--base", "all", "--new", "all", code=2)
    assert "the new has no result" in done.stderr


@pytest.mark.parametrize(
    "layout",
    [
        "all/{day}/fp{bits}.json",
        "all/fp{bits}-{day}.json",
        "all/{day}/py3.{bits}/out.json",
        "all/fp{bits}/{day}.json",
    ],
)
def test_a_number_that_comes_every_night_tells_files_apart(layout):
    for day, value in zip(DAYS, [100, 101, 102, 300]):
        gbench(layout.format(day=day, bits=8), gemm=value)
        gbench(layout.format(day=day, bits=16), gemm=500)
    report = compared("all", "all", code=1)
    found = [(row["verdict"], row["new"], row["runs"]) for row in report["rows"]]
    assert found == [("regressed", 300, [3, 1]), ("unchanged", 500, [3, 1])]
    assert f"all/{report['runs']['new'][0]}" == layout.format(day=DAYS[3], bits=8)


@pytest.mark.parametrize(
    "layout", ["t{}.json", "report-{}.json", "py3.{}/out.json", "n{}000000.json"]
)
def test_a_number_that_both_sides_have_tells_files_apart(layout):
    for side, values in [("base", [100, 200]), ("new", [300, 200, 400])]:
        for number, value in enumerate(values, 1):
            gbench(f"{side}/{layout.format(number)}", a=value)
    assert list(verdicts("base", "new", code=1).values()) == ["regressed", "new", "unchanged"]


@pytest.mark.parametrize("layout", ["all/{name}-{night}.json", "all/d{night}/{name}.json"])
def test_the_files_of_one_night_belong_together(layout):
    for night, value in enumerate([100, 101, None, 300], 8):
        if value:
            gbench(layout.format(name="a", night=night), a=value)
        gbench(layout.format(name="b", night=night), b=1)
    assert verdicts("all", "all", code=1) == {"a": "regressed", "b": "unchanged"}


@pytest.mark.parametrize("names", [("f3a9c21", "1a2b3c4"), ("before", "after")])
def test_files_that_only_their_times_can_order(names):
    for name, day, value in zip(names, DAYS, [1, 3]):
        gbench(f"dated/{name}.json", day, a=value)
        gbench(f"undated/{name}.json", a=value)
    assert verdicts("dated", "dated", code=1) == {"a": "regressed"}
    done = perfscribe("compare", "--base", "undated", "--new", "undated", code=2)
    assert "is the later run; name the new file" in done.stderr


def test_run_directories_of_a_matrix_are_told_apart():
    for side, value in [("base", 1), ("new", 3)]:
        nights(f"{side}/gcc", {"t": value, "only": 1})
        nights(f"{side}/clang", {"t": 2})
    expected = {"t (gcc)": "regressed", "t (clang)": "unchanged", "only": "unchanged"}
    assert verdicts("base", "new", code=1) == expected
    sides = ["--base", "base/gcc", "base/clang", "--new", "new/gcc", "new/clang"]
    assert "t (gcc)" in perfscribe("compare", *sides, code=1).stdout


def test_networks_that_take_turns_are_told_apart():
    for side, value in [("base", 1), ("new", 3)]:
        record(side, [metric_line("t", value, network_name="llama")])
        record(side, [metric_line("t", 2, network_name="gpt")])
    assert verdicts("base", "new", code=1) == {"t (llama)": "regressed", "t (gpt)": "unchanged"}


def test_flags_that_changed_and_came_back_are_one_test():
    for flags in ["-O2", "-O3", "-O3", "-O2"]:
        record("all", [metric_line("t", 1, flags=flags)])
    assert verdicts("all", "all") == {"t": "unchanged"}


def test_a_night_may_begin_with_a_new_test():
    for day, names in zip(DAYS, ["AB", "NAB"]):
        for minute, name in enumerate(names):
            command("all", f"{day}T01:0{minute}:00", name)
    assert verdicts("all", "all") == {"N": "new", "A": "unchanged", "B": "unchanged"}
    for minute, name in enumerate("NAB"):
        command("all", f"2026-04-20T01:0{minute}:00", name)
    assert set(verdicts("all", "all").values()) == {"unchanged"}


def test_parts_of_different_nights_draw_a_warning():
    nights("base", {"A": 1, "B": 1})
    for day, name in zip(DAYS, "AB"):
        command("new", f"{day}T01:00:00", name)
    assert "batch_of_several_days" in codes(compared("base", "new"))


@pytest.mark.parametrize("pattern", ["*", "*/*.json"])
def test_folders_that_a_shell_lists_are_told_apart(pattern):
    for side, value in [("base", 1), ("new", 3)]:
        gbench(f"{side}/gcc/prog.json", a=value)
        gbench(f"{side}/clang/prog.json", a=2)
    sides = ["--base", *Path("base").glob(pattern), "--new", *Path("new").glob(pattern)]
    text = perfscribe("compare", *sides, code=1).stdout
    assert text.splitlines()[1].split()[:3] == ["regressed", "a", "(gcc/prog)"]


def test_a_night_within_the_base_has_the_names_of_the_others():
    for night, value in enumerate([1, 1, 3]):
        gbench(f"all/d{night}/x.json", shared=value, x=1)
        gbench(f"all/d{night}/y.json", shared=2, y=1)
    assert verdicts("all", "all/d2", code=1) == verdicts("all", "all", code=1)
