"""The limits that a field can set on its value, each as a JSON Schema keyword, a test and a phrase."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from askback.forms.formats import FORMATS


def is_number(value: object) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0


def _is_multiple(value: float, step: float) -> bool:
    # Through text, so that 0.3 is a multiple of 0.1.
    return Fraction(str(value)) % Fraction(str(step)) == 0


def _matcher(pattern: object) -> Callable[[str], object] | None:
    """Pydantic's engine first, so that a model and its form agree; Python's for look-arounds."""
    if not isinstance(pattern, str):
        return None
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except SchemaError:
        try:
            return re.compile(pattern).search
        except re.error:
            return None


def _matches(text: str, pattern: str) -> bool:
    matcher = _matcher(pattern)
    return matcher is not None and bool(matcher(text))


def _counted(limit: str, noun: str) -> Callable[[int], str]:
    return lambda count: f"{limit} {count} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Rule:
    usable: Callable[[Any], bool]
    """Whether the keyword's value in a schema makes sense."""
    holds: Callable[[Any, Any], bool]
    """Whether an answer keeps to that value."""
    phrase: Callable[[Any], str]
    """The words that follow "must be"."""


_NUMBER_RULES = {
    "minimum": Rule(is_number, operator.ge, "at least {}".format),
    "exclusiveMinimum": Rule(is_number, operator.gt, "more than {}".format),
    "maximum": Rule(is_number, operator.le, "at most {}".format),
    "exclusiveMaximum": Rule(is_number, operator.lt, "less than {}".format),
    "multipleOf": Rule(lambda step: is_number(step) and step > 0, _is_multiple, "a multiple of {}".format),
}

RULES: Mapping[str, Mapping[str, Rule]] = {
    "string": {
        "format": Rule(
            lambda name: isinstance(name, str) and name in FORMATS,
            lambda text, name: FORMATS[name].fits(text),
            lambda name: FORMATS[name].noun,
        ),
        "minLength": Rule(_is_count, lambda text, n: len(text) >= n, _counted("at least", "character")),
        "maxLength": Rule(_is_count, lambda text, n: len(text) <= n, _counted("at most", "character")),
        "pattern": Rule(lambda pattern: _matcher(pattern) is not None, _matches, "text matching {}".format),
    },
    "number": _NUMBER_RULES,
    "integer": _NUMBER_RULES,
    "boolean": {
        "const": Rule(
            lambda fixed: type(fixed) is bool, operator.is_, lambda fixed: "yes" if fixed else "no"
        ),
    },
    "array": {
        "minItems": Rule(_is_count, lambda picks, n: len(picks) >= n, _counted("at least", "choice")),
        "maxItems": Rule(_is_count, lambda picks, n: len(picks) <= n, _counted("at most", "choice")),
    },
}
