"""`perfscribe vacc`."""

import gzip
import json
import os
from pathlib import Path

import pytest
from logs import event, tagged, write
from oracles import perfetto, script, strict_json
from support import metrics_of, perfscribe, results, warnings_in


def test_the_trace_is_the_scripts_as_strict_json():
    lines = [line for n in range(9000) for line in [tagged(event(n, args={"é": [n]})), "other\n"]]
    write("logs/deep/vacc_7.log", lines)
    write("logs/vacc_8.log", ["no events\n"])
    os.mkdir("theirs")
    script("vacc_trace.py", "../logs", cwd="theirs")
    perfscribe("vacc", "logs")
    for name in ["trace_7.json", "trace_8.json"]:
        assert strict_json(name) == json.loads(Path("theirs", name).read_text()[:-3] + "]")


def test_every_good_event_survives_and_perfetto_loads_it():
    events = [event(n) for n in range(8)]
    write(
        "logs/vacc_7.log",
        [
            tagged(events[0], "\r\n"),
            "\x1b[32m" + tagged(events[1], ",\x1b[0m\n"),
            tagged(events[2], ",") + tagged(events[3], "," + json.dumps(events[4]) + "\n"),
            tagged(event(99))[:-20] + "\n",
            tagged(event(99))[:-20] + tagged(events[5]),
            tagged(event(99, dur=float("nan"))),
            b"\xff" + tagged(events[6]).encode().replace(b"op0", b"op\xe9"),
            tagged(events[7] | {"name": "LOG_TRACE: {"}),
            tagged(event(99))[:-3],
        ],
    )
    events[6]["name"], events[7]["name"] = "op\ufffd", "LOG_TRACE: {"
    said = warnings_in(perfscribe("vacc", "logs", "-o", "traces"))
    assert [line.split(": ")[2] for line in said] == [f"logs/vacc_7.log:{n}" for n in [4, 5, 6, 9]]
    assert strict_json("traces/trace_7.json")[10:] == events
    query = (
        "select count(*), thread.name from slice "
        "join thread_track t on track_id = t.id join thread using (utid)"
    )
    assert perfetto("traces/trace_7.json", query) == [[["8", "vacc-dlc"]]]


