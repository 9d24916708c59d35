"""One tool call's view of its arguments: the local zone, one reading of the clock, and the notes so far."""

from datetime import UTC, datetime, timezone, tzinfo

from askback_time import clocks
from askback_time.zones import files
from askback_time.zones.lookup import Zone, resolve

_HERE = {"", "local", "localtime", "local time", "default", "system", "auto", "here"} | {
    f"本地{ending}" for ending in ("", "时间", "時間", "时区", "時區")
}


def are_keys(*zones: str) -> bool:
    """Whether each is an IANA key or left out, and so needs no search."""
    return all(not name or name in files.known_keys() for name in zones)


class Request:
    def __init__(self, local: Zone, now: datetime | None = None) -> None:
        self.local = local
        self.now = now or datetime.now(UTC).replace(microsecond=0)
        self.notes: list[str] = []

    def zone(self, name: str) -> tzinfo:
        here = name.lower() in _HERE or name == str(self.local.rules)
        zone = self.local if here else resolve(name)
        if name.lower() in _HERE and name:
            self.notes.append(f"{name!r} was read as {zone.rules}.")
        if zone.note:
            self.notes.append(zone.note)
        return zone.rules

    def moment(
        self, text: str, zone_name: str, *, day: str = "", occurrence: clocks.Occurrence | None = None
    ) -> clocks.Moment:
        """A moment in the named zone; now, if there is no text. With no zone, the text may name one."""
        from askback_time.parsing.moments import read_moment  # compiling its patterns would slow start-up

        zone = self.zone(zone_name)
        moment = read_moment(
            text or ("" if day else "now"), zone, self.now, self.notes, day=day, occurrence=occurrence
        )
        in_zone = moment.at.astimezone(zone)
        agree = in_zone.utcoffset() == moment.at.utcoffset()
        if not zone_name and not (agree and isinstance(moment.at.tzinfo, timezone)):
            return moment
        if not agree:
            self.notes.append(
                f"{text!r} names its own zone or offset; in {zone} that is {in_zone.isoformat()}."
            )
        return moment._replace(at=in_zone)
