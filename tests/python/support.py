"""What the tests share: the binary, and readers that are independent of it."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
BINARY = Path(sys.executable).with_name("perfscribe")
SHARED = os.environ.get("PERFSCRIBE_CONFORMANCE")
needs_shared = pytest.mark.skipif(not SHARED, reason="PERFSCRIBE_CONFORMANCE is not set")

RESULTS = "perf_test_results.csv"
SAMPLES = "gpu_monitoring.csv"
SESSIONS = "session_properties.csv"
METRICS = "perf_script_test_results.csv"
RESULTS_YAML = "test_results.yml"
METRICS_YAML = "perf_script_test_results.yaml"
SESSION_YAML = "session_data.yml"
GROWING = [RESULTS, SAMPLES, METRICS, RESULTS_YAML, METRICS_YAML]


def perfscribe(*arguments, code=0, env=None, **options):
    """Runs the binary to its end, and checks its exit code unless that is None."""
    done = subprocess.run(
        [BINARY, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        **({"stdin": subprocess.DEVNULL} if "input" not in options else {}),
        **options,
    )
    assert "panicked" not in done.stderr
    assert code is None or done.returncode == code, done.stderr
    return done


def start(*arguments, env=None, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
    environment = {**os.environ, **(env or {})}
    return subprocess.Popen([BINARY, *map(str, arguments)], env=environment, **options)


def jsonl(lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def record(out, lines, *arguments, code=0):
    return perfscribe("record", "-o", out, *arguments, input=jsonl(lines), code=code)


def result_line(name, samples=0, **fields):
    readings = [
        {"gpu_id": 0, "timestamp": f"2026-03-01T09:00:{n % 60:02}.{n + 1:06}", "power_draw__W": n}
        for n in range(samples)
    ]
    metrics = [{"name": "latency", "value": 1.5}]
    result = {"perf_case_name": name, "state": "valid", "metrics": metrics, **fields}
    return {"result": result, "gpu_uuid": "GPU-1", "gpu_samples": readings}


def rows(path):
    """A CSV file's rows, each of which must be whole."""
    with open(path, newline="", encoding="utf-8") as file:
        header, *body = csv.reader(file, strict=True)
    assert {len(row) for row in body} <= {len(header)}
    return [dict(zip(header, row)) for row in body]


def column(path, name):
    return [row[name] for row in rows(path)]


class UniqueKeyLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
    def construct_mapping(self, node, deep=False):
        mapping = super().construct_mapping(node, deep)
        assert len(mapping) == len(node.value), "a key is repeated"
        return mapping


def load_yaml(path):
    return yaml.load(Path(path).read_bytes(), UniqueKeyLoader)


def assert_same_files(ours, theirs):
    for name in [RESULTS, SAMPLES, SESSIONS]:
        assert (ours / name).read_bytes() == (theirs / name).read_bytes(), name
    for name in [RESULTS_YAML, SESSION_YAML]:
        # repr tells types, key order and NaN apart, which == does not.
        loaded = [repr(yaml.safe_load((folder / name).read_bytes())) for folder in (ours, theirs)]
        assert loaded[0] == loaded[1], name


def runs(out):
    return json.loads(perfscribe("show", out, "--json").stdout)["runs"]


def results(out):
    return [result for run in runs(out) for result in run["results"]]


def metrics_of(result):
    return {metric["name"]: metric for metric in result.get("metrics", [])}


def snapshot(out, names=GROWING):
    return {name: (out / name).read_bytes() for name in names if (out / name).exists()}


def agreed_names(out, order=list):
    """The tests in the views, after checking that all views and the journal tell one story."""
    journaled = [result for result in results(out) if "state" in result]
    names = column(out / RESULTS, "perf_case_name") if journaled else []
    assert sorted(names) == sorted(result["perf_case_name"] for result in journaled)
    if not names:
        return names
    entries = load_yaml(out / RESULTS_YAML)
    listed = [entry["test_description"]["perf_case_name"] for entry in entries.values()]
    assert order(listed) == order(names)
    lists = [gpu for entry in entries.values() for gpu in entry["monitor_data"]["gpu"].values()]
    assert sum(map(len, lists)) == len(rows(out / SAMPLES))
    count = sum(len(metrics_of(result)) for result in journaled if result["state"] == "valid")
    if count:
        assert len(rows(out / METRICS)) == len(load_yaml(out / METRICS_YAML)) == count
    return names


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def journal_text(out):
    return "".join(path.read_text() for path in sorted(out.glob("journal/*.jsonl")))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def warnings_in(done):
    return [line for line in done.stderr.splitlines() if line.startswith("perfscribe: warning")]
