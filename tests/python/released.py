"""Describes what is installed, one fact to a line, as tests/fixtures/released describes 0.1.0."""

import importlib
import inspect
import json
import re
import time
from pathlib import Path
from subprocess import PIPE
from xml.etree import ElementTree

from logs import event, tagged, write
from nvbench_files import summary, times, write_nvbench
from released_journals import CASES, DIRECTORIES
from simulated import metric_line, nights
from suites import run_pytest
from support import FIXTURES, METRICS, SAMPLES, perfscribe, record, start

RELEASED = FIXTURES / "released"
# Scripts compare the values of these keys too.
WORDS = ["verdict", "evidence", "better", "severity", "state", "outcome"]


def released(name):
    lines = (RELEASED / f"{name}.txt").read_text().splitlines()
    assert lines
    return lines


def defaults():
    """The default and the environment variable of each argument, by the help."""
    for command in sorted({line.split()[0] for line in released("defaults")}):
        text = perfscribe(command, "--help").stdout
        start = r"^(?:  -\w, | {6}(?=--)|  (?=[<\[]))(--[\w-]+|\S)"
        _, *parts = re.split(start, text, flags=re.M)
        for name, described in zip(parts[::2], parts[1::2]):
            for kind, value in re.findall(r"\[(default|env):\s+(\S+?)=?\](?!\])", described):
                yield f"{command} {name if name.startswith('--') else 'ARGUMENT'} {kind} {value}"


