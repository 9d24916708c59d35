"""Find the zone of this machine. Nothing here fails: the last resort is UTC, with a warning."""

import os
from collections.abc import Callable
from pathlib import Path

from askback_time.errors import TimeError
from askback_time.zones import files
from askback_time.zones.lookup import Zone, resolve
from askback_time.zones.offsets import parse_posix

_LOCALTIME = "/etc/localtime"
_UNKNOWN = "The local timezone could not be detected, so UTC is used. Set it with --local-timezone."


def detect(warn: Callable[[str], None]) -> Zone:
    """`LOCAL_TIMEZONE`, then `TZ`, then the system's setting."""
    for variable, read in (("LOCAL_TIMEZONE", resolve), ("TZ", _from_tz)):
        if value := os.environ.get(variable, "").strip():
            try:
                return read(value)
            except TimeError as error:
                warn(f"{variable} is ignored. {error}")
    if zone := _from_system():
        return zone
    warn(_UNKNOWN)
    return Zone(files.load("UTC"), _UNKNOWN)


def _from_tz(value: str) -> Zone:
    """As the C library reads it, so that we agree with `date`: here UTC+8 is eight hours west."""
    value = value.removeprefix(":")
    if value not in files.known_keys():
        if rules := parse_posix(value):
            return Zone(
                rules, "" if str(rules) == value else f"TZ={value} is {rules}: in POSIX, west is positive."
            )
        if os.path.isabs(value) and (zone := _from_file(value)):
            return zone
    return resolve(value.removeprefix("posix/"))


def _from_system() -> Zone | None:
    try:
        from tzlocal import get_localzone_name

        name = get_localzone_name()
    except Exception:  # tzlocal reads the registry and several files, and each fails in its own way
        name = None
    return resolve(name) if name in files.known_keys() else _from_file(_LOCALTIME)


def _from_file(path: str) -> Zone | None:
    """A link into a zone folder gives the name. A copy gives only today's rule, on its last line."""
    parts = Path(os.path.realpath(path)).parts
    for start in range(len(parts)):
        if (key := "/".join(parts[start:])) in files.known_keys():
            return resolve(key)
    try:
        with open(path, "rb") as file:
            data = file.read(65536)
    except OSError:
        return None
    rules = parse_posix(data.splitlines()[-1].decode("latin-1")) if data.startswith(b"TZif") else None
    return Zone(rules) if rules else None
