"""The string formats that a field can ask for: how to recognise one, and how people type it."""

import re
import unicodedata
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time
from urllib.parse import urlsplit

_ISO_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_CLOCK = r"[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?([Zz]|[+-][0-9]{2}:?[0-9]{2})?"
# Year first only: 03/04/2027 is a different day in different countries.
_TYPED_DAY = re.compile(r"([0-9]{4})[-/.年]([0-9]{1,2})[-/.月]([0-9]{1,2})[日号]?[Tt ]*(.*)")


@dataclass(frozen=True)
class Format:
    noun: str
    shape: str
    parse: Callable[[str], object] = str
    tidy: Callable[[str], str] = str

    def fits(self, text: str) -> bool:
        if not re.fullmatch(self.shape, text):
            return False
        try:
            self.parse(text.upper())
        except ValueError:
            return False
        return True


def _tidy_time(text: str) -> str:
    return re.sub(r"^(?=[0-9]:)", "0", unicodedata.normalize("NFKC", text))


def _tidy_date(text: str) -> str:
    match = _TYPED_DAY.fullmatch(unicodedata.normalize("NFKC", text))
    if not match:
        return text
    year, month, day, clock = match.groups()
    return f"{year}-{month:0>2}-{day:0>2}" + (f"T{_tidy_time(clock)}" if clock else "")


def _tidy_moment(text: str) -> str:
    """RFC 3339 wants seconds and an offset; a person who leaves the offset out means local time."""
    tidied = _tidy_date(text)
    if not FORMATS["date-time"].fits(tidied):
        return text
    moment = datetime.fromisoformat(tidied.upper())
    try:
        return (moment if moment.tzinfo else moment.astimezone()).isoformat()
    except (OverflowError, OSError, ValueError):
        return tidied


FORMATS = {
    "email": Format("an email address", r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)*"),
    "uri": Format("a full address, such as https://example.com", r"[A-Za-z][A-Za-z0-9+.-]*:\S+", urlsplit),
    "date": Format("a date, such as 2027-01-31", _ISO_DAY, date.fromisoformat, _tidy_date),
    "date-time": Format(
        "a date and time, such as 2027-01-31 15:30",
        f"{_ISO_DAY}[Tt ]{_ISO_CLOCK}",
        datetime.fromisoformat,
        _tidy_moment,
    ),
    "time": Format("a time, such as 15:30", _ISO_CLOCK, time.fromisoformat, _tidy_time),
    "uuid": Format("a UUID", r"[0-9A-Fa-f-]{32,36}", uuid.UUID),
}
