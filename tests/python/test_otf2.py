"""`perfscribe otf2`."""

import collections
import json
import os
import random
import re
import resource
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import otf2
import pytest
from oracles import perfetto, script, strict_json
from support import (
    FIXTURES,
    SHARED,
    metrics_of,
    needs_shared,
    perfscribe,
    results,
    rows,
    warnings_in,
)
from traces import steps, writing

MADE = FIXTURES / "otf2"
PUBLIC = Path(SHARED or "", "data/otf2")


def values(result, *names):
    return pytest.approx([metrics_of(result)[name]["value"] for name in names])


def listed(trace, *options, **settings):
    """Each rank's calls, with times in microseconds."""
    perfscribe("otf2", trace, "calls.txt", *options, **settings)
    found = {}
    for block in Path("calls.txt").read_text().split("\n# Rank ")[1:]:
        rank, _, *lines = block.splitlines()
        calls = (line.split(";") for line in lines)
        found[int(rank)] = [
            (name, round(float(start) * 1e6), round(float(end) * 1e6)) for name, start, end in calls
        ]
    return found


@needs_shared
@pytest.mark.parametrize(
    "expected", sorted(PUBLIC.glob("*.expected.txt")), ids=lambda path: path.name
)
def test_public_traces_give_the_scripts_bytes(expected):
    perfscribe("otf2", str(expected).removesuffix(".expected.txt"), "calls.txt")
    assert Path("calls.txt").read_bytes() == expected.read_bytes()


@pytest.mark.parametrize(("seed", "resolution"), [(0, 10**9), (1, 2_400_000_000), (2, 2_000_000)])
def test_chunks_mappings_and_clock_offsets_give_the_scripts_bytes(seed, resolution):
    chance, names = random.Random(seed), ["MPI_Send", "MPI_Wait", "MPI_Recv", "work"]
    with writing("t", 2, resolution=resolution) as trace:
        for name in names:
            trace.known.region(name)
        for rank in range(2):
            time, stack, made = 10**12 + rank, [], []
            trace.events(rank).program_begin(time, "p", [])
            for _ in range(30_000):
                time += chance.choice([0, 1, 500, 7919])
                if stack and chance.random() < 0.55:
                    made.append((time, "-" + stack.pop()))
                else:
                    stack.append(chance.choice(names))
                    made.append((time, "+" + stack[-1]))
            trace.calls(rank, made)
            offsets = [(10**12 + n * 10**7, chance.randint(-9999, 9999)) for n in range(1, 5)]
            trace.local_definitions(rank, offsets, [3, 0, 1], sparse=rank == 1)
    assert Path("t/traces/0.evt").stat().st_size > 256 * 1024
    script("otf2_mpi.py", "t/traces.otf2", "theirs.txt")
    perfscribe("otf2", "t/traces.otf2", "ours.txt")
    assert Path("ours.txt").read_bytes() == Path("theirs.txt").read_bytes()


def sends(*ends):
    return {rank: [("MPI_Send", 100, end)] for rank, end in enumerate(ends) if end}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *[
            (name, sends(200, 201))
            for name in [
                "plain",
                "anchor-layout-1",
                "duplicate-string",
                "forward-reference",
                "latin1-name",
                "unknown-first-event",
            ]
        ],
        ("ids-permuted", sends(200, 201, 202)),
        ("ids-times-128", sends(200, 201, 202, 203)),
        ("empty-location-no-file", sends(200, None, 202)),
        ("calling-context", {rank: [("MPI_Send", 0, 100)] for rank in range(2)}),
        ("no-events", {}),
        ("truncated", sends(200)),
        (
            "unbalanced",
            {
                rank: [("MPI_Recv", 10, 20), ("MPI_Recv", 30, 40), ("MPI_Send", 30, 50)]
                for rank in range(2)
            },
        ),
    ],
)
def test_odd_traces(name, expected):
    assert listed(MADE / name) == expected


@pytest.mark.parametrize(
    ("name", "code", "said"),
    [
        ("sion-flag", 2, "SION"),
        ("zlib-flag", 2, "zlib"),
        ("format-3", 2, "trace format 3"),
        ("plain/traces.def", 2, "no OTF2 anchor"),
        (".", 2, "looked for an anchor"),
        ("no-events", 0, "no MPI calls"),
        ("truncated", 0, "1.evt: it is cut short at byte 45"),
        ("unbalanced", 0, "2 unmatched Enters left out; the first is that of "),
    ],
)
def test_what_is_wrong_is_named(name, code, said):
    assert said in perfscribe("otf2", MADE / name, "calls.txt", code=code).stderr
    assert os.listdir() == ["calls.txt"] * (code == 0)


def test_a_missing_event_file_costs_its_rank_and_makes_the_result_invalid(out):
    shutil.copytree(MADE / "plain", "t")
    os.remove("t/traces/1.evt")
    assert listed("t", "--record", out) == sends(200)
    assert [result["state"] for result in results(out)] == ["invalid"]


