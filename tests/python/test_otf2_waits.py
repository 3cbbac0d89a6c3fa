"""Who waited for whom in a trace."""

import contextlib
import json
import random
import shutil
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from browser import assert_labels_are_clear
from otf2.enums import CollectiveOp
from support import FIXTURES, SHARED, metrics_of, needs_shared, perfscribe, results, rows
from traces import writing

NO_ROOT = 2**32 - 1


class Script:
    """Writes one rank's calls, at microseconds of its own clock."""

    def __init__(self, trace, rank, clock=lambda time: time):
        self.trace, self.events, self.clock = trace, trace.events(rank), clock
        self.call("start", 0, 1)

    def call(self, name, enter, leave, *events):
        region = self.trace.known.region(name)
        self.events.enter(self.clock(enter), region)
        for method, *arguments in events:
            getattr(self.events, method)(self.clock(enter), *arguments)
        self.events.leave(self.clock(leave), region)

    def collective(self, name, enter, leave, comm, root=NO_ROOT, size=8):
        operation = getattr(CollectiveOp, name.upper())
        end = ("mpi_collective_end", operation, comm, root, size, size)
        self.call(f"MPI_{name}", enter, leave, ("mpi_collective_begin",), end)


@contextlib.contextmanager
def ranks(count, clocks=None):
    with writing("t", count) as trace:
        scripts = [Script(trace, n, *(clocks or [])[n : n + 1]) for n in range(count)]
        yield trace.comm(list(range(count))), *scripts


def waits(*options, trace="t"):
    """The microseconds for each kind, function, waiting rank and causing rank, and the output."""
    done = perfscribe("otf2", trace, "--waits", "waits.csv", *options)
    found = {
        (row["kind"], row["function"], int(row["waiting_rank"]), int(row["causing_rank"])): round(
            float(row["waited__sec"]) * 1e6
        )
        for row in rows("waits.csv")
    }
    return found, done


def test_late_senders_and_receivers(out):
    with ranks(2) as (world, a, b):
        a.call("MPI_Send", 400, 410, ("mpi_send", 1, world, 0, 8))
        b.call("MPI_Recv", 100, 420, ("mpi_recv", 0, world, 0, 8))
        a.call("MPI_Ssend", 500, 720, ("mpi_send", 1, world, 0, 8))
        b.call("MPI_Recv", 700, 730, ("mpi_recv", 0, world, 0, 8))
        # This one goes into a buffer, so its sender does not wait.
        a.call("MPI_Send", 800, 810, ("mpi_send", 1, world, 0, 8))
        b.call("MPI_Recv", 900, 910, ("mpi_recv", 0, world, 0, 8))
    found, done = waits("--record", out)
    assert found == {
        ("late_sender", "MPI_Recv", 1, 0): 300,
        ("late_receiver", "MPI_Ssend", 0, 1): 200,
    }
    assert "MPI_Recv: 300 µs waited; rank 0 sent late in 1 of 1" in done.stdout
    assert "warning" not in done.stderr
    metrics = {name: it["value"] for name, it in metrics_of(*results(out)).items()}
    names = ["wait_time", "late_sender_time", "late_receiver_time", "collective_wait_time"]
    assert [metrics[name] for name in names] == pytest.approx([500e-6, 300e-6, 200e-6, 0])
    assert list(waits("--rank", 1, "--to", 0.00025)[0].values()) == [150]


def test_non_blocking_calls_pair_by_their_posts_and_a_call_waits_once():
    with ranks(3) as (world, a, b, c):
        for request in [1, 2, 3, 4]:
            a.call("MPI_Irecv", 10 * request, 10 * request + 1, ("mpi_irecv_request", request))
        a.call("MPI_Cancel", 60, 61, ("mpi_request_cancelled", 4))
        a.call("MPI_Wait", 100, 510, ("mpi_irecv", 1, world, 0, 8, 2))
        both = [("mpi_irecv", 1, world, 0, 8, 1), ("mpi_irecv", 2, world, 0, 8, 3)]
        a.call("MPI_Waitall", 600, 910, *both)
        for time in [200, 500]:
            b.call("MPI_Send", time, time + 5, ("mpi_send", 0, world, 0, 8))
        c.call("MPI_Isend", 900, 901, ("mpi_isend", 0, world, 0, 8, 7))
        c.call("MPI_Isend", 1000, 1001, ("mpi_isend", 1, world, 5, 8, 8))
        c.call("MPI_Waitall", 1100, 1300, ("mpi_isend_complete", 7), ("mpi_isend_complete", 8))
        b.call("MPI_Recv", 1250, 1310, ("mpi_recv", 2, world, 5, 8))
    found, done = waits()
    assert found == {
        ("late_sender", "MPI_Wait", 0, 1): 400,
        ("late_sender", "MPI_Waitall", 0, 2): 300,
        ("late_receiver", "MPI_Waitall", 2, 1): 150,
    }
    assert "warning" not in done.stderr


