"""A history that commit 0d6d4d0 stored keeps its values, its tests' names and its decisions.

It has three machines. `decode` ran for two networks, and `BM_sort` came from two files, so both
were stored with labels. `history-labelled.csv` is what that release exported from it.
"""

import csv
import io
import shutil
from pathlib import Path

import pytest
from histories import found
from support import FIXTURES, perfscribe, rows

EXPORTED = FIXTURES / "history-labelled.csv"
DECISIONS = Path("history/decisions.txt")


@pytest.fixture(autouse=True)
def _history(_isolated):
    shutil.copytree(FIXTURES / "history-labelled", "history")


def assert_whole():
    released = rows(EXPORTED)
    done = perfscribe("export", "history", "--to", "csv")
    now = csv.DictReader(io.StringIO(done.stdout))
    assert not done.stderr
    assert sorted([row[name] for name in released[0]] for row in now) == sorted(
        list(row.values()) for row in released
    )


def test_every_value_and_name_is_there():
    assert {row["name"] for row in rows(EXPORTED)} == {
        "gemm",
        "decode (llama)",
        "decode (mixtral)",
        "BM_sort (gcc)",
        "BM_sort (clang)",
    }
    assert_whole()


def test_adding_its_own_table_and_compacting_change_nothing():
    perfscribe("history", "add", EXPORTED, "-o", "history")
    assert_whole()
    perfscribe("history", "compact", "history")
    assert_whole()


def test_a_change_stays_accepted_on_its_machine_alone():
    changes = found("history")["changes"]
    assert sorted((one["name"], one["run_id"], one["status"]) for one in changes) == [
        ("gemm", "a100-8", "open"),
        ("gemm", "h100-8", "accepted"),
    ]


def test_a_run_stays_excluded():
    def shown():
        return perfscribe("history", "show", "history", "decode (mixtral)", "--json").stdout

    assert "h100-4" in shown() and '"h100-3"' not in shown()
    lines = DECISIONS.read_text().splitlines(keepends=True)
    DECISIONS.write_text("".join(line for line in lines if not line.startswith("exclude")))
    assert '"h100-3"' in shown()