def test_threads_are_merged_even_past_what_memory_holds():
    count = 70_000
    with writing("t", 2, threads=2) as trace:
        trace.calls(0, steps("0+main 1-main"))
        for thread, name in enumerate(["MPI_Send", "MPI_Recv"]):
            events, region = trace.events(1, thread), trace.known.region(name)
            for n in range(count):
                events.enter(4 * n, region)
                events.leave(4 * n + 3 - thread, region)
        # With most of the events, the first thread is decoded ahead.
        trace.calls(1, [(4 * count + n, "+-"[n % 2] + "f") for n in range(100)])
    assert listed("t") == {
        1: [
            call
            for n in range(0, 4 * count, 4)
            for call in [("MPI_Send", n, n + 3), ("MPI_Recv", n, n + 2)]
        ]
    }


def test_more_locations_than_file_descriptors():
    with writing("t", 40, threads=3) as trace:
        for rank, thread in trace.locations:
            trace.calls(rank, steps(f"{thread}+MPI_Send {rank + 5}-MPI_Send"), thread)
    found = listed("t", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)))
    assert found == {
        rank: [("MPI_Send", thread, rank + 5) for thread in range(3)] for rank in range(40)
    }


@pytest.fixture
def small():
    with writing("t", 3) as trace:
        trace.calls(0, steps("0+main 0+=f 10+=f 20-=f 30-=f 30+MPI_Send"))
        trace.events(0).mpi_send(30, 0, trace.comm([2, 0]), 0, 64)
        trace.events(0).mpi_isend(30, 1, trace.comm([0, 1, 2]), 0, 8, 1)
        trace.calls(0, steps("50-MPI_Send 100-main"))
        trace.calls(1, steps("0+main 20+MPI_Recv 30+MPI_Wait 40-MPI_Wait 100-MPI_Recv 100-main"))
        trace.calls(2, steps("0+main 50+MPI_Recv 100-MPI_Recv"))
    return "t"


def profile(path):
    return {
        (int(row["rank"]), row["function"]): (
            int(row["calls"]),
            *(round(float(row[f"{kind}__sec"]) * 1e6) for kind in ["inclusive", "exclusive"]),
        )
        for row in rows(path)
    }


def test_the_profile_the_matrix_and_the_metrics(small, out):
    files = ["--profile", "p.csv", "--matrix", "m.csv", "--heat-map", "m.svg"]
    printed = perfscribe("otf2", small, *files, "--record", out).stdout
    assert re.search(r"2 +130 µs +120 µs +48.0% +MPI_Recv", printed)
    assert profile("p.csv") == {
        **{(0, "main"): (1, 100, 50), (0, "'=f"): (2, 30, 30), (0, "MPI_Send"): (1, 20, 20)},
        **{(1, "main"): (1, 100, 20), (1, "MPI_Recv"): (1, 80, 70), (1, "MPI_Wait"): (1, 10, 10)},
        (2, "MPI_Recv"): (1, 50, 50),
    }
    assert Path("m.csv").read_text() == "sender,receiver,messages,bytes\n0,1,1,8\n0,2,1,64\n"
    assert [title.text for title in ElementTree.parse("m.svg").findall(".//{*}title")] == [
        "0 to 1: 8 B",
        "0 to 2: 64 B",
    ]
    (result,) = results(out)
    assert values(result, "mpi_time", "mpi_share", "load_imbalance") == [150e-6, 50, 60]
    assert (out / result["attachments"][0]).read_bytes() == Path("m.svg").read_bytes()


def test_filters(small):
    window = ["--from", "0.000045", "--to", "0.00006", "--profile", "p.csv"]
    assert listed(small, *window, "--rank", "1-2", "--function", "Recv|main") == {
        1: [("MPI_Recv", 20, 100)],
        2: [("MPI_Recv", 50, 100)],
    }
    assert profile("p.csv") == {
        (1, "main"): (1, 15, 0),
        (1, "MPI_Recv"): (1, 15, 15),
        (2, "MPI_Recv"): (1, 10, 10),
    }
    assert "it has 3" in perfscribe("otf2", small, "--rank", "3", code=2).stderr


def test_perfetto_nests_the_chrome_trace(small):
    perfscribe("otf2", small, "--chrome", "t.json")
    assert strict_json("t.json")
    query = """select process.name, slice.name, ts / 1000, dur / 1000, depth from slice
        join thread_track t on track_id = t.id join thread using (utid) join process using (upid)
        where process.name != 'Rank 1' order by 1, 3, 5"""
    assert [" ".join(row) for row in perfetto("t.json", query)[0]] == [
        *[
            "Rank 0 main 0 100 0",
            "Rank 0 =f 0 30 1",
            "Rank 0 =f 10 10 2",
            "Rank 0 MPI_Send 30 20 1",
        ],
        *["Rank 2 main 0 100 0", "Rank 2 MPI_Recv 50 50 1"],
    ]


