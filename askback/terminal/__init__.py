"""Talking to a person at a terminal. Shared by the inbox and the harness."""

from typing import TYPE_CHECKING, Any

from askback.terminal.text import printable

if TYPE_CHECKING:
    from askback.terminal.dialogue import ask_person

__all__ = ["ask_person", "printable"]


def __getattr__(name: str) -> Any:
    # A server's start-up path wants `printable` without anyio and pydantic.
    if name == "ask_person":
        from askback.terminal.dialogue import ask_person

        return ask_person
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
