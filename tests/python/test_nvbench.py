"""`perfscribe nvbench`."""

import json
import os
import shutil
from pathlib import Path

import matplotlib.image
import numpy
import pytest
import seaborn
from browser import assert_labels_are_clear
from nvbench_files import times, write_nvbench
from support import (
    RESULTS,
    SHARED,
    column,
    metrics_of,
    needs_shared,
    perfscribe,
    results,
    warnings_in,
)

matplotlib.use("Agg")


def described(*paths):
    return json.loads(perfscribe("nvbench", *paths, "--json").stdout)


@pytest.mark.parametrize("hybrid", [False, True])
def test_the_curves_are_seaborns(hybrid):
    states = {
        "plain": times(0, 1e-5),
        "two modes": [*times(1, 1e-5, 700), *times(2, 3e-5, 300)],
        "outliers": [*times(3, 1e-2, 20_000, 1e-5), 1e-9, 5e-2],
        "few": [2, 2.5, 4],
        "not finite": [1, 2, 3, numpy.nan],
    }
    series = described(write_nvbench("r.json", {"b": states.items()}, hybrid=hybrid))["series"]
    data = {name: numpy.asarray(samples, "f4").astype(float) for name, samples in states.items()}
    lines = seaborn.kdeplot(data, ax=matplotlib.figure.Figure().subplots()).lines[::-1]
    assert [one["label"] for one in series] == [f"b {name}" for name in states]
    for one, line, samples in zip(series, lines, data.values()):
        x, density = line.get_data()
        assert one["x"] == pytest.approx(x, rel=1e-9, abs=1e-15)
        assert one["density"] == pytest.approx(density, abs=1e-5 * density.max())
        assert [one["median"], one["p95"], one["p99"]] == pytest.approx(
            numpy.nanpercentile(samples, [50, 95, 99])
        )


def test_modes_are_flagged_but_not_tails_or_a_timers_steps():
    states = {
        "two": [*times(1, 1e-5, 900), *times(2, 1.3e-5, 100)],
        "three": [*times(1, 1e-5), *times(2, 1e-4), *times(3, 1e-3)],
        "steps": numpy.round(times(4, 2e-5, spread=0.04) / 1.024e-6) * 1.024e-6,
        "far": [*times(5, 1e-5, 60), *times(6, 1e-3, 40)],
        "periodic": times(7, 1e-5, 100_000) * (1 + (numpy.arange(100_000) % 13 == 0)),
        "levels": [1e-3] * 500 + [1.009e-3] * 500,
        "constant": [1e-5] * 50,
        "single": [1e-5],
        **{f"tail {seed}": times(seed, 1e-5, 30 + 20 * seed, 0.5) for seed in range(30)},
    }
    series = described(write_nvbench("r.json", {"b": states.items()}))["series"]
    assert {one["state"]: one["modes"] for one in series if one["modes"] > 1} == {
        "two": 2,
        "three": 3,
        "far": 2,
        "periodic": 2,
        "levels": 2,
    }
    assert "2 modes" in perfscribe("nvbench", "r.json").stdout


@pytest.mark.parametrize(
    "recorded", ["/gone/out/r.json-bin", "r.json-bin", "out/r.json-bin", "out\\r.json-bin"]
)
@pytest.mark.parametrize("name", ["r.json", "renamed.json"])
def test_samples_are_found_after_a_move(recorded, name):
    write_nvbench("out/r.json", {"b": [("s", [1, 2, 3])]}, recorded)
    os.rename("out", "moved")
    os.rename("moved/r.json", f"moved/{name}")
    assert [one["median"] for one in described("moved")["series"]] == [2]


def test_a_copy_reads_its_own_samples_and_not_those_at_the_recorded_path(tmp_path):
    write_nvbench("new/r.json", {"b": [("s", [5, 6, 7])]})
    write_nvbench("old/r.json", {"b": [("s", [1, 2, 3])]}, tmp_path / "new/r.json-bin")
    assert [one["median"] for one in described("old", "new")["series"]] == [2, 6]


def test_bad_sample_files_and_bad_json_are_named_and_the_rest_goes_on():
    write_nvbench("r.json", {"b": [(name, [1, 2, 6]) for name in "xyz"]})
    os.remove("r.json-bin/0.bin")
    os.truncate("r.json-bin/1.bin", 8)
    Path("other.json").write_text('{"devices": []}')
    done = perfscribe("nvbench", ".", "--json")
    assert [name in done.stderr for name in ["0.bin", "1.bin", "other.json", "2.bin"]] == [
        True,
        True,
        True,
        False,
    ]
    assert [one["mean"] for one in json.loads(done.stdout)["summaries"]] == [3, 3, None]
    assert "no usable input" in perfscribe("nvbench", "other.json", code=2).stderr


