"""Where perfscribe chooses a file's name, it replaces its own earlier file and nobody else's."""

from pathlib import Path

import pytest
from logs import event, iteration, tagged, write
from support import perfscribe, record, result_line

POINT = "ctx1_gen1_tep4_batch64_eplb0_mtp0/concurrency_8"
GITHUB = ["export", "run", "--to", "github-benchmark", "-o", "docs"]


@pytest.fixture(autouse=True)
def inputs():
    record("run", [result_line("t")])
    write("logs/vacc_7.log", [tagged(event(1))])
    write(f"sweep/{POINT}/gen_only.txt", [iteration(number) for number in range(100)])


@pytest.mark.parametrize(
    ("command", "name", "code"),
    [
        (["report", "run", "-o", "docs/"], "docs/index.html", 2),
        (["report", "run"], "report.html", 2),
        (["vacc", "logs", "-o", "docs"], "docs/trace_7.json", 2),
        (["iterlog", "sweep", "-o", "docs"], "docs/iterlog.csv", 2),
        (["iterlog", "sweep"], "sweep/_iterlog.csv", 2),
        (["iterlog", "sweep"], f"sweep/{POINT}/gen_only.csv", 0),
        (GITHUB, "docs/customSmallerIsBetter.json", 2),
        (["man", "-o", "docs"], "docs/perfscribe-run.1", 2),
    ],
)
def test_only_an_own_file_is_replaced(command, name, code):
    perfscribe(*command)
    path = Path(name)
    path.write_bytes(path.read_bytes() + b"stale")
    perfscribe(*command)
    assert not path.read_bytes().endswith(b"stale")
    path.write_text("mine")
    assert f"{name}: perfscribe did not write it" in perfscribe(*command, code=code).stderr
    assert path.read_text() == "mine"


def test_only_an_own_file_is_removed():
    pack = write("docs/perfscribe-data/0123456789abcdef.js", ["mine"])
    other_direction = write("docs/customBiggerIsBetter.json", ["mine"])
    perfscribe("report", "run", "-o", "docs/")
    perfscribe(*GITHUB, code=2)
    assert pack.read_text() == other_direction.read_text() == "mine"


def test_a_file_that_the_user_names_is_replaced():
    page = write("page.html", ["mine"])
    perfscribe("report", "run", "-o", page)
    assert "performance report" in page.read_text()


def test_a_merge_completes_its_copy_of_a_log_and_keeps_another_file():
    for name in ["copied.log", "notes.log"]:
        write(f"run/logs/{name}", ["first\n", "second\n"])
    copied = write("all/logs/copied.log", ["first\n"])
    notes = write("all/logs/notes.log", ["mine"])
    perfscribe("export", "run", "-o", "all")
    assert (copied.read_text(), notes.read_text()) == ("first\nsecond\n", "mine")
