"""The plugin's options. Each has an ini form, and most go straight to `perfscribe serve`."""

import os
from pathlib import Path
from typing import Any, NamedTuple, Optional

import pytest


class Option(NamedTuple):
    name: str
    # None for a switch.
    metavar: Optional[str]
    help: str
    repeats: bool = False

    @property
    def key(self) -> str:
        return f"perfscribe_{self.name.replace('-', '_')}"


RUN_ID = Option("run-id", "ID", "join the run with this id")
PASSED_ON = [
    Option("format", "csv,yaml", "the RABBIT formats to write (default: both)"),
    Option("gpus", "LIST", "visible (default), all, none, or indices or UUIDs"),
    Option("interval", "MS", "milliseconds between GPU samples (default: 100)"),
    Option("lock-clocks", "SM[,MEM]", "hold the GPUs' clocks at these MHz; it takes root"),
    Option("keep-clocks", None, "leave those clocks locked at the end"),
    Option("set", "FIELD=VALUE", "set a field of the session or of every result", repeats=True),
    Option("test-prefix", "PREFIX", "put PREFIX/ before the name of each metric's row"),
    Option("include-keys", "KEYS", "write only these source keys of each test"),
    RUN_ID,
    Option("environment", "NAME", "a setup to keep apart from others on this machine"),
    Option("batch", "NAME", "the runs that measure one commit together (default: the CI pipeline)"),
    Option("shard", "NAME", "this run's job in its batch (default: the CI job)"),
    Option("journal-only", None, "write only the journal; `perfscribe export` builds the rest"),
    Option("full-raw-result", None, "keep the whole log in raw_result"),
    Option("no-formula-guard", None, "put no apostrophe before text that a spreadsheet would run"),
    Option("no-thinning", None, "keep every GPU sample of long tests in the RABBIT files"),
]
GPU_PER_WORKER = Option("gpu-per-worker", None, "show each xdist worker one GPU of its own")
BASE = Option("base", "PATH", "fail the run if it regressed against these results", repeats=True)
CONFIG = Option("config", "FILE", "a TOML file with that comparison's limits by metric")
FOR_COMPARE = [
    Option("limit", "SHARE", "the least change that counts (default: 0.05)"),
    Option("fail-on", "VERDICTS", "also fail on inconclusive, missing or both"),
    Option("only", "PATTERN", "judge only the metrics with these names", repeats=True),
    Option("ignore", "PATTERN", "do not judge the metrics with these names", repeats=True),
    Option("thresholds", None, "let stored thresholds decide against runs too"),
    Option("base-runs", "N", "take only this many of the base's latest runs"),
    Option("branch", "NAME", "the branch of a history in the base (default: its main one)"),
    Option("machine", "NAME", "the name that such a history has for this machine"),
]


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("perfscribe", "recording performance tests")
    text = "record each test, the machine and its GPUs in this directory"
    group.addoption("--perfscribe", metavar="DIR", help=text)
    parser.addini("perfscribe", f"{text}, from the ini file's own")
    for option in [*PASSED_ON, GPU_PER_WORKER, BASE, CONFIG, *FOR_COMPARE]:
        flag = f"--perfscribe-{option.name}"
        if option.metavar is None:
            group.addoption(flag, action="store_true", default=None, help=option.help)
            parser.addini(option.key, option.help, type="bool", default=False)
        else:
            action = "append" if option.repeats else "store"
            group.addoption(flag, action=action, metavar=option.metavar, help=option.help)
            kind: Any = "linelist" if option.repeats else "string"
            parser.addini(option.key, option.help, type=kind)


def configured_value(config: pytest.Config, option: Option) -> Any:
    """Text, a list of texts or a switch, whichever of TOML's types the file gave it in."""
    # pytest 9 refuses a number for a text option, and before 9.2 an option has only one type.
    entry: Any = getattr(config, "_inicfg", {}).get(option.key)
    if option.metavar and getattr(entry, "mode", None) == "toml":
        parts = entry.value if isinstance(entry.value, list) else [entry.value]
        if all(type(part) in (str, int, float) for part in parts):
            texts = [str(part) for part in parts]
            return texts if option.repeats else ",".join(texts)
    try:
        return config.getini(option.key)
    except (TypeError, ValueError, pytest.UsageError) as error:
        raise pytest.UsageError(f"{option.key}: {error}") from None


def value_of(config: pytest.Config, option: Option) -> Any:
    given, configured = config.getoption(option.key), configured_value(config, option)
    if option.repeats:
        return [*configured, *(given or [])]
    return configured if given is None else given


def directory(config: pytest.Config) -> Optional[Path]:
    """None if the plugin is off. `--perfscribe=` overrides the ini file to that effect."""
    given, base = config.getoption("perfscribe"), config.invocation_params.dir
    if given is None:
        given, base = config.getini("perfscribe"), (config.inipath or base / "ini").parent
    return base / os.path.expanduser(given) if given else None


def flags(config: pytest.Config, option: Option) -> list[str]:
    """The option as the binary takes it."""
    value = value_of(config, option)
    values = value if option.repeats else [value] if value else []
    flag = f"--{option.name}"
    return [flag if one is True else f"{flag}={one}" for one in values]


def serve_arguments(config: pytest.Config) -> dict[str, list[str]]:
    """The arguments are grouped by option, so that a caller can leave one out."""
    return {option.name: flags(config, option) for option in PASSED_ON}


def joined(arguments: tuple[str, ...]) -> tuple[str, ...]:
    """The command line with `--perfscribe DIR`, and each other option with a path, as one word.

    pytest looks for its root and ini file before it knows this plugin's options, and takes a DIR
    that exists for a path of tests. That would change node ids from the second run on.
    """
    words = list(arguments)
    for flag in ["--perfscribe", "--perfscribe-base", "--perfscribe-config"]:
        while flag in words[:-1]:
            at = words.index(flag)
            words[at : at + 2] = [f"{flag}={words[at + 1]}"]
    return tuple(words)