def shape(path, value):
    yield f"{path} {type(value).__name__}"
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from shape(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from shape(f"{path}[]", inner)
    elif isinstance(value, str) and path.rpartition(".")[2] in WORDS:
        yield f"{path} = {value}"


def printed(*arguments):
    return shape(arguments[0], json.loads(perfscribe(*arguments, "--json", code=None).stdout))


def written(name, path):
    return shape(name, json.loads(Path(path).read_text()))


def show(sim):
    perfscribe("record", RELEASED / "every-field.jsonl", "-o", "every")
    for profile in ["mig", "old-driver"]:
        perfscribe("run", "-o", "live", "--", "true", env={**sim, "NVML_SIM_PROFILE": profile})
    files = [FIXTURES / "journal-v1" / name for name in ["", SAMPLES, METRICS]]
    for path in ["every", "live", *files, *(DIRECTORIES / name for name in CASES)]:
        yield from printed("show", path)


def compare(_):
    base = {"slower": 10, "faster": 10, "same": 10, "unclear": 10, "gone": 10, "fails": 10}
    new = {"slower": 20, "faster": 5, "same": 10, "unclear": 11, "added": 10}
    noise = {"unclear": 2}
    runs = [{name: 10 + step * noise.get(name, 0.01) for name in base} for step in [-1, 0, 1, 0]]
    nights("base", *runs)
    lines = [metric_line(name, value) for name, value in new.items()]
    record("new", [*lines, metric_line("fails", 10, state="failed")])
    for side, centre in [("one", 10), ("other", 20)]:
        samples = [centre + n / 100 for n in range(20)]
        lines = [metric_line("t", samples=samples, unit="tok/s", better="higher", rank=1)]
        session = {"session": {"nvidia_driver_version": side}}
        record(side, [session, *lines, metric_line("single", centre)])
    baseline = DIRECTORIES / "ranks" / METRICS
    for sides in [("base", "new"), ("one", "other"), (baseline, baseline)]:
        yield from printed("compare", "--base", sides[0], "--new", sides[1])


def validate(_):
    header, row, *_ = (FIXTURES / "journal-v1" / SAMPLES).read_text().splitlines()
    bad = row.replace("250.0", "much") + "\n"
    write(f"bad/{SAMPLES}", [header + "\n", bad, bad])
    write(f"odd/{SAMPLES}", ["\ufeff", header.replace(",", ";"), "\n", row.replace(",", ";"), "\n"])
    write(f"bad/{METRICS}", [])
    for path in ["bad", "odd", DIRECTORIES / "recovered"]:
        yield from printed("validate", path)


def nvbench(_):
    path = write_nvbench("a.json", {"b": [("s", times(0, 1e-5)), ("summarised", times(1, 1e-5))]})
    content = json.loads(path.read_text())
    figures = [
        summary(f"nv/cold/time/gpu/{tag}", value=0.5) for tag in ["median", "stdev/relative"]
    ]
    content["benchmarks"][0]["states"][1]["summaries"][2:] = figures
    path.write_text(json.dumps(content))
    # Here `state` is a name from the input.
    return (fact for fact in printed("nvbench", path) if " = " not in fact)


def serve(sim):
    write("said.log", ["said\n"])
    write("vacc/vacc_7.log", [tagged(event(0))])
    metrics = [{"name": "latency", "value": 1.5}]
    both = {"stdout": "said", "stderr": "warned", "metrics": metrics, "fields": {"flags": "-O"}}
    requests = [
        {"op": "open", "worker": False},
        {"op": "capture", "stdout": "said.log", "stderr": "said.log"},
        {"op": "start", "test": 1, "result": {"perf_case_name": "a"}, "gpus": "0"},
        {"op": "update", "test": 1, **both},
        {"op": "pause"},
        {"op": "resume", "test": 1},
        {"op": "begin_block", "test": 1, "block": 1},
        {"op": "post", "test": 1, "input": "vacc:vacc"},
        {"op": "end_block", "block": 1},
        {"op": "end_block", "block": 2},
        {"op": "finish", "test": 1, "defaults": {"framework": "f"}, **both},
        {"op": "start", "test": 2, "result": {"perf_case_name": "b"}},
        {"op": "finish", "test": 2, "outcome": "skipped", "reason": "why"},
        {"op": "start", "test": 3, "result": {"perf_case_name": "c"}},
        {"op": "close"},
        {"op": "write_csv", "path": "./a.csv", "columns": ["a"], "rows": [{"a": 1}]},
        {"op": "write_yaml", "path": "./a.yml", "content": {"a": 1}, "overwrite": True},
        {"op": "get_log", "path": "said.log"},
        {"op": "raw_result", "path": "said.log", "return_code": 0, "full": True},
        {"op": "unknown"},
    ]
    with start("serve", env=sim, stdin=PIPE, stdout=PIPE, text=True) as server:
        yield from shape("hello", json.loads(server.stdout.readline()))
        for number, request in enumerate(requests):
            op = request["op"]
            if op == "end_block":
                # A shorter block gets no energy.
                time.sleep(1.0 if request["block"] == 1 else 0)
            print(json.dumps({**request, "id": number}), file=server.stdin, flush=True)
            reply = json.loads(server.stdout.readline())
            assert ("error" in reply) == (op == "unknown"), reply
            # Any reply may carry warnings, and only those of `close` are certain.
            if op != "close":
                reply.pop("warnings", None)
            yield from shape(op, reply)


def elements(path, element):
    path = f"{path}/{element.tag}"
    yield from [path, *(f"{path} @{name}" for name in element.attrib)]
    if element.tag == "property":
        yield f"{path} @name = {element.get('name')}"
    for child in element:
        yield from elements(path, child)


def export(_):
    lines = [
        {"session": {"hostname": "node-7"}},
        metric_line("a::t", samples=[1.5, 2.5], unit="ms", better="lower", total_time=2),
        metric_line("a::rate", samples=[1.5, 2.5], unit="tok/s", better="higher"),
        metric_line("a::failed", 1, state="failed"),
        {"result": {"perf_case_name": "a::skipped", "outcome": "skipped"}},
    ]
    record("out", lines)
    junit, bencher = [perfscribe("export", "out", "--to", to).stdout for to in ["junit", "bencher"]]
    yield from elements("junit", ElementTree.fromstring(junit))
    yield from shape("bencher", json.loads(bencher))
    perfscribe("export", "out", "--to", "github-benchmark")
    for tool in ["customSmallerIsBetter", "customBiggerIsBetter"]:
        yield from written(tool, f"{tool}.json")


def traces(_):
    perfscribe("otf2", FIXTURES / "otf2/plain", "--chrome", "chrome.json")
    yield from written("otf2", "chrome.json")
    perfscribe("vacc", write("vacc_7.log", [tagged(event(0))]))
    yield from written("vacc", "trace_7.json")


def schema(_):
    return (line.split()[0] for line in perfscribe("schema").stdout.splitlines())


OUTPUTS = [show, compare, validate, nvbench, serve, export, traces, schema]


def signature(path, function):
    """A parameter may be added if it has a default and moves no other."""
    parameters = inspect.signature(function).parameters.values()
    for place, one in enumerate(parameters):
        if one.kind in [one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD]:
            yield f"{path} takes {one.name} at {place}"
        if one.kind in [one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY]:
            yield f"{path} takes {one.name} by name"
        if one.kind is one.VAR_KEYWORD:
            yield f"{path} takes any name"
        if one.default is not one.empty:
            yield f"{path} has {one.name}={one.default!r}"
    named = [one for one in parameters if one.kind not in [one.VAR_POSITIONAL, one.VAR_KEYWORD]]
    yield f"{path} requires {[one.name for one in named if one.default is one.empty]}"


def members(path, owner):
    for name in [name for name in dir(owner) if not name.startswith("_")]:
        inner, value = f"{path}.{name}", getattr(owner, name)
        if inspect.isclass(value) and value.__module__.startswith("perfscribe"):
            yield f"{inner} is a class"
            yield from (f"{inner} extends {base.__name__}" for base in value.__mro__[1:-1])
            if not issubclass(value, Exception):
                yield from [*signature(inner, value), *members(inner, value)]
        elif inspect.isfunction(value):
            yield from signature(inner, value)
        elif isinstance(value, list):
            yield from (f"{inner} holds {item!r}" for item in value)
        elif isinstance(value, property):
            yield f"{inner} is a property"
        elif isinstance(value, (str, bool, float, type(None))):
            yield f"{inner} = {value!r}"


def python_names():
    for name in ["perfscribe", "perfscribe.data_export"]:
        module = importlib.import_module(name)
        yield from (f"{name} exports {export}" for export in getattr(module, "__all__", []))
        yield from members(name, module)


def plugin_names():
    text = run_pytest("--help")
    for option, sign in re.findall(r"^  (--perfscribe[\w-]*)(=?)", text, re.M):
        yield f"option {option}{' VALUE' if sign else ''}"
    yield from (f"ini {key}" for key in re.findall(r"^  (perfscribe\w* \(\w+\))", text, re.M))
    markers = re.findall(
        r"^@pytest\.mark\.(perfscribe\w*)\((.*?)\):", run_pytest("--markers"), re.M
    )
    for marker, parameters in markers:
        yield from (f"marker {marker} takes {one}" for one in parameters.split(", "))
    fixtures = re.findall(r"^(perfscribe\w*) ", run_pytest("--fixtures"), re.M)
    yield from (f"fixture {name}" for name in fixtures)
