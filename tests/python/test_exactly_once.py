"""Each result is there exactly once, however its directory is read, copied or saved again."""

import csv
import fcntl
import itertools
import json
import os
import random
import shutil
import struct
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

import pytest
import yaml
from support import (
    BINARY,
    GROWING,
    METRICS,
    METRICS_YAML,
    RESULTS,
    RESULTS_YAML,
    SAMPLES,
    SESSIONS,
    agreed_names,
    column,
    jsonl,
    load_yaml,
    perfscribe,
    record,
    result_line,
    results,
    rows,
    runs,
    snapshot,
    start,
)

KILLS = int(os.environ.get("PERFSCRIBE_KILLS", "60"))
KILLS_PER_DIRECTORY = 30
AWKWARD = 'a "quoted",\nname'


class Server:
    """A recorder whose replies say which results it has acknowledged."""

    def __init__(self, out):
        command = [BINARY, "serve", "--protocol", "1", "-o", out]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, bufsize=0, stderr=subprocess.DEVNULL, **pipes)
        self.tests = itertools.count()

    def ask(self, op, **arguments):
        self.process.stdin.write(jsonl([{"op": op, **arguments}]).encode())
        reply = self.process.stdout.readline()
        if not reply.endswith(b"\n"):
            raise BrokenPipeError
        assert "error" not in json.loads(reply), reply

    def open(self):
        self.process.stdout.readline()
        self.ask("open")
        return self

    def start(self, name):
        test = next(self.tests)
        self.ask("start", test=test, result={"perf_case_name": name, "flags": AWKWARD})
        return test

    def finish(self, test):
        metrics = [{"name": name, "value": 1.5} for name in "ab"]
        self.ask("finish", test=test, metrics=metrics, stdout="out\n" * 99, stderr="error\n")

    def end(self):
        self.process.communicate()


class Crowd:
    """Writers and readers of one directory. What was acknowledged is counted here."""

    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"
        self.numbers, self.acknowledged = itertools.count(), ["first"]
        self.is_over = threading.Event()
        record(self.out, [result_line("first", 1)])

    def serve(self, server, count):
        for name in (f"t{next(self.numbers)}" for _ in range(count)):
            server.finish(server.start(name))
            self.acknowledged.append(name)

    def kill_a_server(self, chance):
        server = Server(self.out)
        killer = threading.Timer(chance.random() * 0.02, server.process.kill)
        # Most kills come after the start, which may take long if it repairs.
        at_start = chance.random() < 0.25
        with suppress(BrokenPipeError):
            if not at_start:
                self.serve(server.open(), chance.randrange(4))
            killer.start()
            self.serve(server.open() if at_start else server, 1000)
        killer.join()
        server.end()
        return server.process.returncode == -9

    def kill_a_record(self, chance):
        names = [f"t{next(self.numbers)}" for _ in range(3)]
        command = [BINARY, "record", "-o", self.out]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        process.stdin.write(jsonl(result_line(name, 40) for name in names).encode())
        process.stdin.close()
        time.sleep(chance.random() * 0.04)
        process.kill()
        assert process.wait() in (0, -9)
        self.acknowledged += names if process.returncode == 0 else []
        return process.returncode == -9

    def kill(self, seed, count):
        chance = random.Random(seed)
        while count:
            count -= chance.choice([self.kill_a_server, self.kill_a_record])(chance)

    def check_shown(self, path, acknowledged, may_lack_journals=False):
        shown = runs(path)
        assert may_lack_journals or path.name not in [run["run_id"] for run in shown]
        tests = [test for run in shown for test in run["results"]]
        assert max(Counter(test["perf_case_name"] for test in tests).values()) == 1
        valid = {test["perf_case_name"] for test in tests if test.get("state") == "valid"}
        assert valid >= set(acknowledged)

    def show(self):
        self.check_shown(self.out, [*self.acknowledged])

    def validate(self):
        perfscribe("validate", "--strict", self.out)

    def merge(self):
        acknowledged = [*self.acknowledged]
        perfscribe("export", self.out, "-o", self.folder / "all")
        self.check_shown(self.folder / "all", acknowledged)

    def add_to_history(self):
        perfscribe("history", "add", self.out, "-o", self.folder / "history")

    def copy(self):
        """Copies the files in any order, as `cp -r` may."""
        acknowledged, copy = [*self.acknowledged], self.folder / "copy"
        files = [path for path in self.out.rglob("*") if "logs" not in path.parts]
        for path in random.Random(len(files)).sample(files, len(files)):
            with suppress(FileNotFoundError, IsADirectoryError):
                target = copy / path.relative_to(self.out)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, target)
        perfscribe("export", copy)
        self.check_shown(copy, acknowledged, may_lack_journals=True)
        perfscribe("validate", copy)
        shutil.rmtree(copy)

    def run(self, writers, readers):
        def read(turns):
            for reader in itertools.cycle(turns):
                reader()
                if self.is_over.is_set():
                    return

        with ThreadPoolExecutor(len(writers) + len(readers)) as pool:
            reading = [pool.submit(read, turns) for turns in readers]
            try:
                for writing in [pool.submit(*writer) for writer in writers]:
                    writing.result()
            finally:
                self.is_over.set()
            for reader in reading:
                reader.result()

    def check_all(self):
        perfscribe("export", self.out)
        for step in [self.show, self.merge, self.add_to_history]:
            step()
        for path in [self.out, self.folder / "all"]:
            names = agreed_names(path, order=sorted)
            assert sorted(load_yaml(path / RESULTS_YAML)) == sorted(names)
            assert not list(path.glob("*.bak*"))
            perfscribe("validate", path)
        perfscribe("export", self.folder / "history", "--to", "csv", "-o", self.folder / "h.csv")
        stored = Counter((row["name"], row["metric"]) for row in rows(self.folder / "h.csv"))
        assert max(stored.values()) == 1
        assert {name for name, _ in stored} == set(names)