def test_rotated_files_keep_their_order_and_a_cut_gzip_gives_its_start():
    for n, name in enumerate(["7.log", "7.1.log", "7.log.2", "7.10.log"]):
        write(f"logs/vacc_{name}", [tagged(event(n))])
    packed = gzip.compress("".join(tagged(event(n)) for n in range(4, 5000)).encode())
    write("logs/vacc_7.11.log.gz", [packed[: len(packed) // 2]])
    Path("logs/vacc_9.log").symlink_to("gone")
    said = perfscribe("vacc", "logs").stderr
    assert "vacc_9.log" in said and "cannot read further" in said
    events = strict_json("trace_7.json")[10:]
    assert len(events) > 2000 and events == [event(n) for n in range(len(events))]


def test_names_without_a_numeric_pid_and_merging():
    for name, pid in [("vacc.log", 31), ("vacc_main.log", 32), ("vacc_033.log", 33)]:
        write(f"logs/{name}", [tagged(event(0, pid))])
    perfscribe("vacc", "logs")
    for name, pid in [("vacc", 31), ("main", 32), ("033", 33)]:
        assert {one["pid"] for one in strict_json(f"trace_{name}.json")} == {pid}
    perfscribe("vacc", "logs", "--merge", "-o", "one")
    assert (
        os.listdir("one") == ["trace_merged.json"]
        and len(strict_json("one/trace_merged.json")) == 33
    )
    assert perfetto("one/trace_merged.json", "select count(distinct track_id) from slice") == [
        [["3"]]
    ]


def values(out):
    return {
        name: one["value"]
        for name, one in metrics_of(*results(out)).items()
        if "part_of" not in one
    }


@pytest.mark.parametrize("order", ["start", "end"])
def test_self_time_and_the_slowest_process(out, order):
    for pid, scale in [(7, 1), (8, 3)]:
        slices = [("step", 0, 100_000)]
        for start in range(0, 100_000, 10):
            slices += [("layer", start, 8), ("kernel", start + 1, 2), ("kernel", start + 4, 3)]
        if order == "end":
            slices.sort(key=lambda it: it[1] + it[2])
        events = [
            event(0, pid, name=name, ts=1_772_355_600_000_000 + scale * ts, dur=scale * dur)
            for name, ts, dur in slices
        ]
        write(f"logs/vacc_{pid}.log", map(tagged, events))
    assert "300 ms (75%) in 8" in perfscribe("vacc", "logs", "--record", out).stdout
    found = values(out)
    assert [found[f"op.{name}.self_time"] for name in ["step", "layer", "kernel"]] == [80, 120, 200]
    assert found["thread.vacc-dlc.self_time"] == 400 and found["slowest_process_time"] == 300
    assert found["op.kernel.slowest_process_time"] == 150


def test_metrics_by_thread_and_operation(out):
    pair = [
        {"name": "step", "ph": phase, "pid": 7, "tid": 1, "ts": time}
        for phase, time in [("B", 0), ("E", 2000)]
    ]
    write("logs/vacc_7.log", map(tagged, [pair[0], *map(event, range(7)), pair[1]]))
    perfscribe("vacc", "logs", "--record", out, "--top", "2")
    assert metrics_of(*results(out))["calls:operator:op1"]["value"] == 2
    assert {name: it for name, it in values(out).items() if "self_time" not in name} == {
        **{"thread.megatron.count": 1, "thread.megatron.total_time": 2.0},
        **{"thread.vacc-dlc.count": 7, "thread.vacc-dlc.total_time": 0.0315},
        **{
            "op.step.count": 1,
            "op.step.total_time": 2.0,
            "op.op0.count": 3,
            "op.op0.total_time": 0.0135,
        },
    }


def test_a_line_past_the_limit_costs_only_itself():
    write(
        "logs/vacc_7.log",
        [tagged(event(0)), "x" * (20 << 20) + "\n", tagged(event(1)), "LOG_TRACE: {\n"],
    )
    said = perfscribe("vacc", "logs").stderr
    assert (
        "vacc_7.log:2: skipped the rest of a line of over 8 MiB" in said and "vacc_7.log:4:" in said
    )
    assert len(strict_json("trace_7.json")) == 12


def test_no_usable_input_writes_nothing():
    write("logs/vacc_7.log", ["quiet\n"])
    assert "vacc_7.log has no event" in perfscribe("vacc", "logs", code=2).stderr
    assert "No such file" in perfscribe("vacc", "absent", code=2).stderr
    assert os.listdir() == ["logs"]


def test_an_unreadable_log_leaves_its_earlier_trace():
    write("trace_7.json", ["[1]"])
    write("logs/vacc_7.log.gz", [gzip.compress(tagged(event(0)).encode())[:20]])
    write("logs/vacc_8.log", [tagged(event(0), '; {"lost": 1}\n')])
    assert "vacc_8.log:1: skipped text" in perfscribe("vacc", "logs").stderr
    assert strict_json("trace_7.json") == [1]


def test_operations_stay_apart_and_a_late_one_is_found_among_many(out):
    names = ["aten::add", "aten::add_", "x" * 300, "x" * 301]
    many = [event(n, name=f"n{n}") for n in range(60_000)]
    write("logs/vacc_7.log", map(tagged, many + [event(0, name=name, dur=99) for name in names]))
    assert "50000 names" in perfscribe("vacc", "logs", "--record", out, "--top", "4").stderr
    counts = [
        name
        for name in metrics_of(*results(out))
        if name.startswith("op.") and name.endswith(".count")
    ]
    assert len(counts) == 4 and counts[:2] == ["op.aten.add.count", "op.aten.add_.count"]
