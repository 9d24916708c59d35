"""Text that differs from one call to the next by its nature: clocks and random ids."""

import re

_ZONE = r"(?: ?(?:UTC|GMT)?[+-]\d\d:?\d\d| ?(?:Z|UTC|GMT))?"
_CLOCK = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?{_ZONE}"
_UNIX_TIME = r"(?<![\d.])1[5-9]\d{8}(?:\d{3}|\.\d+)?(?![0-9a-f])"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

TIME = re.compile(rf"(?<![\d:])(?:\d{{4}}-\d\d-\d\d[T ])?{_CLOCK}|{_UNIX_TIME}")
"""A time of day, with its date if it has one, or a Unix time."""

RANDOM_ID = re.compile(rf"(?i:(?<![0-9a-z])(?:{_UUID}|(?=[0-9]*[a-f])[0-9a-f]{{8,}})(?![0-9a-z]))")
"""A UUID, or a run of hexadecimal digits."""
