"""Version 1 journals mean what they meant to the release that wrote them."""

import json

import pytest
from released_journals import CASES, assert_holds, copy_case, rabbit_files, rebuilt_files, shown
from support import perfscribe


@pytest.fixture(params=CASES)
def case(request, out):
    copy_case(request.param, out)
    return request.param


def test_show(case, out):
    assert_holds(json.loads(perfscribe("show", out, "--json").stdout), shown(case))


def test_validate(case, out):
    done = perfscribe("validate", out, code=None)
    assert done.returncode == CASES[case], done.stdout


def test_export_rebuilds_the_files(case, out):
    for name in rabbit_files(out):
        (out / name).unlink()
    perfscribe("export", out)
    assert rabbit_files(out) == rebuilt_files(case)
    assert_holds(json.loads(perfscribe("show", out, "--json").stdout), shown(case))


def test_export_adds_only_what_the_files_lack(case, out):
    perfscribe("export", out)
    assert rabbit_files(out) == rebuilt_files(case)


def test_a_paired_run_keeps_its_verdict_and_its_settings(out):
    copy_case("paired", out)
    verdict = json.loads(perfscribe("compare", out, "--json", code=1).stdout)
    (row,) = verdict["rows"]
    assert (row["name"], row["metric"], row["verdict"]) == ("gemm", "latency", "regressed")
    assert (row["base"], row["new"], row["runs"]) == (10, 12, [7, 7])
