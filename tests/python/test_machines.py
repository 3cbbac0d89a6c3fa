"""The machine as a possible cause, as a series' name, and beside other machines."""

import json

from simulated import metric_line
from support import perfscribe, record
from verdicts import codes

BUSY = {"busy": True, "other_cpu__pct": 80}


def night(folder, day, value, host=None, hostname="a", **fields):
    session = {"start_timestamp": f"2026-03-{day:02}T09:00:00", "hostname": hostname}
    line = metric_line("t", value + day % 3 / 100, **{"unit": "ms", "better": "lower", **fields})
    record(folder, [{"session": {**session, "host_properties": host}}, line])


def printed(*arguments, code=None):
    return json.loads(perfscribe(*arguments, "--json", code=code).stdout)


def test_compare_names_a_busy_machine_and_other_settings():
    for day in [1, 2, 3]:
        night(
            "base",
            day,
            10,
            {"cpu_model": "Xeon", "turbo": False},
            host_usage=BUSY if day == 1 else None,
        )
    night("new", 4, 20, {"cpu_model": "EPYC", "turbo": True}, host_usage=BUSY)
    found = printed("compare", "--base", "base", "--new", "new", code=1)
    assert [note for note in found["rows"][0]["notes"] if "busy" in note] == [
        "new ran on a busy machine"
    ]
    for expected in [
        "CPU: Xeon in the base, EPYC",
        "turbo: off in the base, on",
        "was busy in 1 test",
    ]:
        assert expected in " ".join(found["notes"])


def test_older_runs_continue_under_the_cpu_and_the_branch_that_ci_names():
    host = {"cpu_model": "Xeon", "ci_branch": "nightly"}
    for day in range(1, 11):
        night("nights", day, 10)
    for day in range(11, 16):
        night("nights", day, 15, host, hostname=f"runner-{day}", host_usage=BUSY)
    perfscribe("history", "add", "nights", "-o", "kept")
    (change,) = printed("history", "changes", "kept")["changes"]
    assert (change["machine"], round(change["change"], 1)) == ("Xeon", 0.5)
    assert "the machine was busy in the runs after it" in change["notes"]
    assert "Added 0 runs" in perfscribe("history", "add", "nights", "-o", "kept").stdout

    night("nights", 16, 5, {**host, "cpu_model": "EPYC"}, hostname="b")
    perfscribe("history", "add", "nights", "-o", "kept")
    for cpu, base in [("Xeon", 15), ("EPYC", 5)]:
        night(cpu, 20, 15, {"cpu_model": cpu})
        assert round(printed("compare", "--base", "kept", "--new", cpu)["rows"][0]["base"]) == base
    night("M4", 20, 15, {"cpu_model": "M4"})
    found = printed("compare", "--base", "kept", "--new", "M4", code=0)
    assert not found["judged"] and "base_on_other_machine" in codes(found)


def test_machines_side_by_side():
    night("h100", 3, 30, device_subtype="H100")
    night("h100", 6, 10, device_subtype="H100")
    night("b200", 3, 0.004, device_subtype="B200", unit="s")
    record("h100", [metric_line("only here", 1, device_subtype="H100")])
    both = ["compare", "--by", "machine", "h100", "b200"]
    found = printed(*both, code=0)
    assert found["machines"] == ["H100", "B200"]
    assert [(row["values"], row["ratios"]) for row in found["rows"]] == [
        ([1, None], [1, None]),
        ([10, 4], [1, 0.4]),
    ]
    assert printed(*both, "--machine", "B200", "--new-runs", "all")["rows"][1]["ratios"] == [1, 5]
    for text in [perfscribe(*both).stdout, perfscribe(*both, "--markdown").stdout]:
        assert "0.4" in text.partition("\N{MULTIPLICATION SIGN}")[0][-6:]
        assert "regress" not in text
    assert "there is H100" in perfscribe(*both[:-1], code=2).stderr
    assert "no value is from" in perfscribe(*both, "--machine", "A100", code=2).stderr
