"""Kills, full disks and concurrent writers, with real processes."""

import random
import resource
import shutil
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from support import (
    BINARY,
    FIXTURES,
    GROWING,
    METRICS_YAML,
    RESULTS,
    RESULTS_YAML,
    SAMPLES,
    SESSION_YAML,
    SESSIONS,
    agreed_names,
    column,
    is_running,
    journal_text,
    jsonl,
    load_yaml,
    metrics_of,
    perfscribe,
    record,
    result_line,
    results,
    rows,
    runs,
    snapshot,
    start,
    wait_for,
)

AWKWARD = 'a "quoted",\nname'


def many(prefix, count, samples=20):
    path = Path(f"{prefix}.jsonl")
    path.write_text(
        jsonl(result_line(f"{prefix}{n}", samples, flags=AWKWARD) for n in range(count))
    )
    return path


def mend(out, by_export):
    perfscribe("export", out) if by_export else record(out, [])


@pytest.mark.parametrize("name", [*GROWING, SESSIONS, SESSION_YAML])
def test_a_view_cut_anywhere_is_restored(out, name):
    lines = [
        result_line(AWKWARD, 2),
        result_line("t" * 130, 1, flags=AWKWARD),
        result_line(AWKWARD, 2),
    ]
    record(out, [{"session": {"hostname": "h"}}, *lines])
    whole = (out / name).read_bytes()
    cuts = random.Random(name).sample(range(len(whole)), 120)
    for cut in [*cuts, *range(len(whole) - 12, len(whole))]:
        (out / name).write_bytes(whole[:cut])
        mend(out, by_export=name in (SESSIONS, SESSION_YAML) or cut % 2)
        assert (out / name).read_bytes() == whole, cut
    # The number of a repeated key is not in the journal, so a key cut within it is backed up.
    assert all(b"#" in backup.read_bytes()[-4:] for backup in out.glob("*.bak*"))


@pytest.mark.parametrize("by_export", [True, False])
def test_a_running_test_is_failed_with_what_it_had(out, sim, by_export):
    record(out, [result_line("finished")])
    script = "echo $$ > pid; echo loss=7; echo why >&2; exec sleep 60"
    process = start(
        "run",
        "-o",
        out,
        "--name",
        "live",
        "--metric",
        r"loss==(\d)",
        "--",
        "sh",
        "-c",
        script,
        env=sim,
    )
    wait_for(lambda: '{"metric"' in journal_text(out))
    perfscribe("export", out)
    assert results(out)[1]["outcome"] == "running"
    assert agreed_names(out) == ["finished"]

    process.kill()
    process.wait()
    wait_for(lambda: not is_running(int(Path("pid").read_text())))
    assert results(out)[1]["outcome"] == "crashed"
    for _ in range(2):
        mend(out, by_export)
        assert agreed_names(out) == ["finished", "live"]
    row = rows(out / RESULTS)[1]
    assert (row["state"], row["end_timestamp"]) == ("failed", "")
    assert "loss=7" in row["raw_result"]
    assert "why" in row["raw_result"]
    assert len(rows(out / SAMPLES)) >= 10
    assert metrics_of(results(out)[1])["loss"]["value"] == 7


def test_eight_writers_lose_and_interleave_nothing(out):
    def feed(writer):
        loop = 'while read -r line; do printf %s "$line" | "$0" record -o "$1" || exit; done < $2'
        command = ["sh", "-c", loop, BINARY, out, many(writer, 25, samples=5)]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL)

    writers = [feed(writer) for writer in "abcd"]
    writers += [start("record", "-o", out, many(writer, 400, samples=5)) for writer in "efgh"]
    assert [writer.wait(100) for writer in writers] == [0] * 8
    before = snapshot(out)
    assert len(set(column(out / RESULTS, "perf_case_name"))) == 1700
    powers = [int(power) for power in column(out / SAMPLES, "power_draw__W")]
    assert all(power in (0, previous + 1) for previous, power in zip(powers, powers[1:]))
    assert len(agreed_names(out)) == 1700
    perfscribe("export", out)
    assert snapshot(out) == before


