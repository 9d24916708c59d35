"""Compares a result with what a scenario expects, and says where they differ."""

import json
import re
from collections.abc import Iterator
from typing import Any

MATCHES = "$matches"
CONTAINS = "$contains"

_ABSENT = object()


def shown(value: Any) -> str:
    return "nothing" if value is _ABSENT else json.dumps(value, ensure_ascii=False)


def differences(expected: Any, actual: Any, path: str) -> Iterator[str]:
    """One line for each place where `actual` falls short. Keys that `expected` does not name are ignored."""
    if isinstance(expected, dict) and expected.keys() & {MATCHES, CONTAINS}:
        yield from _against_operators(expected, actual, path)
    elif isinstance(expected, dict) and isinstance(actual, dict):
        for key, wanted in expected.items():
            yield from differences(wanted, actual.get(key, _ABSENT), f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            yield f"{path}: expected a list of {len(expected)}, got a list of {len(actual)}"
        for index, (wanted, found) in enumerate(zip(expected, actual, strict=False)):
            yield from differences(wanted, found, f"{path}[{index}]")
    elif not _same(expected, actual):
        yield f"{path}: expected {shown(expected)}, got {shown(actual)}{_quoting_hint(expected, actual)}"


def value_at(data: Any, path: str) -> Any:
    """The value at a path such as `order.items[0].sku`. Raises LookupError if there is none."""
    for part in re.findall(r"[^.\[\]]+", path):
        if isinstance(data, list) and re.fullmatch(r"-?[0-9]+", part):
            data = data[int(part)]
        elif isinstance(data, dict):
            data = data[part]
        else:
            raise KeyError(part)
    return data


def _against_operators(expected: dict[str, Any], actual: Any, path: str) -> Iterator[str]:
    if MATCHES in expected:
        text = actual if isinstance(actual, str) else shown(actual)
        if actual is _ABSENT or actual is None or not re.search(expected[MATCHES], text):
            yield f"{path}: expected a match for /{expected[MATCHES]}/, got {shown(actual)}"
    if CONTAINS in expected:
        wanted = expected[CONTAINS]
        if isinstance(actual, list):
            found = any(not any(differences(wanted, item, path)) for item in actual)
        else:
            found = (
                isinstance(actual, str) and (wanted if isinstance(wanted, str) else shown(wanted)) in actual
            )
        if not found:
            yield f"{path}: expected it to contain {shown(wanted)}, got {shown(actual)}"


def _same(expected: Any, actual: Any) -> bool:
    if expected is None:
        return actual is None or actual is _ABSENT
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def _quoting_hint(expected: Any, actual: Any) -> str:
    if isinstance(expected, int | float) and isinstance(actual, str):
        return " (to expect text, put the value in quotes)"
    if isinstance(expected, str) and isinstance(actual, bool):
        return " (a boolean is written true or false)"
    return ""
