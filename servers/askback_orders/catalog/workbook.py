"""Finding the catalog in an xlsx workbook."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from zipfile import ZipFile

from askback_orders.catalog.header import Candidate, Cell, Header, find_header
from askback_orders.catalog.sheet import NO_HEADER, Sheet
from askback_orders.catalog.xlsx import Unusable, Workbook, Worksheet
from askback_orders.errors import Problem, Refusal
from askback_orders.text import quoted

MAX_UNPACKED_BYTES = 512 * 1024 * 1024
_SEARCHED_COLUMNS = 1024


def open_workbook(data: bytes, sheet_name: str | None) -> Sheet:
    with _reading():
        archive = ZipFile(BytesIO(data))
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Refusal(
                f"The workbook unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB. Save it as CSV."
            )
        workbook = Workbook(archive)
        worksheet, candidate = _choose(workbook, sheet_name)
    header = candidate.header()
    return Sheet(header, _rows_below(workbook, worksheet, header), f"xlsx, sheet {quoted(worksheet.title)}")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        raise Refusal(
            "The file is not a whole xlsx workbook: it is cut short, damaged or of another kind. "
            "Save it again as xlsx or CSV."
        ) from error


def _choose(workbook: Workbook, name: str | None) -> tuple[Worksheet, Candidate]:
    worksheets = workbook.sheets
    if name is None:
        searched = [sheet for sheet in worksheets if sheet.visible]
    elif not (searched := [sheet for sheet in worksheets if sheet.title.casefold() == name.casefold()]):
        raise Refusal(f"There is no sheet {quoted(name)}; the workbook has {_titles(worksheets)}.")
    headers = ((sheet, find_header(workbook.rows(sheet, _SEARCHED_COLUMNS))) for sheet in searched)
    found = [(sheet, candidate) for sheet, candidate in headers if candidate]
    if len(catalogs := [sheet for sheet, candidate in found if candidate.complete]) > 1:
        raise Refusal(f"Several sheets hold a catalog: {_titles(catalogs)}. Choose one with --sheet.")
    if not found:
        raise Refusal(NO_HEADER)
    return max(found, key=lambda pair: (pair[1].complete, len(pair[1].fields)))


def _titles(worksheets: list[Worksheet]) -> str:
    return ", ".join(quoted(sheet.title) for sheet in worksheets)


def _rows_below(
    workbook: Workbook, sheet: Worksheet, header: Header
) -> Iterator[tuple[int, list[Cell]] | Problem]:
    columns = sorted(header.columns.values())
    with _reading():
        for row, cells in workbook.rows(sheet, header.needed_width):
            if row > header.row:
                bad = [(title, cell) for at, title in columns if isinstance(cell := cells[at], Unusable)]
                if bad:
                    yield from (Problem(row, title, cause) for title, cause in bad)
                else:
                    yield row, cells
