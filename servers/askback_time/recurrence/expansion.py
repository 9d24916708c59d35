"""The wall times of an RRULE (RFC 5545), in bounded time.

dateutil runs a rule that never fires on to the year 9999, which can take hours and cannot be
interrupted. So it only picks the matching days, one year at a time, and periods and times are added here.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cache, partial
from itertools import groupby, product

from dateutil import rrule

from askback_time.errors import LAST_YEAR
from askback_time.recurrence.occurrences import YEARS_SEARCHED

_DAY = 86400
SECONDS_IN = {"HOURLY": 3600, "MINUTELY": 60, "SECONDLY": 1}
FREQUENCIES = ("YEARLY", "MONTHLY", "WEEKLY", "DAILY", *SECONDS_IN)
_CLOCK_PARTS = (("BYHOUR", 3600, 24), ("BYMINUTE", 60, 60), ("BYSECOND", 1, 60))


@dataclass
class Pattern:
    """A rule without its end. `numbers` holds the BY… parts other than BYDAY."""

    frequency: str
    first: datetime
    interval: int = 1
    week_start: int = 0
    weekdays: list[rrule.weekday] = field(default_factory=list)
    numbers: dict[str, list[int]] = field(default_factory=dict)


def expand(pattern: Pattern, start: datetime) -> Iterator[datetime]:
    """Every wall time from `start` on. It ends after `YEARS_SEARCHED` years without one."""
    start = max(start, pattern.first)
    # A week can straddle New Year, and BYSETPOS counts from its beginning.
    search = _Search(pattern, start.year - 1, start.year + YEARS_SEARCHED)
    by_day = _within_days if pattern.frequency in SECONDS_IN else _within_periods
    for day, seconds in by_day(pattern, search.days()):
        if seconds and day >= start.date():
            search.last_year = day.year + YEARS_SEARCHED
            midnight = datetime.combine(day, time())
            passed = (start - midnight).total_seconds()
            yield from (midnight + timedelta(seconds=second) for second in seconds if second >= passed)


@dataclass
class _Search:
    pattern: Pattern
    year: int
    last_year: int

    def days(self) -> Iterator[date]:
        while self.year <= min(self.last_year, LAST_YEAR):
            yield from _matching_days(self.pattern, self.year)
            self.year += 1


def _matching_days(pattern: Pattern, year: int) -> Iterator[date]:
    numbers, weekdays, first = dict(pattern.numbers), pattern.weekdays, pattern.first
    if not (weekdays or numbers.keys() & {"BYMONTHDAY", "BYYEARDAY", "BYWEEKNO"}):
        if pattern.frequency == "YEARLY":
            numbers.setdefault("BYMONTH", [first.month])
        if pattern.frequency in ("YEARLY", "MONTHLY"):
            numbers["BYMONTHDAY"] = [first.day]
        if pattern.frequency == "WEEKLY":
            weekdays = [rrule.weekday(first.weekday())]
    if pattern.frequency == "MONTHLY":
        # Given months, a yearly rule counts "the second Tuesday" within each.
        numbers.setdefault("BYMONTH", list(range(1, 13)))
    days: set[datetime] = set()
    # dateutil would take BYDAY=MO,1TU for days that are both, so the two kinds go separately.
    for _, kind in groupby(sorted(weekdays or rrule.weekdays, key=_is_counted), _is_counted):
        days.update(
            rrule.rrule(
                rrule.YEARLY,
                dtstart=datetime(year, 1, 1),
                interval=10_000,
                wkst=pattern.week_start,
                byweekday=list(kind),
                bymonth=numbers.get("BYMONTH"),
                bymonthday=numbers.get("BYMONTHDAY"),
                byyearday=numbers.get("BYYEARDAY"),
                byweekno=numbers.get("BYWEEKNO"),
            )
        )
    return (day.date() for day in sorted(days))


def _is_counted(weekday: rrule.weekday) -> bool:
    return bool(weekday.n)


def _within_periods(pattern: Pattern, days: Iterator[date]) -> Iterator[tuple[date, list[int]]]:
    """For a rule of days or longer: each day, and the seconds after its midnight."""
    periods: dict[str, Callable[[date], int]] = {
        "YEARLY": lambda day: day.year,
        "MONTHLY": lambda day: day.year * 12 + day.month,
        "WEEKLY": lambda day: (day.toordinal() - 1 - pattern.week_start) // 7,
        "DAILY": date.toordinal,
    }
    period_of, seconds = periods[pattern.frequency], _seconds_within(pattern, _DAY)
    positions = cache(partial(_positions, pattern))
    for period, group in groupby(days, period_of):
        if (period - period_of(pattern.first)) % pattern.interval:
            continue
        if "BYSETPOS" not in pattern.numbers:
            yield from ((day, seconds) for day in group)
            continue
        members = list(group)
        for position in positions(len(members) * len(seconds)):
            yield members[position // len(seconds)], [seconds[position % len(seconds)]]


def _within_days(pattern: Pattern, days: Iterator[date]) -> Iterator[tuple[date, list[int]]]:
    """The same for a rule of hours or shorter, whose periods are slots of the day."""
    unit = SECONDS_IN[pattern.frequency]
    step, inside = unit * pattern.interval, _seconds_within(pattern, unit)
    if "BYSETPOS" in pattern.numbers:
        inside = [inside[position] for position in _positions(pattern, len(inside))]
    limits = [
        (size, n, set(pattern.numbers[part]))
        for part, size, n in _CLOCK_PARTS
        if size >= unit and part in pattern.numbers
    ]
    first_slot = (pattern.first - datetime.min) // timedelta(seconds=unit) * unit

    @cache
    def from_slot(earliest: int) -> list[int]:
        slots = range(earliest, _DAY, step)
        allowed = (slot for slot in slots if all(slot // size % n in values for size, n, values in limits))
        return [slot + second for slot in allowed for second in inside]

    for day in days:
        yield day, from_slot((first_slot - (day.toordinal() - 1) * _DAY) % step)


def _seconds_within(pattern: Pattern, period: int) -> list[int]:
    """The times inside a period of so many seconds. A part that the rule leaves out is that of DTSTART."""
    own = {"BYHOUR": pattern.first.hour, "BYMINUTE": pattern.first.minute, "BYSECOND": pattern.first.second}
    choices = [
        [value * size for value in pattern.numbers.get(part, [own[part]])]
        for part, size, _ in _CLOCK_PARTS
        if size < period
    ]
    return sorted(map(sum, product(*choices)))


def _positions(pattern: Pattern, size: int) -> list[int]:
    wanted = pattern.numbers["BYSETPOS"]
    return sorted(
        {position - 1 if position > 0 else size + position for position in wanted if abs(position) <= size}
    )