def test_every_state_is_a_result_with_its_samples(out):
    write_nvbench("a.json", {"b": [("N=1", [3e-5, 1e-5, 2e-5]), ("N=1", [4e-5])]})
    write_nvbench("b.json", {"c": [("", [0.5])]}, kind="cpu_only")
    assert warnings_in(perfscribe("nvbench", ".", "--record", out)) == []
    found = [
        (
            one["perf_case_name"],
            {name: metric["samples"] for name, metric in metrics_of(one).items()},
        )
        for one in results(out)
    ]
    assert found == [
        *[
            ("b[N=1]", {"gpu_time": [3e-5, 1e-5, 2e-5]}),
            ("b[N=1#2]", {"gpu_time": [4e-5]}),
            ("b[none]", {}),
        ],
        *[("c", {"cpu_time": [0.5]}), ("c[none]", {})],
    ]
    shutil.rmtree(out)
    perfscribe("run", "-o", out, "--post", "nvbench:a.json", "--", "true")
    assert metrics_of(*results(out))["b.N=1.gpu_time"]["value"] == 2e-5


@needs_shared
def test_public_files_of_every_generation():
    for path in Path(SHARED, "data/nvbench").glob("*/*.json"):
        assert "--jsonbin" in perfscribe("nvbench", path, "-o", "plot.svg").stderr
        summaries = described(path)["summaries"]
        assert len(summaries) == path.read_text().count('"is_skipped"')
        timed = [one for one in summaries if one["skip_reason"] is None]
        assert timed and all(0 < one["mean"] < 1 and one["samples"] for one in timed)
        assert numpy.median([one["noise"] for one in timed if one["noise"]]) < 0.1


@pytest.mark.parametrize("count", [1, 3, 10, 100])
def test_plots_are_small_and_their_labels_clear(count):
    odd = [[*times(0, 1e-5), 5e-2], [1e-5] * 9, [2e-5]]
    for seed, name in enumerate(["before.json", "after.json"]):
        states = [
            (
                f"<b>&T=W{'W' * (n % 7) ** 3} N={n}",
                odd[n] if n < 3 else times(seed, 1e-5 * 1.1**n, spread=0.3),
            )
            for n in range(count)
        ]
        write_nvbench(name, {"alone": [("s", times(seed, 2.0))], "copy " * 40: states})
    perfscribe("nvbench", ".", "-o", "plot.html")
    assert Path("plot.html").stat().st_size < 10**6
    labels = assert_labels_are_clear("plot.html")
    assert count < 100 or sum(" N=35" in label or label == "N=35" for label in labels) == 1
    assert {"time (s)", "s, before.json", "s, after.json"} < set(labels)
    assert any("<b>&T=W N=0" in label for label in labels) and "1 outlier up to 50 ms" in " ".join(
        labels
    )


def test_an_outlier_does_not_flatten_the_peak():
    write_nvbench("r.json", {"b": [("s", [*times(0, 1e-5, 99_999), 5e-2])]})
    perfscribe("nvbench", "r.json", "-o", "plot.png")
    red, _, blue, _ = matplotlib.image.imread("plot.png").T
    is_filled = blue - red > 0.1
    assert 0.05 < is_filled.mean() < 0.5 and is_filled.any(axis=0).mean() > 0.5


def test_samples_of_a_later_run_are_doubted_and_files_are_told_apart(out):
    shutil.copy(write_nvbench("r.json", {"b": [("s", [1, 2, 3])]}), "old.json")
    shutil.rmtree("r.json-bin")
    write_nvbench("r.json", {"b": [("s", [4, 5, 6])]})
    assert [
        "old.json: the samples" in line
        for line in warnings_in(perfscribe("nvbench", ".", "--record", out))
    ] == [True]
    assert column(out / RESULTS, "perf_case_name") == ["b[s old.json]", "b[s r.json]"]


def test_files_keep_the_order_of_the_arguments_and_the_change_is_from_the_first():
    for name, time in [("old.json", 1), ("new.json", 1.5)]:
        write_nvbench(name, {"b": [("s", [time] * 3)]})
    old, new = perfscribe("nvbench", "old.json", "new.json").stdout.splitlines()[2:4]
    assert old.split()[:3] == ["s", "old.json", "3"] and new.split()[1:3] == ["new.json", "+50.0%"]


@needs_shared
def test_real_files_without_samples(out):
    folder = Path(SHARED, "data/nvbench")
    files = [folder / f"g2_2022-01/test_{name}.json" for name in ["ref", "cmp"]]
    assert "page 1 of" in perfscribe("nvbench", *files, "-o", "plot.svg").stderr
    plot = Path("plot.svg").read_text()
    assert 'class="error"' in plot and "fill-opacity" not in plot
    assert int(plot.split('height="')[1].split('"')[0]) < 3500
    perfscribe(
        "nvbench", *files, "--only", "copy_sweep_grid*", "--x", "BlockSize", "-o", "plot.svg"
    )
    assert "mean time (ms)" in assert_labels_are_clear("plot.svg")
    refused = perfscribe("nvbench", *files, "--x", "Size", "-o", "plot.svg", code=2)
    assert "BlockSize" in refused.stderr

    done = perfscribe("nvbench", folder / "g1b_2021-12_examples/throughput.json", "--record", out)
    assert "506.9 GB/s" in done.stdout
    assert metrics_of(results(out)[0])["throughput"]["value"] == pytest.approx(63361083727.6)