def test_writers_that_are_killed_do_not_harm_those_beside_them(out):
    chance, source = random.Random(1), many("victim", 40)
    with start("record", "-o", out, stdin=subprocess.PIPE) as survivor:
        for number in range(30):
            victim = start("record", "-o", out, source)
            survivor.stdin.write(jsonl([result_line(f"kept{number}", 5)]).encode())
            survivor.stdin.flush()
            time.sleep(chance.random() * 0.012)
            victim.kill()
            victim.wait()
    assert survivor.returncode == 0
    # A repair may put one file's records of concurrent writers in another order.
    assert sum(name.startswith("kept") for name in agreed_names(out, order=sorted)) == 30


@pytest.mark.parametrize("limit", [100, 3000, 20_000, 90_000, 400_000])
def test_a_file_size_limit(out, limit):
    def restrict():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = perfscribe("record", "-o", out, many("t", 60), preexec_fn=restrict, code=2)
    assert "ulimit -f" in done.stderr
    perfscribe("export", out)
    names = agreed_names(out)
    assert names == [f"t{n}" for n in range(len(names))]
    assert (
        len(names) == 60 or limit == 100 or f"not including, line {len(names) + 1}" in done.stderr
    )


def on_small_disk(kilobytes, script):
    """Runs a script with disk/ a real file system of that size, and copies out what it holds."""
    Path("disk").mkdir()
    mount = f"mount -t tmpfs -o size={kilobytes}k none disk"
    if subprocess.run(["unshare", "-rm", "sh", "-c", mount], capture_output=True).returncode:
        pytest.skip("this user cannot mount a file system")
    whole = f"{mount}; {script}; code=$?; cp -r disk/out out; exit $code"
    return subprocess.run(
        ["unshare", "-rm", "sh", "-c", whole, BINARY], capture_output=True, text=True
    )


@pytest.mark.parametrize("kilobytes", [24, 64, 128, 200, 400, 560])
def test_a_full_disk(out, kilobytes):
    done = on_small_disk(kilobytes, f"$0 record -o disk/out {many('t', 60)}")
    assert done.returncode == 2
    assert "free some space" in done.stderr
    perfscribe("export", out)
    names = agreed_names(out)
    assert names == [f"t{n}" for n in range(len(names))]
    assert len(names) == 60 or f"not including, line {len(names) + 1}" in done.stderr


@pytest.mark.parametrize("kilobytes", [64, 200])
def test_a_test_that_starts_on_a_nearly_full_disk_is_recorded_with_a_warning(out, kilobytes):
    done = on_small_disk(kilobytes, "$0 run -o disk/out -q --name t -- seq 900000")
    assert done.returncode == 0, done.stderr
    assert "little room" in done.stderr
    assert [result["outcome"] for result in results(out)] == ["passed"]


def test_a_test_does_not_start_without_room_for_its_result(out):
    done = on_small_disk(28, "$0 run -o disk/out -- touch ran")
    assert (done.returncode, Path("ran").exists(), results(out)) == (2, False, [])
    assert "free some space" in done.stderr


def test_the_reserve_holds_where_fallocate_is_refused(out):
    source = Path(__file__).with_name("without_fallocate.c")
    subprocess.run(["cc", "-o", "without_fallocate", source], check=True)
    done = on_small_disk(2000, "./without_fallocate $0 run -o disk/out -q -- seq 900000")
    assert done.returncode == 0, done.stderr
    assert [result["outcome"] for result in results(out)] == ["passed"]
    assert len(list(out.glob("journal/*"))) == 1


