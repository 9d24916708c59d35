"""What the tools return. The first two shapes are the official server's, plus `note`."""

from datetime import datetime
from typing import NotRequired, TypeVar

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from askback_time.clocks import WEEKDAYS, is_dst


class Noted(TypedDict):
    note: NotRequired[str]


class LocalTime(TypedDict):
    timezone: str
    datetime: str
    day_of_week: str
    is_dst: bool


class CurrentTime(LocalTime, Noted):
    pass


class Conversion(Noted):
    source: LocalTime
    target: LocalTime
    time_difference: str


class ZoneMatch(LocalTime):
    utc_offset: str
    place: str


class ZoneMatches(Noted):
    matches: list[ZoneMatch]
    total: int


class Shifted(Noted):
    start: LocalTime
    result: LocalTime
    elapsed: str


class Interval(Noted):
    start: LocalTime
    end: LocalTime
    total_seconds: int
    elapsed: str
    calendar: str
    calendar_days: int
    business_days: NotRequired[int]


class ClockChange(TypedDict):
    utc: str
    before: str
    after: str
    change: str
    is_dst: bool


class ClockChanges(Noted):
    timezone: str
    changes: list[ClockChange]


class LocalWindow(TypedDict):
    timezone: str
    start: str
    end: str


class MeetingWindow(TypedDict):
    start: str
    end: str
    minutes: int
    local: list[LocalWindow]


class MeetingTimes(Noted):
    windows: list[MeetingWindow]
    closest: NotRequired[list[MeetingWindow]]


class Occurrences(Noted):
    occurrences: list[LocalTime]


Result = TypeVar("Result", bound=Noted)


def local_time(moment: datetime) -> LocalTime:
    return {
        "timezone": str(moment.tzinfo),
        "datetime": moment.isoformat(timespec="seconds"),
        "day_of_week": WEEKDAYS[moment.weekday()],
        "is_dst": is_dst(moment),
    }


def with_notes(result: Result, notes: list[str]) -> Result:
    if notes:
        result["note"] = " ".join(dict.fromkeys(notes))
    return result
