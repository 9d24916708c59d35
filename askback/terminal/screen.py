"""Writes the dialogue to stderr, which leaves stdout to a command's data."""

import os
import sys
from contextlib import suppress
from itertools import groupby

from askback.terminal.text import printable, wrapped

BOLD, DIM, RED, GREEN, YELLOW = "1", "2", "31", "32", "33"
_GUTTER = "  | "


def say(text: str = "", style: str = "", *, end: str = "\n") -> None:
    """Write one line. Whatever it holds is shown as text."""
    text = printable(text, one_line=True)
    if (
        style
        and sys.stderr.isatty()
        and not os.environ.get("NO_COLOR")
        and os.environ.get("TERM", "dumb") != "dumb"
    ):
        text = f"\x1b[{style}m{text}\x1b[0m"
    encoding = sys.stderr.encoding or "utf-8"
    with suppress(OSError):  # After a hang-up, the next read ends the dialogue.
        sys.stderr.write(text.encode(encoding, "backslashreplace").decode(encoding) + end)
        sys.stderr.flush()


def quote(text: str, style: str = "") -> int:
    """Write all of someone else's text behind a gutter, so that it cannot pass for ours. Returns its rows."""
    rows: list[str] = []
    room = max(size().columns - len(_GUTTER) - 1, 16)
    for blank, group in groupby(printable(text).split("\n"), key=lambda line: not line.strip()):
        lines = list(group)
        if blank:  # A long gap would push what came before it off the screen.
            rows += [""] * len(lines) if len(lines) <= 2 else [f"({len(lines)} blank lines)"]
        else:
            rows += [row for line in lines for row in wrapped(line, room)]
    for row in rows:
        say(_GUTTER + row, style)
    return len(rows)


def size() -> os.terminal_size:
    with suppress(OSError, ValueError):
        found = os.get_terminal_size(sys.stderr.fileno())
        if found.columns and found.lines:
            return found
    return os.terminal_size((80, 24))
