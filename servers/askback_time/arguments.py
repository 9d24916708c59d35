"""Argument types. A schema names one plain type, and its validator also takes what models send instead."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

# The server puts the local zone's name here.
LOCAL = "{local}"


def is_blank(value: object) -> bool:
    """A model that must fill every field writes one of these for "not given"."""
    return value is None or (
        isinstance(value, str) and value.strip().lower() in ("", "null", "none", "undefined")
    )


def _text(value: Any) -> Any:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value).removesuffix(".0")
    return "" if is_blank(value) else value.strip() if isinstance(value, str) else value


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


def _occurrence(value: Any) -> Any:
    word = str(value).strip().lower()
    return {"earlier": "first", "1": "first", "later": "second", "2": "second"}.get(word, word)


def _list(value: Any) -> Any:
    return re.split(r"\s*[,;，、]\s*", value.strip()) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_text)]
Whole = Annotated[int, BeforeValidator(_number)]
Amount = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_number)]

AnyZone = Annotated[
    Text,
    Field(
        description=f"IANA name ('America/New_York'), city, country or UTC offset. Default: local, '{LOCAL}'."
    ),
]
Zone = Annotated[Text, Field(description=f"Default: '{LOCAL}'.")]
When = Annotated[Text, Field(description="Date, time or both. Default: now.")]
Country = Annotated[
    Text, Field(description="Whose holidays to use: CN, US, DE-BY. Default: Monday to Friday.")
]
Occurrence = Annotated[
    Literal["first", "second"] | None,
    BeforeValidator(_occurrence),
    WithJsonSchema({"type": "string", "enum": ["first", "second"]}),
    Field(description="Which one, if clocks go back and show the time twice."),
]


class Person(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    timezone: Text
    working_hours: Text = ""
    country: Country = ""

    @model_validator(mode="before")
    @classmethod
    def _as_models_send_it(cls, value: Any) -> Any:
        if isinstance(value, dict):  # models name the people, which changes nothing
            return {key: given for key, given in value.items() if key != "name"}
        return {"timezone": value} if isinstance(value, str) else value


People = Annotated[list[Person], BeforeValidator(_list)]
