"""The two basic time tools, as plain functions for the peers to serve."""

from datetime import datetime
from zoneinfo import ZoneInfo


def _described(moment: datetime) -> dict[str, str | bool]:
    return {
        "timezone": str(moment.tzinfo),
        "datetime": moment.isoformat(timespec="seconds"),
        "day_of_week": moment.strftime("%A"),
        "is_dst": bool(moment.dst()),
    }


async def get_current_time(timezone: str) -> dict[str, str | bool]:
    """Get the current time in a timezone."""
    return _described(datetime.now(ZoneInfo(timezone)))


async def convert_time(source_timezone: str, time: str, target_timezone: str) -> dict[str, object]:
    """Convert a time of today between timezones."""
    hour, minute = map(int, time.split(":"))
    source = datetime.now(ZoneInfo(source_timezone)).replace(hour=hour, minute=minute, second=0)
    return {"source": _described(source), "target": _described(source.astimezone(ZoneInfo(target_timezone)))}
