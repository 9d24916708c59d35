"""Cities and provinces, from a table that scripts/build_place_table.py derives from GeoNames (CC BY 4.0).

The table is searched as one run of bytes, which takes a millisecond and a tenth of an index's memory.
"""

import gzip
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_name("places.tsv.gz")
# Other spellings include nicknames and former names: Portland is also "Bridgetown".
_OTHER_SPELLING_DISCOUNT = 20


class Place(NamedTuple):
    kind: str
    name: str
    territory: str
    province: str
    weight: int
    zone: str


@cache
def _table() -> bytes:
    return gzip.decompress(TABLE.read_bytes())


def _rows_with(needle: str) -> Iterator[list[str]]:
    table, wanted, end = _table(), needle.encode(errors="replace"), 0
    while (at := table.find(wanted, end)) >= 0:
        end = table.index(b"\n", at)
        yield table[table.rindex(b"\n", 0, at) + 1 : end].decode().split("\t")


def _place(row: list[str], discount: int = 1) -> Place:
    kind, name, territory, province, population, zone = row[:6]
    return Place(kind, name, territory, province, int(population) // discount, zone)


def named(folded: str) -> list[Place]:
    """The places of this folded name, the likeliest first."""
    needle = f"|{folded}|"
    found = [_place(row, 1 if needle in row[6] else _OTHER_SPELLING_DISCOUNT) for row in _rows_with(needle)]
    return sorted(found, key=lambda place: -place.weight)


def us_state(code: str) -> list[Place]:
    """A state by its postal code, once for each of its zones."""
    rows = _rows_with(f"\tUS\t{code}\t") if code.isalpha() else ()
    return [_place(row) for row in rows if row[0] == "province"]


def large_city_names() -> list[str]:
    """Folded names of the cities of at least 100,000 people, the largest first."""
    rows = re.findall(rb"^city\t[^\n]*?\t\d{6,}\t\S+\t\|(\S+)\|\t", _table(), re.M)
    return b"|".join(rows).decode().split("|")


@cache
def zone_populations() -> Counter[str]:
    """How many people live in the table's cities, by zone."""
    people: Counter[str] = Counter()
    for population, zone in re.findall(rb"^city\t[^\t]*\t\w*\t\w*\t(\d+)\t(\S+)", _table(), re.M):
        people[zone.decode()] += int(population)
    return people
