"""A parametrised test's arguments, in a form that is the same in every run."""

import enum
import pathlib
import re
from typing import Any, Optional

import pytest

from ._values import as_number, encode

# Anything longer is a test's data, and not a setting.
LONGEST_TEXT = 200
MOST_ITEMS = 16
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def parameters_of(item: pytest.Item) -> dict[str, object]:
    """Numbers, bools and text stay as they are. Every other value becomes text."""
    callspec = getattr(item, "callspec", None)
    found: dict[str, object] = {}
    for place, (name, value) in enumerate(getattr(callspec, "params", {}).items()):
        # pytest gives a marker of its own to a test whose list of values is empty.
        if _package(value) != "_pytest":
            plain = _plain(value)
            found[name] = _id(callspec, name, place) if plain is None else plain
    return found


def _plain(value: Any) -> object:
    """`None` for a value that has no short and stable form of its own."""
    try:
        if isinstance(value, enum.Enum):
            return f"{type(value).__name__}.{value.name}"
        if isinstance(value, (bool, int)):
            return encode(value)
        if isinstance(value, (str, pathlib.PurePath)):
            text: Optional[str] = str(value)
        elif _package(value) in ("numpy", "torch") and _is_data_type(value):
            text = str(value)
        elif value is None or type(value) in (tuple, list, dict):
            text = repr(value) if _is_literal(value) else None
        else:
            return _scalar(value)
        return text if text is not None and len(text) <= LONGEST_TEXT else None
    except Exception:  # Users' objects may raise anything.
        return None


def _package(value: object) -> str:
    return str(type(value).__module__).partition(".")[0]


def _is_data_type(value: object) -> bool:
    return any(kind.__name__ == "dtype" for kind in type(value).__mro__)


def _scalar(value: Any) -> object:
    # Reading another library's scalar could wait for a GPU, or compute a lazy value.
    if type(value).__module__ == "numpy" and getattr(value, "dtype", None) == "bool":
        return bool(value) if value.shape == () else None
    if isinstance(value, float) or type(value).__module__ == "numpy":
        return as_number(value)
    name = getattr(value, "__name__", None)
    return name if isinstance(name, str) and name.isidentifier() else None


def _is_literal(value: Any, depth: int = 2) -> bool:
    if type(value) in (tuple, list, dict):
        if depth == 0 or len(value) > MOST_ITEMS:
            return False
        items = [*value, *value.values()] if type(value) is dict else value
        return all(_is_literal(item, depth - 1) for item in items)
    return value is None or type(value) in (bool, int, float, str)


def _id(callspec: Any, name: str, place: int) -> str:
    """The part of the test's id for one argument, or the whole id if that is unclear."""
    parts = getattr(callspec, "_idlist", ())
    if len(parts) == len(callspec.params):
        text = parts[place]
    else:
        numbered = re.search(rf"(?:^|-)({re.escape(name)}\d+)(?:-|$)", callspec.id)
        text = numbered[1] if numbered else callspec.id
    return _ADDRESS.sub("", str(text))[:LONGEST_TEXT]
