"""Post-processors within `run` and pytest."""

import os
import signal

from logs import event, iteration, tagged, write
from suites import by_function, run_pytest, write_suite
from support import journal_text, metrics_of, perfscribe, results, start, wait_for


def test_run_attaches_the_findings_to_its_test(out, tmp_path):
    write("made/vacc_7.log", [tagged(event(0))])
    write("made/ctx1_gen1_tep4_batch64_eplb0/concurrency_8/gen_only.txt", map(iteration, range(99)))
    posts = ["--post", "vacc:logs", "--post", "iterlog:logs", "--post", "vacc:absent"]
    assert (
        "--post absent: no usable input"
        in perfscribe("run", "-o", out, *posts, "--", "mv", "made", "logs").stderr
    )
    perfscribe("export", out, "-o", "merged")
    (result,) = results("merged")
    metrics = metrics_of(result)
    assert result["state"] == "valid" and metrics["vacc.op.op0.count"]["value"] == 1
    assert (
        metrics["iterlog.ctx1_gen1_tep4_batch64_eplb0/concurrency_8.step_time_median"]["value"]
        == 12.5
    )
    files = [tmp_path / "merged" / path for path in result["attachments"]]
    assert [path.name for path in files if path.exists()] == [
        "trace_7.json",
        "parts.csv",
        "gen_only.csv",
        "iterlog.csv",
        "iterlog.svg",
        "summary.csv",
    ]
    perfscribe("validate", "--strict", out)


def test_a_wrong_kind_is_refused_before_the_command_runs(out):
    assert (
        "iterlog"
        in perfscribe("run", "-o", out, "--post", "nsys:x", "--", "touch", "ran", code=2).stderr
    )
    assert not os.path.exists("ran")


def test_a_signal_during_post_processing_keeps_the_result(out):
    os.mkfifo("vacc_7.log")
    process = start("run", "-o", out, "--post", "vacc:vacc_7.log", "--", "true")
    with open("vacc_7.log", "w"):
        wait_for(lambda: "wall_time" in journal_text(out))
        process.send_signal(signal.SIGINT)
        process.wait(20)
    assert [result["state"] for result in results(out)] == ["valid"]


def test_the_fixture(out):
    write("work/logs/vacc_7.log", [tagged(event(0))])
    write_suite("""
        def test_run(perfscribe): perfscribe.run(["true"], cwd="work", post=["vacc:logs"])
        def test_post(perfscribe): perfscribe.post("vacc", "work/logs")
    """)
    run_pytest()
    run_pytest("--perfscribe", out)
    assert [
        metrics_of(test)["vacc.op.op0.count"]["value"] for test in by_function(out).values()
    ] == [1, 1]
