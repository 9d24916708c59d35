"""Find the times at which people in several zones are all at work."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import reduce
from typing import NamedTuple

from askback_time import clocks
from askback_time.errors import TimeError, check_length
from askback_time.parsing.spelling import respell
from askback_time.parsing.times import find_time
from askback_time.workdays import Workdays

_DAY = timedelta(days=1)
_STRETCHES = [timedelta(minutes=minutes) for minutes in range(0, 6 * 60 + 1, 30)]

Hours = list[tuple[timedelta, timedelta]]


class Window(NamedTuple):
    """In UTC."""

    start: datetime
    end: datetime


class Participant(NamedTuple):
    zone: tzinfo
    hours: Hours
    workdays: Workdays


def read_hours(text: str) -> Hours:
    """`09:00-17:00`, `9-5`, `9am to 12pm, 1pm to 6pm`, or a night shift such as `22:00-06:00`."""
    check_length("working_hours", text)
    hours = []
    for span in re.split(r"[,;]| and ", respell(text)):
        ends = [_time_of_day(end.strip()) for end in re.split(r"[-~到至]| to | until ", span)]
        if len(ends) != 2 or ends[0] is None or ends[1] is None or ends[0] == ends[1]:
            raise TimeError(f"Invalid working_hours: {text!r} is not understood. Write them as 09:00-17:00.")
        start, end = ends[0], ends[1]
        # "9-5" ends in the afternoon, but "09:00-05:00" says otherwise.
        if end < start <= _DAY / 2 and re.search(r"(?<![\d:])[1-9](?::\d\d|点半?)? *$", span):
            end += _DAY / 2
        hours.append((start, end if end > start else end + _DAY))
    return hours


def _time_of_day(text: str) -> timedelta | None:
    found = find_time(f"{text}:00" if text.isdigit() and len(text) < 3 else text)
    return found.since_midnight if found and not found.rest.strip() else None


def common_windows(
    people: list[Participant], within: Window, length: timedelta
) -> tuple[list[Window], timedelta]:
    """The windows of at least `length`, and how far working hours had to stretch at each end to give one."""
    shifts = [_shifts(person, within) for person in people]
    for stretch in _STRETCHES:
        stretched = ([Window(start - stretch, end + stretch) for start, end in own] for own in shifts)
        shared = reduce(_overlaps, map(_merged, stretched), [within])
        if windows := [window for window in shared if window.end - window.start >= length]:
            return windows, stretch
    return [], timedelta(0)


def _shifts(person: Participant, within: Window) -> list[Window]:
    first, last = (moment.astimezone(person.zone).date() for moment in within)
    days = (first + timedelta(days=step) for step in range(-1, (last - first).days + 1))
    return [
        Window(_instant(day, start, person.zone), _instant(day, end, person.zone))
        for day in days
        if person.workdays.is_working(day)
        for start, end in person.hours
    ]


def _instant(day: date, since_midnight: timedelta, zone: tzinfo) -> datetime:
    return clocks.at_or_after(datetime.combine(day, time()) + since_midnight, zone).astimezone(UTC)


def _merged(windows: list[Window]) -> list[Window]:
    merged: list[Window] = []
    for window in sorted(windows):
        if merged and window.start <= merged[-1].end:
            merged[-1] = Window(merged[-1].start, max(merged[-1].end, window.end))
        else:
            merged.append(window)
    return merged


def _overlaps(ours: list[Window], theirs: list[Window]) -> list[Window]:
    """Neither list overlaps itself, so a window that starts before an earlier one ends is shared."""
    shared: list[Window] = []
    reach = datetime.min.replace(tzinfo=UTC)
    for start, end in sorted(ours + theirs):
        if start < min(reach, end):
            shared.append(Window(start, min(reach, end)))
        reach = max(reach, end)
    return shared
