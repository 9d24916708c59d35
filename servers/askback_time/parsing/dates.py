"""Find a date in text. Each form is a pattern and a reader; the first pattern that matches decides."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from askback_time.clocks import WEEKDAYS
from askback_time.errors import TimeError, check_year
from askback_time.parsing.spelling import without

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?<![a-z])(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?(?![\d:]| ?[ap]\.?m\b)"
# The day of the month is always beside the month's name, but `date` prints the year last of all.
_LOOSE_YEAR = re.compile(r"(?<![\d:+])(?<![\d:]-)(?<! -)\d{4,}(?![\d:])", re.A)
_WEEKDAY = re.compile(
    r"(?:\b(?P<which>next|last|this|coming) )?"
    r"\b(?P<name>mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
    r"\b\.?(?: (?P<week>next|last|this) week\b)?"
    r"|(?P<weeks>[上下]{1,2}|[本这])?个?(?:周|星期|礼拜)(?P<numeral>[一二三四五六日天])",
    re.I | re.A,
)
_DAYS_AWAY = {
    "day after tomorrow": 2,
    "day before yesterday": -2,
    "today": 0,
    "tomorrow": 1,
    "yesterday": -1,
    "大后天": 3,
    "大前天": -3,
    "后天": 2,
    "前天": -2,
    "今": 0,
    "明": 1,
    "昨": -1,
}
_STEPS = {"next": 1, "last": -1, "this": 0, "今": 0, "本": 0, "这": 0, "明": 1, "后": 2, "去": -1, "前": -2}


class FoundDate(NamedTuple):
    day: date
    rest: str
    note: str = ""


Reader = Callable[[re.Match[str], date], FoundDate]


def find_date(text: str, today: date) -> FoundDate | None:
    """The date in `text`, and the text without it. A weekday beside a date must be that date's."""
    weekday = _WEEKDAY.search(text)
    rest = without(weekday) if weekday else text
    found = next((read(match, today) for pattern, read in _FORMS if (match := pattern.search(rest))), None)
    if weekday and not found:
        day = _day_of_week(weekday, today)
        return FoundDate(day, rest, f"{weekday[0]!r} was read as {day}.")
    if weekday and found and found.day.weekday() != _weekday_number(weekday):
        actual = WEEKDAYS[found.day.weekday()]
        raise TimeError(
            f"Invalid date: {found.day} is a {actual}, not {weekday[0]!r}. Correct one of the two."
        )
    return found


def _date(year: int, month: int, day: int, written: str) -> date:
    check_year(year)
    try:
        return date(year, month, day)
    except ValueError:
        raise TimeError(
            f"Invalid date: there is no day {day} of month {month} in {year} ({written!r})."
        ) from None


def _steps(word: str) -> int:
    """下下 is two ahead."""
    return _STEPS.get(word.lower(), word.count("下") - word.count("上"))


def _year_first(found: re.Match[str], today: date) -> FoundDate:
    return FoundDate(
        _date(int(found["year"]), int(found["month"]), int(found["day"]), found[0]), without(found)
    )


def _iso_week(found: re.Match[str], today: date) -> FoundDate:
    year = check_year(int(found["year"]))
    try:
        return FoundDate(date.fromisocalendar(year, int(found["week"]), int(found["day"])), without(found))
    except ValueError:
        raise TimeError(f"Invalid date: {year} has no week {found['week']}.") from None


def _year_last(found: re.Match[str], today: date) -> FoundDate:
    first, second, year = int(found["first"]), int(found["second"]), found.groupdict().get("year")
    if year and len(year) < 4:
        raise TimeError(
            f"Invalid date: {found[0]!r} is ambiguous. Write it as YYYY-MM-DD, with the whole year."
        )
    year = int(year or today.year)
    if first != second and max(first, second) <= 12:
        either = " or ".join(str(_date(year, *pair, found[0])) for pair in ((first, second), (second, first)))
        raise TimeError(
            f"Invalid date: {found[0]!r} is ambiguous: it could be {either}. Write it as YYYY-MM-DD."
        )
    day = _date(year, min(first, second), max(first, second), found[0])
    return FoundDate(day, without(found), f"{found[0]!r} was read as {day}.")


def _named_month(found: re.Match[str], today: date) -> FoundDate:
    rest = without(found)
    year = _LOOSE_YEAR.search(rest)
    month = _MONTHS.index(found["month"][:3].lower()) + 1
    day = _date(int(year[0]) if year else today.year, month, int(found["day"]), found[0])
    return FoundDate(day, without(year)) if year else FoundDate(day, rest, f"{found[0]!r} was read as {day}.")


