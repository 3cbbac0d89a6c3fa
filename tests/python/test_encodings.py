"""Files that are not UTF-8."""

import json
from pathlib import Path

import pytest
from support import perfscribe, results

BENCHMARKS = [{"name": name, "real_time": 5, "time_unit": "s"} for name in ["café", "thé"]]
# The first `é` of each is in line 2.
TEXTS = {
    "a.csv": "perf_case_name,metric_type,perf_metric\ncafé,TIME,5\n",
    "a.yml": "a:\n  perf_case_name: café\n  metric_type: TIME\n  perf_metric: 5\n",
    "a.json": '{"benchmarks":\n' + json.dumps(BENCHMARKS, ensure_ascii=False) + "}",
    "a.xml": '<testsuite>\n<testcase name="café" time="5"/></testsuite>',
}


def save(name, text, encoding):
    Path(name).write_bytes(text.encode(encoding))
    return name


@pytest.mark.parametrize("name", TEXTS)
def test_every_command_warns_of_bytes_that_are_not_utf8(name):
    save(name, TEXTS[name], "cp1252")
    assert results(name)[0]["perf_case_name"] == "caf\ufffd"
    commands = [["show"], ["compare", "--base", name, "--new"], ["report", "-o", "a.html"]]
    is_rabbit = name.endswith((".csv", ".yml"))
    commands += [["validate"], ["export", "-o", "out"]] if is_rabbit else [["import", "-o", "out"]]
    for command in commands:
        done = perfscribe(*command, name)
        lines = (done.stdout + done.stderr).splitlines()
        said = next(line for line in lines if f"{name}:2: " in line and "not UTF-8" in line)
        assert "warning" in said and "save the file as UTF-8" in said


@pytest.mark.parametrize("name", TEXTS)
def test_utf16_needs_its_byte_order_mark(name):
    assert results(save(name, TEXTS[name], "utf-16"))[0]["perf_case_name"] == "café"
    for encoding in ["utf-16-le", "utf-16-be"]:
        for path in [save(name, TEXTS[name], encoding), "."]:
            said = perfscribe("show", path, code=2).stderr
            assert "UTF-16 without a byte order mark; save it as UTF-8" in said


def test_json_that_is_cut_inside_a_character_keeps_its_other_names():
    data = TEXTS["a.json"].encode()
    Path("a.json").write_bytes(data[: data.rindex(b"\xa9")])
    assert [test["perf_case_name"] for test in results("a.json")] == ["café"]
    said = perfscribe("show", "a.json").stderr
    assert "cut off" in said and "UTF-8" not in said


def test_a_space_between_thousands_is_read_in_any_encoding():
    save("a.csv", "perf_case_name;metric_type;perf_metric\nt;TIME;1\xa0234,5\n", "cp1252")
    assert results("a.csv")[0]["metrics"][0]["value"] == 1234.5


def test_a_gate_that_is_not_utf8_is_named():
    save("gate.toml", '[[metric]]\ntest = "café"\nignore = true\n', "cp1252")
    name = save("a.csv", TEXTS["a.csv"], "utf-8")
    said = perfscribe("compare", "--base", name, "--new", name, "--config", "gate.toml").stderr
    assert "gate.toml:2: found bytes that are not UTF-8" in said
