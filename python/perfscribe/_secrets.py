"""Shows the recorder where secrets may be that it cannot see itself. It decides which are."""

import itertools
from typing import Any

import pytest

# Of a test's arguments, only so much is looked through.
MOST_ITEMS = 64
MOST_LEVELS = 3
LONGEST_TEXT = 16_384


def nested_arguments(item: pytest.Item) -> dict[str, object]:
    """The texts within a test's arguments, of which its parameters hold a summary at most."""
    arguments = getattr(getattr(item, "callspec", None), "params", {})
    found = {name: _texts(value, MOST_LEVELS) for name, value in arguments.items()}
    return {name: texts for name, texts in found.items() if texts}


def _texts(value: Any, levels: int) -> object:
    if type(value) is str:
        return value if len(value) <= LONGEST_TEXT else None
    if levels == 0:
        return None
    if type(value) in (list, tuple):
        items = [_texts(item, levels - 1) for item in value[:MOST_ITEMS]]
        return [item for item in items if item]
    if type(value) is not dict:
        # Such as a dataclass of settings. This runs no code of the object's own.
        try:
            value = object.__getattribute__(value, "__dict__")
        except Exception:
            return None
    if not isinstance(value, dict):
        return None
    pairs = itertools.islice(dict.items(value), MOST_ITEMS)
    found = {key: _texts(item, levels - 1) for key, item in pairs if type(key) is str}
    return {key: texts for key, texts in found.items() if texts}


def shortened(text: str, length: int) -> str:
    """Cuts between words, since half of a secret would no longer be recognised."""
    if len(text) <= length:
        return text
    whole_words, _, _ = text[: length + 1].rpartition(" ")
    return whole_words or "(too long to show)"
