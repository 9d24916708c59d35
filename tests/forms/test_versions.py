import pytest
from pydantic import BaseModel

from askback.forms import portability_problems


def form(spec):
    return {"type": "object", "properties": {"item": spec}}


def test_pydantics_own_output_is_not_portable():
    class Guest(BaseModel):
        name: str
        age: int | None = None

    root, age = portability_problems(Guest.model_json_schema(), "2025-11-25")
    assert "'title'" in root
    assert "'age' is a union" in age


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "object", "properties": {}}, "no fields"),
        (form({"type": "string"}) | {"required": ["ghost"]}, "'ghost'"),
        (form({"type": "object"}), "the type 'object'"),
        (form({"$ref": "#/$defs/Room"}), "$ref"),
        (form({"type": "array", "items": {"type": "string"}}), "without fixed choices"),
        (form({"type": "string", "format": "uuid"}), "format: uuid"),
        (form({"type": "string", "default": None}), "default None"),
        (form({"type": "integer", "enum": [1]}), "not strings"),
    ],
)
def test_each_cause_is_named(schema, cause):
    (problem,) = portability_problems(schema, "2026-07-28")
    assert cause in problem


@pytest.mark.parametrize(
    "spec",
    [
        {"type": "array", "items": {"type": "string", "enum": ["a"]}},
        {"type": "string", "oneOf": [{"const": "a", "title": "A"}]},
        {"type": "string", "default": "a"},
    ],
)
def test_later_additions_are_problems_only_for_the_oldest_version(spec):
    assert portability_problems(form(spec), "2025-11-25") == []
    assert len(portability_problems(form(spec), "2025-06-18")) == 1


def test_a_version_before_elicitation_has_no_forms():
    assert "has no forms" in portability_problems(form({"type": "string"}), "2024-11-05")[0]
