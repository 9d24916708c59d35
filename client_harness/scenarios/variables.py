"""`${name}` in a scenario's values. `$${` is a literal `${`."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from client_harness.errors import HarnessError
from client_harness.scenarios.documents import Place
from client_harness.scenarios.matching import MATCHES, shown

BUILT_IN = ("python", "scratch", "port", "transport", "profile")

_REFERENCE = re.compile(r"\$\$\{|\$\{([^{}]*)\}")


def references(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
    """Each variable that the value names, and where."""
    if isinstance(value, str):
        yield from ((place, found[1]) for found in _REFERENCE.finditer(value) if found[1] is not None)
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from references(item, (*place, key))


def fill(value: Any, variables: Mapping[str, Any]) -> Any:
    """The value with its variables filled in. A text that is one variable takes that variable's type."""
    if isinstance(value, list):
        return [fill(item, variables) for item in value]
    if isinstance(value, dict):
        return {
            key: fill_text(item, variables, in_pattern=True) if key == MATCHES else fill(item, variables)
            for key, item in value.items()
        }
    if not isinstance(value, str):
        return value
    whole = _REFERENCE.fullmatch(value)
    return _look_up(whole[1], variables) if whole and whole[1] else fill_text(value, variables)


def fill_text(text: object, variables: Mapping[str, Any], *, in_pattern: bool = False) -> str:
    def filled(found: re.Match[str]) -> str:
        value = "${" if found[1] is None else _look_up(found[1], variables)
        written = value if isinstance(value, str) else shown(value)
        return re.escape(written) if in_pattern else written

    return _REFERENCE.sub(filled, text if isinstance(text, str) else shown(text))


def literal(value: Any) -> Any:
    """The value written so that `fill` gives it back unchanged."""
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [literal(item) for item in value]
    return value.replace("${", "$${") if isinstance(value, str) else value


def _look_up(name: str, variables: Mapping[str, Any]) -> Any:
    if not name.startswith("env:"):
        return variables[name]
    if name[4:] not in os.environ:
        raise HarnessError(f"The scenario needs the environment variable {name[4:]}, which is not set.")
    return os.environ[name[4:]]
