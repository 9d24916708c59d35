"""Pages that continue from a key, so that they neither skip nor repeat when rows are added."""

import base64
from collections.abc import Callable, Iterator
from typing import TypeVar

from askback_orders.errors import Refusal
from askback_orders.model import Page
from askback_orders.text import quoted, storable

PAGE_SIZE = 50
BULK_SIZE = 2000

T = TypeVar("T")


def page_of(found: list[T], size: int, kind: str, key: Callable[[T], object]) -> Page[T]:
    """The page in `found`, which was fetched with one row to spare."""
    if len(found) <= size:
        return Page(found, None)
    position = f"{kind}:{key(found[size - 1])}".encode()
    return Page(found[:size], base64.urlsafe_b64encode(position).decode().rstrip("="))


def read_cursor(cursor: str, kind: str, read_key: Callable[[str], T]) -> T:
    try:
        position = base64.b64decode(cursor + "=" * (-len(cursor) % 4), "-_", validate=True).decode()
        if position.startswith(f"{kind}:") and position == storable(position):
            return read_key(position.removeprefix(f"{kind}:"))
    except ValueError:
        pass
    raise Refusal(f"The cursor {quoted(cursor)} is not a next_cursor of {kind}. Leave it out to start again.")


def every(fetch: Callable[[str | None], Page[T]]) -> Iterator[T]:
    """The items of all pages, holding one page at a time."""
    page = fetch(None)
    yield from page.items
    while page.next_cursor:
        page = fetch(page.next_cursor)
        yield from page.items