def _chinese_month(found: re.Match[str], today: date) -> FoundDate:
    year = int(found["year"]) if found["year"] else today.year + _steps(found["years"] or "")
    day = _date(year, int(found["month"]), int(found["day"]), found[0])
    return FoundDate(day, without(found), "" if found["year"] else f"{found[0]!r} was read as {day}.")


def _chinese_day(found: re.Match[str], today: date) -> FoundDate:
    month = today + relativedelta(months=_steps(found["months"] or ""))
    day = _date(month.year, month.month, int(found["day"]), found[0])
    return FoundDate(day, without(found), f"{found[0]!r} was read as {day}.")


def _near_today(found: re.Match[str], today: date) -> FoundDate:
    day = today + timedelta(days=_DAYS_AWAY[(found["word"] or found["prefix"]).lower()])
    return FoundDate(day, without(found), f"The date is {day}, counted from today in that zone.")


def _tonight(found: re.Match[str], today: date) -> FoundDate:
    day = today - timedelta(days=bool(found["last"]))
    return FoundDate(day, without(found, " night "), f"{found[0]!r} was read as the evening of {day}.")


def _counted(found: re.Match[str], today: date) -> FoundDate:
    count = (int(found["count"]) if found["count"].isdigit() else 1) * (-1 if found["back"] else 1)
    unit = found["unit"].lower().removeprefix("个")
    months = count * {"month": 1, "月": 1, "year": 12, "年": 12}.get(unit, 0)
    days = 0 if months else count * (1 if unit in ("day", "天") else 7)
    check_year(today.year + months // 12 + days // 365)
    day = today + relativedelta(months=months, days=days)
    return FoundDate(day, without(found), f"{found[0]!r} was read as {day}.")


def _weekday_number(found: re.Match[str]) -> int:
    if found["numeral"]:
        return min("一二三四五六日天".index(found["numeral"]), 6)
    return [name[:3] for name in WEEKDAYS].index(found["name"][:3].title())


def _day_of_week(found: re.Match[str], today: date) -> date:
    """下周三 and "Wednesday next week" count weeks from Monday; "next Wednesday" is the first after today."""
    ahead = _weekday_number(found) - today.weekday()
    if week := found["weeks"] or found["week"]:
        return today + timedelta(days=ahead, weeks=_steps(week))
    match (found["which"] or "").lower():
        case "next":
            return today + timedelta(days=ahead % 7 or 7)
        case "last":
            return today - timedelta(days=-ahead % 7 or 7)
        case _:
            return today + timedelta(days=ahead % 7)


_PATTERNS: list[tuple[str, Reader]] = [
    (r"(?<![\d:])(?P<year>\d{4,})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?!\d)", _year_first),
    (r"(?<![\d:.])(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?![\d:])", _year_first),
    (r"(?<!\d)(?P<year>\d{4})-?W(?P<week>\d\d)-?(?P<day>[1-7])(?!\d)", _iso_week),
    (
        r"(?<![\d:])(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d+)(?![\d:])",
        _year_last,
    ),
    (r"(?<![\d:/])(?P<first>\d\d?)/(?P<second>\d\d?)(?![\d/])", _year_last),
    (r"^(?P<first>\d\d?)-(?P<second>\d\d?)(?= \d\d?:\d\d)", _year_last),
    (rf"(?<![\d:]){_DAY}(?: of |[ ./-]*){_MONTH}[/-]?", _named_month),
    (rf"(?:(?<=\d)[/-])?{_MONTH}[ /-]*(?:the )?{_DAY}[/-]?", _named_month),
    (
        r"(?:(?P<year>\d+) ?年|(?P<years>[今明后去前])年)? ?"
        r"(?P<month>\d\d?) ?月 ?(?P<day>\d\d?)(?!\d) ?[日号]?",
        _chinese_month,
    ),
    (r"(?:(?P<months>[上下]{1,2}|[本这])个?月)?(?<!\d)(?P<day>\d\d?) ?(?:号|日(?!本))", _chinese_day),
    (
        r"(?:\bthe )?(?P<word>\b(?:day after tomorrow|day before yesterday|today|tomorrow|yesterday)\b"
        r"|大?[后前]天)|(?P<prefix>[今明昨])(?:[天日]|(?=[早晚夜晨]))",
        _near_today,
    ),
    (r"\b(?:tonight|(?P<last>last) night)\b", _tonight),
    (r"\bin (?P<count>\d+|a) (?P<unit>day|week|month|year)s?\b(?P<back>)", _counted),
    (r"(?P<count>\d+|\ba) (?P<unit>day|week|month|year)s? (?:(?P<back>ago)|later|from now)\b", _counted),
    (r"(?P<count>\d+) ?(?P<unit>天|周|个?星期|个月|年)[以之]?(?:(?P<back>前)|后)", _counted),
]
_FORMS = [(re.compile(pattern, re.I | re.A), read) for pattern, read in _PATTERNS]