@needs_shared
@pytest.mark.skipif(not shutil.which("otf2-print"), reason="otf2-print is not installed")
def test_the_matrix_and_the_slices_agree_with_otf2_print():
    trace = PUBLIC / "sst-macro-mpi/traces.otf2"
    printed = subprocess.run(["otf2-print", trace], capture_output=True, text=True).stdout
    # Here a location's id is its world rank.
    pattern = r"^MPI_I?SEND +(\d+) .*?Receiver: \d+ \(.*?<(\d+)>\).*Length: (\d+)"
    expected = collections.Counter()
    for sender, receiver, size in re.findall(pattern, printed, re.M):
        expected[sender, receiver] += int(size)
    (warning,) = warnings_in(perfscribe("otf2", trace, "--matrix", "m.csv", "--chrome", "t.json"))
    # The trace has no events for the non-blocking collectives that these calls end.
    assert "no partner for 18.67 ms of calls, mostly of MPI_Wait," in warning
    assert (
        {(row["sender"], row["receiver"]): int(row["bytes"]) for row in rows("m.csv")}
        == expected
        != {}
    )
    assert perfetto("t.json", "select count(*) from slice") == [[[str(printed.count("\nLEAVE "))]]]


def test_post(small, out):
    perfscribe("run", "-o", out, "--post", f"otf2:{small}", "--", "true")
    assert metrics_of(*results(out))["otf2.mpi_share"]["value"] == pytest.approx(50)


def test_metrics_go_by_the_main_threads_and_by_calls_that_ended(out):
    with writing("t", 3, threads=2) as trace:
        trace.calls(0, steps("0+main 50+MPI_Recv 100-MPI_Recv 100-main"))
        trace.calls(0, steps("0+helper 1+MPI_Test 2-MPI_Test 100-helper"), thread=1)
        trace.calls(1, steps("0+main 0+f 1+MPI_Send 2-f 50+MPI_Recv 100-MPI_Recv 100-MPI_Wait"))
        trace.calls(2, steps("0+f 10+f 20-f 50+MPI_Recv"))
        trace.events(2).program_end(999, 0)
    perfscribe("otf2", "t", "--record", out, "--profile", "p.csv")
    assert values(*results(out), "mpi_time", "mpi_share", "load_imbalance") == [101e-6, 40, 0]
    assert profile("p.csv")[2, "f"] == (1, 10, 10)


def test_the_share_of_mpi_between_init_and_finalize():
    with writing("t", 1) as trace:
        work = "910+MPI_Send 950-MPI_Send 980+MPI_Finalize 1000-MPI_Finalize 1000+f"
        trace.calls(0, steps(f"0+MPI_Init 900-MPI_Init {work}"))
    done = perfscribe("otf2", "t", "--json")
    metrics = json.loads(done.stdout)["metrics"]
    names = ["mpi_share", "mpi_share_init_to_finalize", "time_init_to_finalize"]
    assert [metrics[name] for name in names] == pytest.approx([96, 50, 80e-6])
    assert "wait_time" not in metrics
    assert "it is that of f on rank 0 at 0.001000 s" in done.stderr


@needs_shared
def test_counters_and_gpu_streams_are_those_of_libotf2():
    trace = PUBLIC / "fastotf2-mi300/traces.otf2"
    expected = collections.defaultdict(list)
    with otf2.reader.open(str(trace)) as reader:
        for _, event in reader.events:
            if isinstance(event, otf2.events.Metric):
                expected[event.member.name].append(event.value)
    done = perfscribe("otf2", trace, "--counters", "c.csv", "--locations", "l.csv")
    found = {
        row["counter"]: [float(row[key]) for key in ["samples", "min", "mean", "max"]]
        for row in rows("c.csv")
    }
    assert sum(own[0] for own in found.values()) == 72_584
    for name, own in expected.items():
        assert found[name] == pytest.approx([len(own), min(own), sum(own) / len(own), max(own)])
    on_gpu = {row["function"][:12] for row in rows("l.csv") if row["kind"] == "accelerator"}
    assert on_gpu == {"heavy_kernel", "light_kernel"}
    assert " heavy_kernel" not in done.stdout.partition("function on an accelerator")[0]


def test_a_damaged_trace_is_invalid_and_no_output_replaces_its_files(out):
    shutil.copytree(MADE / "plain", "t")
    for name in ["traces.otf2", "traces.def", "traces/0.evt"]:
        assert "another name" in perfscribe("otf2", "t", f"t/{name}", code=2).stderr
    os.truncate("t/traces.def", 250)
    os.remove("t/traces/1.def")
    assert "1.def is missing" in perfscribe("otf2", "t", "--record", out).stderr
    assert [result["state"] for result in results(out)] == ["invalid"]
    assert "gets no metrics" in perfscribe("run", "--post", "otf2:t", "--", "true").stderr
