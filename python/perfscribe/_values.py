"""Python's values in the form that the protocol uses."""

import numbers
import os
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Optional, Union

Number = Union[int, float]


def as_number(value: object) -> Optional[Number]:
    """A plain number for any real one, such as NumPy's or a tensor of one element."""
    try:
        if not isinstance(value, numbers.Number) and getattr(value, "shape", None) == ():
            value = value.item()  # type: ignore[attr-defined]
        if isinstance(value, (bool, complex)) or not isinstance(value, numbers.Number):
            return None
        if isinstance(value, numbers.Integral) and abs(int(value)) < 2**63:
            return int(value)
        return float(value)  # type: ignore[arg-type]
    except Exception:  # Users' objects may raise anything.
        return None


def encode(value: object) -> object:
    """What has no counterpart in the files becomes its `str`."""
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, int):
        size = abs(value).bit_length()
        return int(value) if size < 64 else {"$int": str(value)} if size < 128 else str(value)
    if isinstance(value, datetime):
        return {"$time": value.isoformat()}
    if isinstance(value, timedelta):
        return {"$microseconds": value // timedelta(microseconds=1)}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: encode(item) for key, item in value.items()}
        return {"$pairs": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    number = as_number(value)
    if number is None and hasattr(value, "shape") and hasattr(value, "tolist"):
        return encode(value.tolist())
    return str(value) if number is None else number
