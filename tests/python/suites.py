"""Runs pytest suites in processes of their own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

from support import results


def write_suite(source, name="test_suite.py"):
    Path("pytest.ini").touch()
    imports = "import os, signal, subprocess, sys, time, pytest\n"
    Path(name).write_text(imports + textwrap.dedent(source))


def start_pytest(*arguments, env=None, python=sys.executable, **options):
    return subprocess.Popen(
        [python, "-m", "pytest", "-p", "no:cacheprovider", *map(str, arguments)],
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def run_pytest(*arguments, code=0, **options):
    """The output, which ends only when the recorder has ended too."""
    process = start_pytest(*arguments, **options)
    output = process.communicate(timeout=100)[0]
    assert process.returncode == code, output
    assert "INTERNALERROR" not in output, output
    return output


def by_function(out):
    found = [(result["perf_case_name"].partition("::")[2], result) for result in results(out)]
    assert len(dict(found)) == len(found), "a test was recorded twice"
    return dict(found)