@pytest.mark.parametrize(
    ("name", "root", "expected"),
    [
        ("Allreduce", NO_ROOT, {(3, 0): 200, (1, 0): 100}),
        ("Bcast", 2, {(3, 1): 100}),
        ("Reduce", 2, {(1, 0): 100}),
        ("Scan", NO_ROOT, {(1, 0): 100}),
    ],
)
def test_collectives_on_a_communicator(name, root, expected):
    with ranks(4) as (_, *scripts):
        comm = scripts[0].trace.comm([3, 0, 1])
        for rank, came in [(3, 100), (1, 200), (0, 300)]:
            scripts[rank].collective(name, came, 310, comm, root)
    assert waits()[0] == {("collective", f"MPI_{name}", *key): it for key, it in expected.items()}


def test_non_blocking_collectives_pair_by_their_posts():
    with ranks(2) as (world, a, b):
        for script, posts, order in [(a, [10, 20], [2, 1]), (b, [200, 400], [1, 2])]:
            for request, time in enumerate(posts, 1):
                post = ("non_blocking_collective_request", request)
                script.call("MPI_Iallreduce", time, time + 1, post)
            for request, enter in zip(order, [posts[1] + 10, 600]):
                arguments = (CollectiveOp.ALLREDUCE, world, NO_ROOT, 8, 8, request)
                end = ("non_blocking_collective_complete", *arguments)
                script.call("MPI_Wait", enter, max(enter, 500) + 10, end)
    assert waits()[0] == {("collective", "MPI_Wait", 0, 1): 370}


def test_what_the_trace_does_not_tell_is_left_out_and_named():
    with ranks(2) as (world, a, b):
        for time in [500, 2000]:
            a.call("MPI_Send", time, time + 5, ("mpi_send", 1, world, 0, 8))
        b.call("MPI_Irecv", 10, 11, ("mpi_irecv_request", 1))
        b.call("MPI_Recv", 100, 2010, ("mpi_recv", 0, world, 0, 8))
        a.collective("Barrier", 3000, 3010, world)
    found, done = waits()
    assert found == {}
    for part in [
        "1 non-blocking receive whose end",
        "3 messages whose other",
        "1 collective whose",
    ]:
        assert part in done.stderr


@pytest.mark.parametrize(("most_offset", "most_drift"), [(0, 0), (50_000, 0), (50_000, 0.01)])
def test_clocks_that_disagree_or_drift_are_aligned(most_offset, most_drift):
    chance, expected = random.Random(20), Counter()

    def clock(offset, drift):
        return lambda time: round(offset + time * (1 + drift))

    clocks = [
        clock(chance.uniform(0, most_offset), chance.uniform(0, most_drift)) for _ in range(6)
    ]
    with ranks(6, clocks) as (_, *scripts):
        # No collective has all ranks, so the last are aligned by way of rank 3.
        groups = [
            (members, scripts[0].trace.comm(members)) for members in [[0, 1, 2, 3], [3, 4, 5]]
        ]
        for step in range(1, 300):
            members, comm = groups[step % 2]
            came = {rank: 10_000 * step + chance.randrange(5000) for rank in members}
            for rank, time in came.items():
                leave = max(came.values()) + chance.randrange(5, 25)
                scripts[rank].collective("Allreduce", time, leave, comm)
                expected[rank] += max(came.values()) - time
    found, done = waits()
    assert ("clocks disagree" in done.stderr) == bool(most_offset)
    for rank, time in expected.items():
        own = sum(waited for key, waited in found.items() if key[2] == rank)
        assert own == pytest.approx(time, rel=0.02 if most_offset else 0)


def test_without_collectives_the_messages_align_the_clocks():
    with ranks(2, [lambda time: time, lambda time: time + 5000]) as (world, a, b):
        for sender, receiver, peer, time in [(a, b, 1, 1000), (b, a, 0, 2000)]:
            sender.call("MPI_Send", time, time + 5, ("mpi_send", peer, world, 0, 8))
            receiver.call("MPI_Recv", time - 300, time + 10, ("mpi_recv", 1 - peer, world, 0, 8))
    found, done = waits()
    assert list(found.values()) == [300, 300] and "aligned on the messages" in done.stderr