@pytest.mark.parametrize("seed", range(-(-KILLS // KILLS_PER_DIRECTORY)))
def test_kills_at_random_instants(tmp_path, seed, record_property):
    crowd = Crowd(tmp_path / "crowd")
    writers = [(crowd.kill, f"{seed} {n}", KILLS_PER_DIRECTORY // 3) for n in range(3)]
    crowd.run(writers, [[crowd.show, crowd.copy], [crowd.merge, crowd.add_to_history]])
    crowd.check_all()
    record_property("acknowledged", len(crowd.acknowledged))
    shutil.rmtree(crowd.folder)


def test_readers_beside_live_writers(tmp_path):
    def write():
        for _ in range(8):
            server = Server(crowd.out).open()
            crowd.serve(server, 12)
            server.end()

    crowd = Crowd(tmp_path)
    crowd.run([(write,), (write,)], [[crowd.show], [crowd.validate], [crowd.merge]])
    crowd.check_all()


def tear(out, state, cut=0.5):
    """Leaves `out` with this share of the test `second` written to each file."""
    record(out, [result_line("first", 2)])
    ledger, before = out / ".perfscribe/ledger", snapshot(out)
    clean = ledger.read_bytes()[8:64]
    record(out, [result_line("second", 2, flags=AWKWARD)])
    journal, whole = max(out.glob("journal/*")), snapshot(out)
    for name, text in whole.items():
        added = text[len(before[name]) :]
        (out / name).write_bytes(before[name] + added[: int(len(added) * cut)])
    carried = struct.pack("<QQ48s", 0, 1, journal.stem.encode()) if state == b"appends1" else b""
    ledger.write_bytes(state + clean + carried)
    journal.write_text(journal.read_text().replace('{"published":1}\n', ""))
    return journal, whole


@contextmanager
def locked(*paths):
    with ExitStack() as files:
        for path in paths:
            fcntl.flock(files.enter_context(open(path)), fcntl.LOCK_EX)
        yield


# The second is left by a repair that is killed in its turn.
STATES = [b"appends1", b"changing"]


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("cut", [0, 0.02, 0.5, 0.99, 1])
def test_an_interrupted_append_is_redone(out, state, cut):
    _, whole = tear(out, state, cut)
    record(out, [])
    assert snapshot(out) == whole
    assert not list(out.glob("*.bak*"))


def test_an_append_is_redone_before_its_writer_is_known_to_be_dead(out):
    journal, whole = tear(out, b"appends1")
    journal.write_text(journal.read_text().replace('"machine":"', '"machine":"other'))
    record(out, [])
    assert snapshot(out) == whole
    assert not list(out.glob("*.bak*"))


@pytest.mark.parametrize("state", STATES)
def test_another_program_appends_after_an_interrupted_append(out, state):
    _, whole = tear(out, state, cut=0.1)
    theirs = whole[RESULTS].splitlines(keepends=True)[1]
    with open(out / RESULTS, "ab") as file:
        file.write(theirs.replace(b"first", b"joined") + theirs.replace(b"first", b"theirs"))
    record(out, [])
    assert column(out / RESULTS, "perf_case_name") == ["first", "theirs", "second"]
    assert b"joined" in (out / f"{RESULTS}.bak").read_bytes()


def test_readers_leave_out_an_append_that_is_under_way(out):
    journal, _ = tear(out, b"appends1")
    with locked(journal, out / ".perfscribe/ledger"):
        perfscribe("validate", "--strict", out)
        assert perfscribe("show", out).stderr == ""
        assert [test["perf_case_name"] for test in results(out)] == ["first", "second"]
        perfscribe("export", out, "-o", "all")
    assert agreed_names(Path("all")) == ["first", "second"]


@pytest.mark.parametrize("late", [GROWING, [RESULTS_YAML], [METRICS], [METRICS_YAML]])
@pytest.mark.parametrize("has_ledger", [True, False])
def test_a_copy_that_took_the_journal_before_a_test_ended(out, late, has_ledger):
    server, copy = Server(out).open(), Path("copy")
    server.finish(server.start("t"))
    # A repeat that began in the same second is no reason to doubt a crash.
    crashed, test = server.start("t"), server.start("u")
    shutil.copytree(out, copy)
    server.finish(test)
    for name in [*late, ".perfscribe/ledger"]:
        shutil.copy(out / name, copy / name)
    server.finish(crashed)
    server.end()
    if not has_ledger:
        shutil.rmtree(copy / ".perfscribe")
    perfscribe("export", copy, "-o", "all")
    assert sorted(test["perf_case_name"] for test in results("all")) == ["t", "t", "u"]
    for step in [lambda: None, lambda: record(copy, []), lambda: perfscribe("export", copy)]:
        step()
        states = sorted((test["perf_case_name"], test["state"]) for test in results(copy))
        assert states == [("t", "failed"), ("t", "valid"), ("u", "valid")]
    perfscribe("validate", copy)
    assert column(copy / RESULTS, "state").count("failed") == 1


@pytest.mark.parametrize(("command", "is_copied"), [("own", False), ("other", True)])
def test_a_namesake_from_elsewhere_hides_no_crash(out, command, is_copied):
    killer = "kill -KILL $PPID"
    perfscribe("run", "--gpus=none", "--name=t", "-o", out, "--shell", "--", killer, code=None)
    (journal,) = out.glob("journal/*")
    events = map(json.loads, journal.read_text().splitlines())
    (began,) = [event["start"]["result"] for event in events if "start" in event]
    own = began["command_str"] if command == "own" else command
    times = {"start_time": began["start_time"], "end_time": began["start_time"]}
    record("theirs", [result_line("t", command_str=own, **times)])
    for file in Path("theirs").glob("*.*"):
        if file.is_file():
            shutil.copy(file, out)
    folder = shutil.copytree(out, "copy") if is_copied else out
    assert "failed" in [test["state"] for test in results(folder)]
    assert "its recorder died" in perfscribe("export", folder).stdout
    assert sorted(test["state"] for test in results(folder)) == ["failed", "valid"]


def test_a_copy_that_took_its_two_session_files_at_different_times(out):
    for minute, folder in enumerate([out, "later"]):
        session = {"hostname": "h", "start_timestamp": f"2026-03-04T09:0{minute}:01"}
        record(folder, [{"session": session}])
    shutil.copy(Path("later", SESSIONS), out)
    perfscribe("validate", out)


def test_merging_leaves_a_running_test_for_later(out):
    server = Server(out).open()
    server.finish(server.start("t"))
    test = server.start("running")
    perfscribe("export", out, "-o", "all")
    assert agreed_names(Path("all")) == ["t"]
    server.finish(test)
    server.end()
    perfscribe("export", out, "-o", "all")
    assert snapshot(Path("all")) == snapshot(out)


def test_merging_again_after_both_directories_have_recovered_a_test(out):
    killer = "echo first; kill -KILL $PPID"
    perfscribe("run", "--name=t", "-o", out, "--shell", "--", killer, code=None)
    perfscribe("export", out, "-o", "all")
    # The command may outlive its recorder, so the source has more to recover.
    (out / "logs").mkdir(exist_ok=True)
    (journal,) = out.glob("journal/*")
    events = map(json.loads, journal.read_text().splitlines())
    (stem,) = {event["start"]["log"] for event in events if "start" in event}
    with open(out / f"logs/{stem}.log", "a") as log:
        log.write("later\n" * 50)
    perfscribe("export", out)
    perfscribe("export", out, "-o", "all")
    perfscribe("validate", "--strict", "all")
    assert column(Path("all", RESULTS), "state") == ["failed"]


def as_excel_saves(cell):
    with suppress(ValueError):
        return f"{float(cell):.6G}"
    with suppress(ValueError):
        time = datetime.fromisoformat(cell)
        if time.microsecond:
            return f"{time:%M:%S}.{time.microsecond // 100_000}"
        return f"{time.month}/{time.day}/{time.year} {time.hour}:{time:%M}"
    return cell


@pytest.mark.parametrize("is_timed", [True, False])
def test_files_that_excel_saved_get_no_row_twice(out, is_timed):
    def line(number):
        times = {"start_time": f"2026-03-04T09:05:0{number}"} if is_timed else {}
        return result_line("t", 3, metrics=[{"name": "m", "value": number / 7e4}], **times)

    session = {"session": {"hostname": "h", "start_timestamp": "2026-03-04T09:05:01"}}
    record(out, [session, line(1), line(2)])
    for name in [RESULTS, SAMPLES, METRICS, SESSIONS]:
        with open(out / name, newline="") as file:
            table = [[as_excel_saves(cell) for cell in row] for row in csv.reader(file)]
        with open(out / name, "w", newline="") as file:
            csv.writer(file).writerows(table)
    for name in [RESULTS_YAML, METRICS_YAML]:
        (out / name).write_text(yaml.safe_dump(load_yaml(out / name)))
    saved = snapshot(out)
    assert len(runs(out)) == 1
    assert "restored" not in record(out, []).stderr
    assert snapshot(out) == saved

    # A result of the same minute is not taken for one of those.
    record(out, [line(3)], "--journal-only")
    with open(out / RESULTS, "a") as file:
        file.write("theirs" + "," * 26 + "\r\n")
    perfscribe("export", out)
    assert [len(rows(out / name)) for name in [RESULTS, METRICS, SAMPLES]] == [4, 3, 9]
    (theirs,) = [run for run in runs(out) if run["run_id"] == "out"]
    assert [test["perf_case_name"] for test in theirs["results"]] == ["theirs"]
    assert not theirs.get("unassigned_gpu_usage")


@pytest.mark.parametrize("name", [RESULTS, RESULTS_YAML])
def test_a_row_of_another_program_does_not_stand_for_a_missing_one_of_its_name(out, name):
    record("theirs", [result_line("t", start_time="2026-03-01T09:00:00")])
    record(out, [result_line("t", start_time="2026-03-02T09:00:00")], "--journal-only")
    shutil.copy(Path("theirs", name), out)
    assert len(results(out)) == 2
    perfscribe("export", out)
    assert len(results(out)) == len((rows if name == RESULTS else load_yaml)(out / name)) == 2


def test_a_repair_removes_its_own_temporary_files_only(out):
    record(out, [result_line("t")])
    (out / ".perfscribe-new-left").touch()
    with ThreadPoolExecutor() as pool:
        write = lambda: [perfscribe("report", out, "-o", out / "r.html") for _ in range(5)]  # noqa: E731
        reports = pool.submit(write)
        while not reports.done():
            perfscribe("export", out)
        reports.result()
    assert not list(out.glob(".perfscribe-*"))


def test_gzipped_journals_are_read(out):
    server = Server(out).open()
    server.finish(server.start("t"))
    server.start("crashed")
    server.process.kill()
    server.end()
    record(out, [result_line("u", 3)])
    shown, files = runs(out), snapshot(out)
    subprocess.run(["gzip", *out.glob("journal/*")], check=True)
    assert runs(out) == shown
    perfscribe("validate", "--strict", out)
    for name in GROWING:
        (out / name).unlink()
    perfscribe("export", out)
    perfscribe("export", out, "-o", "all")
    assert snapshot(out) == snapshot(Path("all")) == files


def test_rows_that_another_program_appends_during_a_repair_are_kept(out):
    record(out, [result_line(f"t{n}") for n in range(2000)])
    lines = (out / RESULTS).read_bytes().splitlines(keepends=True)
    (out / RESULTS).write_bytes(b"".join(lines[:5] + lines[6:]))
    repair, count = start("export", out), 0
    # Only a file without foreign rows is written anew, so the first must come after it was read.
    while repair.poll() is None:
        if count or any(path.name.startswith(".perfscribe-") for path in out.iterdir()):
            with (out / RESULTS).open("ab") as file:
                file.write(lines[1].replace(b"t0", b"foreign%d" % count))
            count += 1
            time.sleep(0.01)
    assert len(set(column(out / RESULTS, "perf_case_name"))) == 2000 + count
