"""From a file to products: all of them, or every reason why not."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, ParamSpec, TypeVar

from askback_orders.catalog import cells
from askback_orders.catalog.currencies import meanings
from askback_orders.catalog.delimited import open_delimited
from askback_orders.catalog.header import Cell, Header
from askback_orders.catalog.numbers import read_number
from askback_orders.catalog.sheet import Sheet
from askback_orders.errors import BadRows, Problem, Refusal
from askback_orders.model import Product
from askback_orders.text import fold, quoted, sku_key

MAX_FILE_BYTES = 100 * 1024 * 1024
MAX_ROWS = 1_000_000

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计", "合計", "總計"}

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class ReadOptions:
    """What the user said to settle doubts."""

    currency: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None


class Catalog(NamedTuple):
    products: list[Product]
    description: str
    """How the file was understood, for the user to check."""


class _Row(NamedTuple):
    number: int
    sku: Cell
    name: Cell
    price: Cell
    currency: Cell
    stock: Cell


def read_catalog(path: Path, options: ReadOptions, progress: Callable[[int], None] | None = None) -> Catalog:
    """Read a CSV, TSV or xlsx file, known by its content. `progress` gets the count of rows read so far."""
    if options.currency is not None and len(meanings(options.currency)) != 1:
        raise Refusal(
            f"--currency {quoted(options.currency)} is not a currency code such as USD, EUR or CNY."
        )
    sheet = _open(path, options)
    rows, problems = _collect(sheet, progress)
    description = sheet.description + _columns_used(sheet.header)
    if rows and _is_totals(rows[-1]):
        description += f", without the totals in row {rows.pop().number}"
    if not rows and not problems:
        raise Refusal(f"The file has a header in row {sheet.header.row} but no products below it.")
    _check_currency_is_given(sheet.header, rows, options)
    decimal = cells.DecimalMark(options.decimal or _evident_mark(rows), stated=options.decimal is not None)
    products = _RowReader(sheet.header, options.currency, decimal, problems).read(rows)
    if problems:
        raise BadRows(problems)
    return Catalog(products, description)


def _open(path: Path, options: ReadOptions) -> Sheet:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise Refusal(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB. Import it in parts.")
    if data.startswith(_OLD_OFFICE):
        raise Refusal(f"{path} is an old .xls workbook, or has a password. Save it as plain xlsx or CSV.")
    if data.startswith(_ZIP):
        from askback_orders.catalog.workbook import open_workbook  # openpyxl is slow to import

        return open_workbook(data, options.sheet)
    return open_delimited(data, options.encoding)


def _collect(sheet: Sheet, progress: Callable[[int], None] | None) -> tuple[list[_Row], list[Problem]]:
    columns = [sheet.header.columns.get(field) for field in _Row._fields[1:]]
    # Exports that were pasted together, or laid out in pages, repeat the header.
    titles = [column.title if column else "" for column in columns]
    rows, problems = [], []
    for count, record in enumerate(sheet.rows, 1):
        if isinstance(record, Problem):
            problems.append(record)
        else:
            picked = (record[1][column.position] if column else "" for column in columns)
            values = [cell if isinstance(cell, Decimal) else cell.strip() for cell in picked]
            if values.count("") < len(values) and values != titles:
                rows.append(_Row(record[0], *values))
        if len(rows) + len(problems) > MAX_ROWS:
            raise Refusal(f"The file has more than {MAX_ROWS:,} rows. Import it in parts.")
        if progress:
            progress(count)
    return rows, problems


def _columns_used(header: Header) -> str:
    """A synonym is a guess, and taking "Cost" for the price should not pass unseen."""
    guesses = [
        f"{quoted(column.title)} as {field}"
        for field, column in sorted(header.columns.items(), key=lambda pair: pair[1])
        if fold(column.title) != field
    ]
    return f", with {', '.join(guesses)}" if guesses else ""


def _is_totals(row: _Row) -> bool:
    labels = [fold(str(cell)).rstrip(":") for cell in (row.sku, row.name) if cell != ""]
    return len(labels) == 1 and labels[0] in _TOTALS


def _check_currency_is_given(header: Header, rows: list[_Row], options: ReadOptions) -> None:
    """Say once what would otherwise be said of every row."""
    if "currency" in header.columns or header.currency or options.currency:
        return
    if not any(number and number.units for number in (read_number(row.price) for row in rows)):
        raise Refusal(
            f"The header in row {header.row} has no currency column. "
            "Add one, or name the currency of all prices, as in --currency USD."
        )


def _evident_mark(rows: list[_Row]) -> str | None:
    """The decimal mark that the file's unambiguous numbers agree on."""
    written = {cell for row in rows for cell in (row.price, row.stock) if isinstance(cell, str)}
    marks = {number.evident_mark for number in map(read_number, written) if number} - {None}
    return marks.pop() if len(marks) == 1 else None


@dataclass
class _RowReader:
    header: Header
    default_currency: str | None
    decimal: cells.DecimalMark
    problems: list[Problem]

    def read(self, rows: list[_Row]) -> list[Product]:
        first_seen: dict[str, int] = {}
        products = (self._product(row, first_seen) for row in rows)
        return [product for product in products if product]

    def _product(self, row: _Row, first_seen: dict[str, int]) -> Product | None:
        sku = self._cell(row, "sku", cells.read_sku, row.sku)
        if sku and (first := first_seen.setdefault(sku_key(sku), row.number)) != row.number:
            self._report(row, "sku", f"{quoted(sku)} is a duplicate of the SKU in row {first}; keep one")
        name = self._cell(row, "name", cells.read_name, row.name)
        amount = read_number(row.price)
        signs = (amount.units if amount else (), self.header.currency, self.default_currency)
        currency = self._cell(row, "currency", cells.read_currency, row.currency, *signs)
        price = self._cell(row, "price", cells.read_price, row.price, amount, currency, self.decimal)
        stock = self._cell(row, "stock", cells.read_stock, row.stock, read_number(row.stock), self.decimal)
        if sku is None or name is None or price is None or currency is None or stock is None:
            return None
        return Product(sku, name, price, currency, stock)

    def _cell(self, row: _Row, field: str, read: Callable[P, T], *args: P.args, **kw: P.kwargs) -> T | None:
        try:
            return read(*args, **kw)
        except cells.BadCell as error:
            self._report(row, field, str(error))
            return None

    def _report(self, row: _Row, field: str, cause: str) -> None:
        column = self.header.columns.get(field, self.header.columns["price"])
        self.problems.append(Problem(row.number, column.title, cause))