@needs_shared
def test_the_public_trace_with_planted_waits():
    trace = Path(SHARED, "data/otf2/eztrace-planted")
    found, done = waits("--timeline", "t.svg", "--chrome", "t.json", trace=trace)
    in_allreduce = sum(time for key, time in found.items() if key[1] == "MPI_Allreduce")
    assert in_allreduce == pytest.approx(1.234e6, rel=0.02)
    assert found["late_sender", "MPI_Recv", 1, 0] == pytest.approx(0.316e6, rel=0.02)
    assert "waited; rank 2 came last in 20 of 20" in done.stdout
    assert {"rank 3", "waits for a late sender"} < set(assert_labels_are_clear("t.svg"))
    arrows = defaultdict(dict)
    for event in json.loads(Path("t.json").read_text()):
        if event["ph"] in "sf":
            arrows[event["id"]][event["ph"]] = event["ts"]
    assert len(arrows) == 20 and all(0 < it["f"] - it["s"] < 10_000 for it in arrows.values())


@pytest.mark.skipif(not shutil.which("eztrace"), reason="EZTrace is not installed")
def test_a_program_that_knows_its_own_waits():
    subprocess.run(["mpicc", "-o", "waits", FIXTURES / "otf2/waits.c"], check=True)
    launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"]
    traced = [*launch, "-np", "4", "eztrace", "-t", "openmpi", "./waits"]
    came = defaultdict(dict)
    for line in subprocess.check_output(traced, text=True, timeout=100).splitlines():
        name, step, rank, entered, _ = line.split()
        came[name, int(step)][int(rank)] = float(entered) * 1e6
    expected = Counter()
    for (name, step), own in came.items():
        for rank, time in own.items():
            cause = {
                "MPI_Allreduce": max(own.values()),
                "MPI_Bcast": own.get(2 + rank % 2),
                "MPI_Reduce": max(own.values()) if rank == 2 else 0,
                "MPI_Recv": came["MPI_Send", step][0] if rank == 1 else 0,
                "MPI_Ssend": came["MPI_Recv", step][3],
            }.get(name)
            if cause is not None:
                expected[name] += max(0, cause - time)
    found = waits(trace="waits_trace")[0]
    measured = {name: sum(it for key, it in found.items() if key[1] == name) for name in expected}
    assert len(expected) == 5 and measured == pytest.approx(expected, rel=0.02)


def test_calls_that_name_no_partner_leave_no_metric_of_waits():
    with ranks(2) as (world, *scripts):
        for script, came in zip(scripts, [100, 900]):
            script.call("MPI_Sendrecv", came, 910)
            script.collective("Barrier", 920, 930, world)
    done = perfscribe("otf2", "t", "--json")
    assert "no partner for 820 µs of calls, mostly of MPI_Sendrecv" in done.stderr
    assert "wait_time" not in json.loads(done.stdout)["metrics"]


def test_a_late_rank_whose_clock_is_behind_breaks_no_order_but_is_aligned():
    with ranks(2, [lambda time: time + 5000, lambda time: time]) as (world, a, b):
        for start in [10_000, 30_000]:
            a.collective("Barrier", start, start + 8010, world)
            b.collective("Barrier", start + 8000, start + 8010, world)
    assert waits()[0] == {("collective", "MPI_Barrier", 0, 1): 16_000}


def test_a_ring_of_messages_bounds_every_clock():
    clocks = [lambda time, offset=offset: time + offset for offset in [0, 50_000, 20_000]]
    with ranks(3, clocks) as (world, *scripts):
        events = defaultdict(list)
        for sender, time in enumerate([1000, 2000, 3000]):
            receiver = (sender + 1) % 3
            events[sender].append((time, time + 1, "MPI_Send", ("mpi_send", receiver, world, 0, 8)))
            receive = ("mpi_recv", sender, world, 0, 8)
            events[receiver].append((time - 500, time + 2, "MPI_Recv", receive))
        for rank, own in events.items():
            for enter, leave, name, event in sorted(own):
                scripts[rank].call(name, enter, leave, event)
    found, done = waits()
    assert list(found.values()) == pytest.approx([500] * 3, rel=0.02)
    assert "still out of order" not in done.stderr
