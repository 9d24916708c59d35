"""The two tools of the official server."""

from typing import Annotated, cast

from pydantic import Field

from askback_time import clocks
from askback_time.arguments import AnyZone, Occurrence, Text
from askback_time.errors import TimeError
from askback_time.request import Request
from askback_time.results import Conversion, CurrentTime, local_time
from askback_time.zones.offsets import format_hours


def get_current_time(request: Request, timezone: AnyZone = "") -> CurrentTime:
    """Get current time in a specific timezone"""
    return cast(CurrentTime, local_time(request.now.astimezone(request.zone(timezone))))


def convert_time(
    request: Request,
    *,
    source_timezone: AnyZone = "",
    time: Annotated[
        Text, Field(description="HH:MM, or e.g. '3pm', '2026-03-15 09:00', '明天下午3点', 'now', Unix time.")
    ],
    target_timezone: AnyZone = "",
    date: Annotated[Text, Field(description="YYYY-MM-DD. Default: today in the source timezone.")] = "",
    occurrence: Occurrence = None,
) -> Conversion:
    """Convert time between timezones"""
    if not time and not date:
        raise TimeError("Invalid time format: `time` is empty. Expected HH:MM [24-hour format], or 'now'.")
    source, whole_day = request.moment(time, source_timezone, day=date, occurrence=occurrence)
    target = source.astimezone(request.zone(target_timezone))
    if whole_day:
        request.notes.append("No time of day was given, so the start of the day was used.")
    return {
        "source": local_time(source),
        "target": local_time(target),
        "time_difference": format_hours(clocks.offset_of(target) - clocks.offset_of(source)),
    }
