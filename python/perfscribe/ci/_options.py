"""The command line, whose options are the inputs of action.yml."""

from __future__ import annotations

import argparse
import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    run: str
    results: list[str]
    machine: str
    environment: str
    options: list[str]
    fail_on: list[str]
    ab: list[str]
    site: str
    branch: str
    history_branch: str
    name: str
    issues: str
    summary: str
    #: The values of the job's matrix.
    matrix: list[str]
    dry_run: bool
    shard: str = ""

    @property
    def config(self) -> list[str]:
        """The `--config` among the options, if any."""
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--config", nargs="?")
        path = parser.parse_known_args(self.options)[0].config
        return [f"--config={path}"] if path else []

    def flags(self, *names: str) -> list[str]:
        """Those options as perfscribe takes them; after `=`, a value cannot pass for a flag."""
        return [f"--{name}={getattr(self, name)}" for name in names if getattr(self, name)]


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{error} in {text!r}") from None


def _list(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _lines(text: str) -> list[str]:
    paths = filter(None, map(str.strip, text.splitlines()))
    return [f"./{path}" if path.startswith("-") else path for path in paths]


def _leaves(value: object) -> list[str]:
    if isinstance(value, dict):
        return _leaves(list(value.values()))
    if isinstance(value, list):
        return [leaf for item in value for leaf in _leaves(item)]
    if value is None:
        return []
    return [value if isinstance(value, str) else json.dumps(value)]


def _matrix(text: str) -> list[str]:
    try:
        return _leaves(json.loads(text))
    except ValueError:
        return []


def parse() -> Options:
    parser = argparse.ArgumentParser(
        prog="python -m perfscribe.ci",
        description="Keep a job's results in a history on a git branch, or judge a pull request. "
        "The token is in PERFSCRIBE_TOKEN. Exits 1 on a regression, and 2 on an error.",
        allow_abbrev=False,
    )
    options: list[tuple[str, Callable[[str], object], str, str]] = [
        ("run", str, "", "a bash script that runs and records the tests"),
        ("results", _lines, "perf-results", "the results, one path a line; empty for none"),
        ("machine", str, "", "the machine's name in the history (default: its GPU model)"),
        ("environment", str, "", "a setup that is kept apart from others on the machine"),
        ("options", _words, "", "--config, --limit, --only and --ignore, for every verdict"),
        ("fail-on", _list, "", "also fail a pull request on: missing, inconclusive"),
        (
            "ab",
            _words,
            "",
            "judge a pull request by `perfscribe ab` with these arguments, or `off`",
        ),
        ("site", str, "", "the folder for the trend pages, written on the main branch"),
        ("branch", str, "", "the branch whose runs are kept (default: the repository's default)"),
        ("history-branch", str, "perf-history", "the branch that holds the history"),
        ("name", str, "", "what tells this job from others (default: its name and matrix values)"),
        ("matrix", _matrix, "", "the job's matrix values, as JSON"),
        ("summary", str, "", "a file to append the verdict to (default: GitHub's step summary)"),
    ]
    for name, kind, default, text in options:
        text += " (default: %(default)s)" if default else ""
        parser.add_argument(f"--{name}", type=kind, default=default, help=text)
    parser.add_argument(
        "--issues", choices=["true", "false"], default="true", help="whether to keep issues"
    )
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="rehearse in any checkout: push nothing, and print the comment or the issues",
    )
    return Options(**vars(parser.parse_args()))
