"""The errors that the time server's functions raise, and the limits that they share."""

FIRST_YEAR, LAST_YEAR = 1000, 2999
LONGEST_TEXT = 200


class TimeError(ValueError):
    """A request that cannot be answered. The message names the cause, the value and the way out."""


class AmbiguousZone(TimeError):
    """A name that is known, but fits several zones."""


def check_year(year: int) -> int:
    if not FIRST_YEAR <= year <= LAST_YEAR:
        raise TimeError(f"Year {year} is out of range: use a year from {FIRST_YEAR} to {LAST_YEAR}.")
    return year


def check_range(name: str, value: float, low: int, high: int) -> None:
    if not low <= value <= high:
        raise TimeError(f"{name} is {value!s:.30}, which is out of range: use {low:,} to {high:,}.")


def check_length(name: str, text: str, limit: int = LONGEST_TEXT) -> None:
    if len(text) > limit:
        raise TimeError(f"{name} is too long: {len(text):,} characters, and the limit is {limit:,}.")