@pytest.mark.parametrize(
    ("options", "is_local"),
    [("rw,flock", False), ("rw,localflock", True), ("rw,vers=4.2,local_lock=all", True)],
)
def test_locks_that_hold_on_one_node_leave_the_rabbit_files_to_export(out, options, is_local):
    script = (
        "device=$(mountpoint -d disk); mount -t tmpfs none /proc; mkdir /proc/self; "
        f"echo 9 1 $device / /scratch rw - lustre mds:/fs {options} > /proc/self/mountinfo; "
        f"$0 record -o disk/out {many('t', 1)}"
    )
    done = on_small_disk(2000, script)
    assert done.returncode == 0, done.stderr
    assert ("one node only" in done.stderr, not snapshot(out)) == (is_local, is_local)
    perfscribe("export", out)
    assert agreed_names(out) == ["t0"]


def test_a_test_that_fills_the_disk_is_still_recorded(out):
    done = on_small_disk(
        2000, r"$0 run -o disk/out -q --name t --metric 'last=(\d+)' -- seq 900000"
    )
    assert done.returncode == 0, done.stderr
    assert "the log is cut short" in done.stderr
    perfscribe("export", out)
    assert agreed_names(out) == ["t"]
    assert metrics_of(results(out)[0])["last"]["value"] == 900_000


def test_a_result_outweighs_its_log_on_a_full_disk(out):
    done = on_small_disk(
        2000, "$0 run -o disk/out -q -- sh -c 'yes " + "█" * 99 + " | head -n 20000'"
    )
    assert done.returncode == 0, done.stderr
    assert results(out)[0]["state"] == "valid"


def test_rows_that_were_edited_or_saved_again_are_not_added_twice(out, sim):
    perfscribe("run", "-o", out, "--name", "a", "--", "seq", 50, env=sim)
    for name in [RESULTS_YAML, METRICS_YAML]:
        (out / name).write_text(yaml.safe_dump(load_yaml(out / name)))
    for name in [RESULTS, SAMPLES]:
        (out / name).write_bytes((out / name).read_bytes().replace(b"\r\n", b",note\r\n"))
    record(out, [result_line("b")])
    perfscribe("export", out)
    assert agreed_names(out) == ["a", "b"]


def test_a_test_that_deletes_the_directory_is_still_recorded(out):
    perfscribe("run", "-o", out, "--name", "t", "--", "rm", "-r", out)
    assert agreed_names(out) == ["t"]


def test_rows_of_others_are_kept_and_wreckage_is_backed_up(out):
    record(out, [result_line("a")], "--include-keys", "perf_case_name,state")
    with open(out / RESULTS, "ab") as file:
        file.write(b'theirs,valid\r\n"torn')
    done = record(out, [result_line("b")], "--include-keys", "perf_case_name,state")
    assert column(out / RESULTS, "perf_case_name") == ["a", "theirs", "b"]
    assert (out / f"{RESULTS}.bak").read_bytes().endswith(b'"torn')
    assert f"{RESULTS}.bak" in done.stderr


@pytest.mark.parametrize(
    "wreckage",
    ["a: [\nb: {\nc: 'torn\n", "x:\n  monitor_data:\n  monitor_data:\n" * 70],
    ids=["broken entries", "entries run together"],
)
def test_one_repair_removes_all_that_two_would(out, wreckage):
    record(out, [result_line("t")])
    whole = (out / RESULTS_YAML).read_text() + "theirs: 1\n"
    (out / RESULTS_YAML).write_text(whole + wreckage)
    perfscribe("export", out)
    assert (out / RESULTS_YAML).read_text() == whole
    assert (out / f"{RESULTS_YAML}.bak").read_text() == whole + wreckage
    assert "complete already" in perfscribe("export", out).stdout


def test_whole_entries_that_only_pyyaml_reads_are_kept(out):
    record(out, [result_line("t")])
    theirs = yaml.dump({f"t{n}": {"flags": "caf\udce9 é"} for n in range(3)})
    whole = (out / RESULTS_YAML).read_text() + theirs
    for torn in ["", "é: 'torn\n"]:
        (out / RESULTS_YAML).write_text(whole + torn)
        perfscribe("export", out)
        assert (out / RESULTS_YAML).read_text() == whole


