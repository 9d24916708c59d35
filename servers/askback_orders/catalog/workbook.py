"""xlsx files."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import openpyxl

from askback_orders.catalog.header import Candidate, Cell, Header, find_header
from askback_orders.catalog.sheet import NO_HEADER, Sheet
from askback_orders.errors import Problem, Refusal
from askback_orders.text import quoted

MAX_UNPACKED_BYTES = 1024 * 1024 * 1024
_ZERO_PADDED = re.compile(r"0{2,}")


def open_workbook(data: bytes, sheet_name: str | None) -> Sheet:
    with _reading():
        if (
            sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
            > MAX_UNPACKED_BYTES
        ):
            raise Refusal("The workbook unpacks to more than 1 GiB. Split it, or save the catalog as CSV.")
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        worksheet, candidate = _choose(workbook.worksheets, sheet_name)
    header = candidate.header()
    return Sheet(header, _rows_below(worksheet, header), f"xlsx, sheet {quoted(worksheet.title)}")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # They are about styles and extensions that would be lost on saving, and nothing is saved.
            warnings.simplefilter("ignore")
            yield
    except Refusal:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip, XML and number parsers raise
        raise Refusal(
            f"The file is not a whole xlsx workbook: it is cut short, damaged or of another kind ({error}). "
            "Save it again as xlsx or CSV."
        ) from error


def _choose(worksheets: list[Any], name: str | None) -> tuple[Any, Candidate]:
    if name is None:
        searched = [worksheet for worksheet in worksheets if worksheet.sheet_state == "visible"]
    elif not (searched := [sheet for sheet in worksheets if sheet.title.casefold() == name.casefold()]):
        raise Refusal(f"There is no sheet {quoted(name)}; the workbook has {_titles(worksheets)}.")
    found = []
    for worksheet in searched:
        # Many programs record a wrong size, which openpyxl would take as the end of the data.
        worksheet.reset_dimensions()
        rows = ([_value(cell) for cell in cells] for cells in worksheet.iter_rows())
        if candidate := find_header(enumerate(rows, 1)):
            found.append((worksheet, candidate))
    if len(catalogs := [worksheet for worksheet, candidate in found if candidate.complete]) > 1:
        raise Refusal(f"Several sheets hold a catalog: {_titles(catalogs)}. Choose one with --sheet.")
    if not found:
        raise Refusal(NO_HEADER)
    return max(found, key=lambda pair: (pair[1].complete, len(pair[1].fields)))


def _titles(worksheets: list[Any]) -> str:
    return ", ".join(quoted(worksheet.title) for worksheet in worksheets)


def _rows_below(worksheet: Any, header: Header) -> Iterator[tuple[int, list[Cell]] | Problem]:
    sku = header.columns["sku"]
    first = header.row + 1
    with _reading():
        for row, cells in enumerate(worksheet.iter_rows(min_row=first, max_col=header.needed_width), first):
            values = [_value(cell) for cell in cells]
            code, cell = values[sku.position], cells[sku.position]
            if isinstance(code, Decimal) and _ZERO_PADDED.fullmatch(cell.number_format or ""):
                values[sku.position] = f"{code:f}".zfill(len(cell.number_format))
            if cell.data_type in ("d", "e"):
                kind = "a date" if cell.data_type == "d" else "an error"
                yield Problem(row, sku.title, f"{quoted(code)} is {kind}; format it as text and retype it")
            else:
                yield row, values


def _value(cell: Any) -> Cell:
    value = cell.value
    if type(value) is int:
        return Decimal(value)
    if type(value) is float:
        # A spreadsheet shows 15 digits; the rest is binary noise, as in 0.1 + 0.2.
        return Decimal(f"{value:.15g}") if abs(value) < 1e30 else str(value)
    return "" if value is None else str(value)
