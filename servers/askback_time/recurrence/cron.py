"""Cron expressions, as Debian's cron runs them."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo

from cronsim import CronSim, CronSimError

from askback_time.errors import TimeError
from askback_time.recurrence.occurrences import OnChange

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def _without_year(text: str) -> str:
    """Quartz puts a year after six fields, and AWS after five. Only a day or a weekday can be `?`."""
    fields = re.sub(r"^cron\((.*)\)$", r"\1", text).split()
    has_year = len(fields) == 7 or (len(fields) == 6 and "?" in (fields[2], fields[4]))
    if has_year and fields[-1] != "*":
        raise TimeError(f"Invalid rule: {text!r} ends in a year. Write * there, and pass `start` instead.")
    return " ".join(fields[:-1] if has_year else fields)


class Cron:
    """Five fields, or six with seconds first."""

    until: datetime | None = None

    def __init__(self, text: str, zone: tzinfo, notes: list[str]) -> None:
        self.zone = zone
        self._expression = _MACROS.get(text.lower(), _without_year(text).replace("?", "*"))
        try:
            meaning = CronSim(self._expression, datetime(2000, 1, 1)).explain()
        except (CronSimError, ValueError) as error:
            raise TimeError(
                f"Invalid rule: {text!r} is malformed or never fires ({str(error).lower()}). "
                "Use cron's five fields (minute hour day month weekday), as in 0 9 * * MON-FRI, "
                "or an RRULE such as FREQ=WEEKLY;BYDAY=MO."
            ) from None
        minute, hour, day, _, weekday = self._expression.split()[-5:]
        self.on_change: OnChange = "follow" if "*" in (minute[0], hour[0]) else "gap_end"
        notes.append(f"The rule reads: {meaning}.")
        if "*" not in (day[0], weekday[0]):
            notes.append("With both a day and a weekday, cron fires when either matches.")
        if "?" in text and re.match(r"\d", weekday):
            notes.append("Weekdays were numbered as in cron (1 is Monday), not as in Quartz (1 is Sunday).")

    def walls(self, start: datetime) -> Iterator[datetime]:
        return CronSim(self._expression, start - timedelta(seconds=1))