def test_stray_lines_do_not_hide_a_torn_row(out):
    record(out, [result_line("torn_row")])
    whole = (out / RESULTS).read_bytes()
    header, row = whole.splitlines(keepends=True)
    (out / RESULTS).write_bytes(header + b"stray\n" * 70 + row[:12] + b"\nstray\n")
    perfscribe("export", out)
    assert (out / RESULTS).read_bytes() == whole


def test_a_header_with_an_open_quote_takes_no_row(out):
    record(out, [result_line("t")])
    header = (out / RESULTS).read_bytes().splitlines()[0] + b',"note\r\n'
    (out / RESULTS).write_bytes(header)
    assert "never closes a quote" in perfscribe("export", out, code=2).stderr
    assert (out / RESULTS).read_bytes() == header


def test_rows_are_not_cut_for_ones_that_the_header_cannot_take(out):
    record(out, [result_line("t", 3)])
    edited = (out / SAMPLES).read_bytes().replace(b"power_draw__W,", b"")
    (out / SAMPLES).write_bytes(edited)
    assert "no column for power_draw__W" in perfscribe("export", out, code=2).stderr
    assert (out / SAMPLES).read_bytes() == edited


def test_a_column_that_comes_twice_adds_no_row(out):
    record(out, [result_line("t")])
    header, row = (out / RESULTS).read_text().splitlines()
    (out / RESULTS).write_text(f"{header},state\n{row},valid\n")
    record(out, [result_line("u")])
    assert "complete already" in perfscribe("export", out).stdout
    assert column(out / RESULTS, "perf_case_name") == ["t", "u"]


def test_a_last_row_with_an_inch_mark_is_not_torn(out):
    record(out, [result_line("t")])
    whole = (out / RESULTS).read_bytes() + b'3.5" disk' + b"," * 26 + b"\r\n"
    (out / RESULTS).write_bytes(whole)
    perfscribe("export", out)
    assert (out / RESULTS).read_bytes() == whole


def test_checking_whole_files_needs_no_room_and_keeps_their_keys(out):
    record(out, [result_line("t", 2000), result_line("t")])
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (16384, 16384))  # noqa: E731
    assert "complete already" in perfscribe("export", out, preexec_fn=limit).stdout
    record(out, [result_line("t")])
    assert list(load_yaml(out / RESULTS_YAML)) == ["t", "t#2", "t#3"]


def test_a_damaged_journal_line_costs_only_itself(out):
    record(out, [result_line(name) for name in "abc"])
    (journal,) = out.glob("journal/*")
    journal.write_text(journal.read_text().replace('"perf_case_name":"b"', "\0\0"))
    assert "damaged line" in perfscribe("show", out).stderr
    assert [[test["perf_case_name"] for test in run["results"]] for run in runs(out)] == [
        ["b"],
        ["a", "c"],
    ]
    perfscribe("export", out)
    assert column(out / RESULTS, "perf_case_name") == ["a", "b", "c"]


def test_journal_only_and_merging(tmp_path, out):
    assert "perfscribe export" in record("a", [result_line("t", 2)], "--journal-only").stdout
    assert not snapshot(Path("a"))
    record("b", [result_line("t", 3)])
    for _ in range(2):
        perfscribe("export", "a", "b", "-o", out)
        assert agreed_names(out) == ["t", "t"]
    assert len(rows(out / SAMPLES)) == 5


def test_a_journal_of_version_1_opens_whole(out):
    kept = FIXTURES / "journal-v1"
    for folder in ["journal", "logs"]:
        shutil.copytree(kept / folder, out / folder)
    perfscribe("export", out)
    names = [*GROWING, SESSIONS, SESSION_YAML]
    assert len(snapshot(kept, names)) == len(names)
    assert snapshot(out, names) == snapshot(kept, names)
    assert [result["state"] for result in results(out)] == ["valid", "valid", "valid", "failed"]


def test_a_journal_from_the_future_is_named(out):
    record(out, [result_line("t")])
    (out / "journal/later.jsonl").write_text('{"journal":{"version":99}}\n')
    assert "upgrade perfscribe" in perfscribe("export", out).stderr
