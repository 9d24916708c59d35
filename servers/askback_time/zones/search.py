"""Search zones by part of a name, a misspelled name or an offset."""

from collections.abc import Iterator
from datetime import datetime
from difflib import get_close_matches
from itertools import islice

from askback_time.zones import cldr, files, places
from askback_time.zones.candidates import Candidate, by_population, candidates
from askback_time.zones.folding import fold, plain
from askback_time.zones.offsets import parse_offset


def search(query: str, now: datetime) -> tuple[list[Candidate], str]:
    """The matches, best first, and a note if they are not what the query names."""
    query = plain(query)
    offset = parse_offset(query)
    if offset is not None:
        keys = (key for key in files.current_keys() if now.astimezone(files.load(key)).utcoffset() == offset)
        return [Candidate(key) for key in by_population(keys)], "These zones have that offset now."
    key = files.spelled(fold(query))
    if found := [Candidate(key)] if key and "/" in key else candidates(query):
        return list(_once_each(iter(found))), ""
    return list(
        _once_each(_near(query))
    ), f"Nothing is named exactly {query!r}; these are the nearest matches."


def did_you_mean(name: str) -> str:
    near = "; ".join(map(str, islice(_once_each(_near(name)), 5)))
    advice = "Use an IANA name such as Asia/Shanghai, a large city, or an offset such as UTC+8."
    return f"Near matches: {near}. {advice}" if near else advice


def _once_each(found: Iterator[Candidate]) -> Iterator[Candidate]:
    seen = set()
    for candidate in found:
        if candidate.zone not in seen:
            seen.add(candidate.zone)
            yield candidate


def _near(query: str) -> Iterator[Candidate]:
    """Keys that hold the query, then names that start with its last part or are spelled like it."""
    whole, last = fold(query), fold(query.rstrip("/").rpartition("/")[2])
    if len(last) < (3 if last.isascii() else 2):
        return
    keys = by_population(files.current_keys())
    area = fold(query.partition("/")[0])
    in_area = [Candidate(key) for key in keys if fold(key.partition("/")[0]) == area]
    if in_area and area == whole:
        yield from in_area
        return
    yield from candidates(last)
    yield from (Candidate(key) for key in keys if whole in fold(key))
    for names in (
        [*cldr.zone_cities(), *cldr.territory_names()],
        [*places.large_city_names(), *cldr.zone_names()],
    ):
        starting = islice((name for name in names if name.startswith(last)), 10)
        for name in (*starting, *get_close_matches(last, names, cutoff=0.78 if last.isascii() else 0.6)):
            yield from candidates(name)[:2]
    yield from in_area[:3]
