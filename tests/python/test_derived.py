"""Metrics that are worked out from others."""

import json
from pathlib import Path

import pytest
from simulated import metric_line
from support import METRICS, column, metrics_of, perfscribe, record, results

TOKENS = ["--metric", r"tokens=made (\d+)"]
PER_JOULE = ["--derive", "per_joule:tok/J:higher=tokens/gpu_energy"]
WATTS = 250.125 + 260.125
CONFIG = """
[[derived]]
name = "per_joule"
unit = "tok/J"
better = "higher"
expression = "tokens / gpu_energy"

[[derived]]
name = "per_second"
better = "higher"
expression = "tokens / {time taken}"
"""


def run(out, env, seconds, *options, code=0):
    command = ["--shell", "--", f"sleep {seconds}; echo made 1000"]
    return perfscribe("run", "-o", out, *TOKENS, *options, *command, env=env, code=code)


def test_energy_is_that_of_one_run_and_all_gpus(out, sim):
    options = ["--derive", "watts:W=gpu_mean_power", "--derive", "memory=gpu_peak_memory"]
    options += ["--derive", "rate=tokens/wall_time", "--derive", "twice=2*rate"]
    run(out, sim, 0.5, *PER_JOULE, *options, "--repeat", 3, "--threshold", "per_joule=0.2")
    found = metrics_of(results(out)[0])
    seconds = found["wall_time"]
    assert found["per_joule"]["value"] == pytest.approx(1000 / WATTS / seconds["value"], rel=0.1)
    assert found["watts"]["value"] == pytest.approx(WATTS, rel=0.1)
    assert found["memory"]["value"] == 4000 + 4001
    assert found["twice"]["samples"] == pytest.approx([2000 / one for one in seconds["samples"]])
    thresholds = dict(zip(column(out / METRICS, "metric_type"), column(out / METRICS, "threshold")))
    assert thresholds["per_joule"] == "-0.2"


@pytest.mark.parametrize(
    ("seconds", "settings", "options", "reason"),
    [
        (0, {}, [], "takes a test of 1 s or more"),
        (0, {}, ["--gpus", "none"], "no GPU usage"),
        (0, {"LOST_AFTER_MS": "0", "FAULT_DEVICE": "1"}, [], "partial"),
        (0, {}, ["--repeat", 2, "--prepare", "sleep 1"], "between the runs"),
    ],
)
def test_a_partial_operand_gives_a_note(out, sim, seconds, settings, options, reason):
    env = {**sim, **{f"NVML_SIM_{name}": value for name, value in settings.items()}}
    assert reason in run(out, env, seconds, *PER_JOULE, *options).stderr
    (result,) = results(out)
    assert result["state"] == "valid"
    assert "per_joule" not in metrics_of(result)
    assert reason in result["omissions"][0]


@pytest.mark.parametrize(
    ("definition", "error"),
    [
        ("rate=tokns/wall_time", "did you mean tokens?"),
        ("tokens=2*wall_time", "a metric tokens already"),
        ("rate=tokens/", "at the end"),
        ("rate=5", "names no metric"),
        ("rate", "NAME[:UNIT"),
    ],
)
def test_a_wrong_definition_runs_nothing(out, definition, error):
    assert error in run(out, {}, 0, "--derive", definition, code=2).stderr
    assert not out.exists()


def test_ab_judges_it(out):
    sides = ["--base", "echo made 1000", "--new", "echo made 500", "--gpus", "none", "--json"]
    options = [*TOKENS, "--derive", "cost::lower=1/tokens", "--only", "cost"]
    (row,) = json.loads(perfscribe("ab", "-o", out, *sides, *options, code=1).stdout)["rows"]
    assert (row["metric"], row["verdict"], row["change"]) == ("cost", "regressed", pytest.approx(1))


def night(folder, joules, seconds=2, method="counter", day=1):
    gpu = {"energy__J": joules, "energy_method": method, "sampled__sec": 2}
    metrics = [{"name": "tokens", "value": 1000}, {"name": "time taken", "value": seconds}]
    result = {"perf_case_name": "t", "state": "valid", "metrics": metrics, "gpu_usage": [gpu]}
    session = {"start_timestamp": f"2026-03-{day:02}T09:00:00"}
    record(folder, [{"session": session}, {"result": result}])


def test_the_config_derives_for_runs_that_are_recorded_already():
    def compare(new, code):
        sides = ["--base", "base", "--new", new, "--config", "gate.toml", "--json"]
        found = json.loads(perfscribe("compare", *sides, code=code).stdout)
        return {row["metric"]: row for row in found["rows"]}["per_joule"], " ".join(found["notes"])

    Path("gate.toml").write_text(CONFIG)
    for joules in [500, 501, 499]:
        night("base", joules)
    night("hungry", 1000, day=2)
    row, _ = compare("hungry", 1)
    assert (row["verdict"], row["unit"], row["new"]) == ("regressed", "tok/J", 1)
    night("other", 1000, method="integrated_power", day=2)
    row, notes = compare("other", 0)
    assert row["verdict"] == "missing"
    assert "no per_joule: a GPU gave no reading for gpu_energy, in 1 result" in notes
    Path("gate.toml").write_text(CONFIG.replace("tokens / gpu", "tokens // gpu"))
    done = perfscribe("compare", "--base", "base", "--new", "base", "--config", "gate.toml", code=2)
    assert 'derived metric "per_joule": expected a number' in done.stderr


def test_a_history_derives_from_its_metrics_and_stores_what_needs_gpus():
    def changed():
        done = perfscribe(
            "history", "changes", "kept", "--config", "gate.toml", "--json", code=None
        )
        return {change["metric"] for change in json.loads(done.stdout)["changes"]}, done.stderr

    Path("gate.toml").write_text(CONFIG)
    for day in range(1, 17):
        night(
            "nights",
            (500 if day < 10 else 700) + day % 3,
            (2 if day < 10 else 3) + day % 3 / 100,
            day=day,
        )
    perfscribe("history", "add", "nights", "-o", "kept")
    metrics, warnings = changed()
    assert metrics == {"time taken", "per_second"}
    assert "no per_joule: there is no GPU usage" in warnings
    perfscribe("history", "add", "nights", "-o", "kept", "--config", "gate.toml")
    assert changed()[0] == {"time taken", "per_second", "per_joule"}


def test_an_operand_that_only_some_runs_gave_is_partial(out):
    script = "echo a 2; [ -e seen ] || echo b 1; touch seen"
    metrics = ["--metric", r"a=a (\d)", "--optional-metric", r"b=b (\d)", "--derive", "r=a/b"]
    done = perfscribe("run", "-o", out, "--repeat", 3, *metrics, "--", "sh", "-c", script)
    assert "b is partial, since only 1 of 3 runs gave it" in done.stderr
    assert "r" not in metrics_of(*results(out))


def test_more_for_each_joule_is_better():
    for folder, value in [("base", 4), ("new", 2)]:
        names = [{"metric": "tokens_per_joule"}, {"metric": "yield", "unit": "tok/J"}]
        record(folder, [metric_line(it["metric"], value, **it) for it in names])
    done = perfscribe("compare", "--base", "base", "--new", "new", "--json", code=1)
    assert [row["verdict"] for row in json.loads(done.stdout)["rows"]] == ["regressed"] * 2
