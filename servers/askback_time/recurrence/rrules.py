"""Read an iCalendar recurrence: an RRULE, with optional DTSTART and EXDATE lines."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import islice

from dateutil.rrule import weekday

from askback_time import clocks
from askback_time.errors import TimeError, check_range, check_year
from askback_time.recurrence.expansion import FREQUENCIES, Pattern, expand
from askback_time.recurrence.occurrences import OnChange
from askback_time.zones.lookup import resolve

MOST_COUNT = 100_000
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_RANGES = {
    "BYMONTH": (1, 12),
    "BYMONTHDAY": (-31, 31),
    "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53),
    "BYSETPOS": (-366, 366),
    "BYHOUR": (0, 23),
    "BYMINUTE": (0, 59),
    "BYSECOND": (0, 59),
}
_PARTS = ("FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", *_RANGES)
_DATED_LINE = re.compile(
    r"(DTSTART|EXDATE)(?:;VALUE=[A-Z-]+|;TZID=\"?([^:;\"]+)\"?)*[:=]([-\dTZ:,]+);?", re.I | re.A
)


class RRule:
    on_change: OnChange = "gap_length"

    def __init__(self, text: str, zone: tzinfo, start: datetime, notes: list[str]) -> None:
        """`start` stands in for a missing DTSTART. One with a TZID or a Z brings its own zone."""
        text = re.sub(r"\\[rn]", " ", text)
        lines = [(kind.upper(), tzid, stamps) for kind, tzid, stamps in _DATED_LINE.findall(text)]
        parts = _parts(_DATED_LINE.sub(" ", text))
        starts = [_stamp(stamp, tzid, zone) for kind, tzid, stamp in lines if kind == "DTSTART"]
        first = starts[0] if starts else _default_start(start.astimezone(zone), parts, notes)
        self.zone = first.tzinfo or zone
        self._pattern = _pattern(parts, first.replace(tzinfo=None))
        self._count = _numbers(parts, "COUNT", 1, MOST_COUNT)[0] if "COUNT" in parts else None
        self.until = _until(parts["UNTIL"], self.zone) if "UNTIL" in parts else None
        self._excluded: set[date] = set()
        for kind, tzid, stamps in lines:
            for stamp in stamps.split(",") if kind == "EXDATE" else ():
                wall = _stamp(stamp, tzid, self.zone).astimezone(self.zone).replace(tzinfo=None)
                self._excluded.add(wall if "T" in stamp.upper() else wall.date())

    def walls(self, start: datetime) -> Iterator[datetime]:
        # COUNT counts from DTSTART, so only a rule without one can skip ahead.
        walls = islice(expand(self._pattern, self._pattern.first if self._count else start), self._count)
        for examined, wall in enumerate(walls):
            if examined > MOST_COUNT:
                raise _invalid(f"more than {MOST_COUNT:,} occurrences would have to be passed over")
            if wall >= start and wall not in self._excluded and wall.date() not in self._excluded:
                yield wall


def _invalid(problem: str) -> TimeError:
    return TimeError(f"Invalid rule: {problem}. An RRULE looks like FREQ=MONTHLY;BYDAY=2TU;BYHOUR=9;COUNT=6.")


def _parts(text: str) -> dict[str, str]:
    parts: dict[str, str] = {}
    for part in re.sub(r"\bRRULE:|;", " ", re.sub(" *([=,]) *", r"\1", text.upper())).split():
        name, _, value = part.partition("=")
        if name not in _PARTS or not value:
            raise _invalid(
                f"{part!r} is not supported; use DTSTART, EXDATE and the parts {', '.join(_PARTS)}"
            )
        if name in parts:
            raise _invalid(f"{name} is given twice")
        parts[name] = value
    if parts.get("FREQ") not in FREQUENCIES:
        raise _invalid(f"FREQ must be one of {', '.join(FREQUENCIES)}")
    return parts


def _numbers(parts: dict[str, str], name: str, low: int, high: int) -> list[int]:
    if not re.fullmatch(r"[+-]?\d{1,18}(,[+-]?\d{1,18})*", parts[name], re.A):
        raise _invalid(f"{name}={parts[name]} is not made of whole numbers")
    numbers = sorted(set(map(int, parts[name].split(","))))
    for number in numbers:
        check_range(name, number, low, high)
        if number == 0 and low < 0:
            raise _invalid(f"{name} cannot be 0")
    return numbers


def _pattern(parts: dict[str, str], first: datetime) -> Pattern:
    frequency = parts["FREQ"]
    if parts.get("WKST", "MO") not in _WEEKDAYS:
        raise _invalid(f"WKST={parts['WKST']} is not one of {', '.join(_WEEKDAYS)}")
    # How many of one weekday there can be in what it is counted in.
    most = 5 if frequency == "MONTHLY" or "BYMONTH" in parts else 53
    most = most if frequency in ("MONTHLY", "YEARLY") else 0
    return Pattern(
        frequency,
        first,
        interval=_numbers(parts, "INTERVAL", 1, 100_000)[0] if "INTERVAL" in parts else 1,
        week_start=_WEEKDAYS.index(parts.get("WKST", "MO")),
        weekdays=[_weekday(day, most) for day in set(parts["BYDAY"].split(","))] if "BYDAY" in parts else [],
        numbers={name: _numbers(parts, name, *limits) for name, limits in _RANGES.items() if name in parts},
    )


def _weekday(text: str, most: int) -> weekday:
    found = re.fullmatch(rf"([+-]?[1-9]\d?)?({'|'.join(_WEEKDAYS)})", text, re.A)
    if not found:
        raise _invalid(
            f"BYDAY={text} is not one of {', '.join(_WEEKDAYS)}, with or without a number before it"
        )
    if found[1] and abs(int(found[1])) > most:
        raise _invalid(
            f"BYDAY={text} never fires: a month has at most 5, a year 53, and other periods take no number"
        )
    return weekday(_WEEKDAYS.index(found[2]), int(found[1]) if found[1] else None)


def _default_start(start: datetime, parts: dict[str, str], notes: list[str]) -> datetime:
    """BYHOUR=9 means 09:00:00, not nine o'clock and whatever minutes it is now."""
    if "BYHOUR" in parts and parts["FREQ"] not in ("MINUTELY", "SECONDLY"):
        parts.setdefault("BYMINUTE", "0")
    if "BYMINUTE" in parts and parts["FREQ"] != "SECONDLY":
        parts.setdefault("BYSECOND", "0")
    notes.append(f"The rule has no DTSTART, so it starts at {start.isoformat()}.")
    return start


def _stamp(text: str, tzid: str, zone: tzinfo) -> datetime:
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise _invalid(f"{text!r} is not a date such as 20260315 or 20260315T090000") from None
    check_year(moment.year)
    return moment if moment.tzinfo else moment.replace(tzinfo=resolve(tzid).rules if tzid else zone)


def _until(text: str, zone: tzinfo) -> datetime:
    """A date alone includes that whole day. Calendars write a year such as 9999 for "no end"."""
    if re.match("[3-9]", text) and re.fullmatch(r"\d{8}(T\d{6}Z?)?", text):
        return datetime.max.replace(tzinfo=UTC)
    moment = _stamp(text, "", zone)
    if "T" not in text:
        next_day = datetime.combine(moment.date() + timedelta(days=1), time())
        return clocks.at_or_after(next_day, zone).astimezone(UTC) - timedelta(seconds=1)
    return moment.astimezone(UTC)
