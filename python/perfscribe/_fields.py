"""Checks a result's fields by name, so that a typo shows even when nothing is recorded."""

import difflib
import os
from collections.abc import Mapping
from datetime import timedelta

from . import _keys
from ._values import encode

_SOURCES = {
    column: source
    for source, column in map(_keys.source_and_column, [*_keys.DESCRIPTION, *_keys.RESULT])
}
_OTHERS = ["return_code", "hostname", "device_subtype", "reason", "parameters", "extra"]
_KNOWN = {*_SOURCES.values(), *_OTHERS}


def encode_fields(fields: Mapping[str, object]) -> dict[str, object]:
    """Takes a field under its source key or its column's name."""
    encoded = {}
    for given, value in fields.items():
        key = _SOURCES.get(given, given)
        if key not in _KNOWN:
            near = difflib.get_close_matches(key, _KNOWN, n=1)
            advice = f"did you mean {near[0]}?" if near else f"use extra={{{key!r}: ...}}"
            raise TypeError(f"{key} is no RABBIT field; {advice}")
        if isinstance(value, timedelta):
            value = value.total_seconds() * (1000 if key == "perf_time" else 1)
        elif key == "log_file" and isinstance(value, (str, os.PathLike)):
            value = os.path.abspath(value)
        encoded[key] = encode(value)
    return encoded
