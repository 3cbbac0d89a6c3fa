"""Runs `perfscribe compare` and reads its output."""

import json

from support import FIXTURES, perfscribe

CASES = FIXTURES / "cases"


def compared(base, new, *options, code=0):
    done = perfscribe("compare", "--base", base, "--new", new, "--json", *options, code=code)
    return json.loads(done.stdout)


def verdicts(*arguments, by="name", **options):
    return {row[by]: row["verdict"] for row in compared(*arguments, **options)["rows"]}


def printed(base, new, *options, code=0):
    return perfscribe("compare", "--base", base, "--new", new, *options, code=code).stdout


def codes(report):
    """Those of a report's notes, or of a row's."""
    return [note["code"] for note in report.get("coded_notes", [])]
