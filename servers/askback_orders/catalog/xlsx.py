"""The cell values in an xlsx file.

openpyxl needs three times as long for a large sheet, and the faster libraries drop the number
formats that say whether 42 is the SKU 0042. Only values are wanted here, which takes little code.
"""

import posixpath
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element, iterparse, parse
from zipfile import ZipFile

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils import column_index_from_string

from askback_orders.catalog.header import Cell
from askback_orders.text import quoted

_ZERO_PADDED = re.compile(r"0{2,}")
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
# Formats that have a number but no code, because each Chinese, Japanese or Korean Excel has its own.
_LOCAL_DATES = (*range(27, 37), *range(50, 59))


class Unusable(str):
    """Stands for a cell that is neither text nor a number, and says what it is."""


_DATE = Unusable("is a date; format the column as text or as a number, and retype it")
_UNCALCULATED = Unusable("is a formula that was never calculated; open the workbook and save it again")


class Worksheet(NamedTuple):
    title: str
    visible: bool
    path: str


class Workbook:
    """A damaged file raises whatever the zip, XML and number parsers do."""

    def __init__(self, archive: ZipFile) -> None:
        self._zip = archive
        [path] = (path for kind, path in self._links("").values() if kind == "officeDocument")
        book, links = self._xml(path), self._links(path)
        # Strict and transitional files differ in their namespace.
        self._ns = book.tag.removesuffix("workbook")
        self._v, self._is, self._t = (self._ns + name for name in ("v", "is", "t"))
        parts = dict(links.values())
        self._strings = self._shared_strings(parts["sharedStrings"]) if "sharedStrings" in parts else []
        self._formats = self._number_formats(parts["styles"]) if "styles" in parts else {}
        self.sheets: list[Worksheet] = []
        for sheet in book.iter(f"{self._ns}sheet"):
            kind, target = next(links[value] for name, value in sheet.items() if name.endswith("}id"))
            if kind == "worksheet":
                visible = sheet.get("state", "visible") == "visible"
                self.sheets.append(Worksheet(sheet.attrib["name"], visible, target))

    def rows(self, sheet: Worksheet, width: int) -> Iterator[tuple[int, list[Cell]]]:
        """The rows that the file holds, by number, each with its first `width` cells."""
        number = 0
        for row in self._each(sheet.path, "row"):
            number = int(row.get("r") or number + 1)
            values: list[Cell] = [""] * width
            position = -1
            for cell in row:
                address = cell.get("r")
                position = _position(address.rstrip("0123456789")) if address else position + 1
                if position < width:
                    values[position] = self._value(cell)
            yield number, values

    def _value(self, cell: Element) -> Cell:
        kind = cell.get("t", "n")
        if kind == "inlineStr":
            return "" if (string := cell.find(self._is)) is None else self._text(string)
        text = cell.findtext(self._v)
        if not text:
            return _UNCALCULATED if kind != "str" and cell.find(self._ns + "f") is not None else ""
        if kind == "s":
            return self._strings[int(text)]
        if kind == "n":
            return self._number(text, self._formats.get(cell.get("s", "0")))
        if kind == "b":
            return "TRUE" if text == "1" else "FALSE"
        if kind == "e":
            return Unusable(f"{quoted(text)} is a spreadsheet error; mend the formula")
        return _DATE if kind == "d" else text

    def _number(self, text: str, number_format: str | None) -> Cell:
        value = float(text)
        if not abs(value) < 1e30:
            return text
        if number_format and not _ZERO_PADDED.fullmatch(number_format):
            return _DATE
        # A spreadsheet shows 15 digits; the rest is binary noise, as in 0.1 + 0.2.
        digits = f"{value:.15g}"
        return digits.zfill(len(number_format)) if number_format and digits.isdigit() else Decimal(digits)

    def _text(self, string: Element) -> str:
        """Plain text or styled runs, without the pronunciation that may come with them."""
        text = string.findtext(self._t)
        if text is None:
            text = "".join(run.findtext(self._t, "") for run in string.findall(self._ns + "r"))
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text) if "_x" in text else text

    def _shared_strings(self, path: str) -> list[str]:
        return [self._text(string) for string in self._each(path, "si")]

    def _number_formats(self, path: str) -> dict[str, str]:
        """By style number, the formats that change what a number means: padding with zeros, and dates."""
        styles, ns = self._xml(path), self._ns
        codes = BUILTIN_FORMATS | dict.fromkeys(_LOCAL_DATES, "yyyy-mm-dd")
        for custom in styles.findall(f"{ns}numFmts/{ns}numFmt"):
            codes[int(custom.attrib["numFmtId"])] = custom.attrib["formatCode"]
        used = (
            codes.get(int(style.get("numFmtId", 0)), "") for style in styles.findall(f"{ns}cellXfs/{ns}xf")
        )
        return {
            str(at): code
            for at, code in enumerate(used)
            if _ZERO_PADDED.fullmatch(code) or is_date_format(code)
        }

    def _links(self, path: str) -> dict[str, tuple[str, str]]:
        """By id, the kind and the path of each part that this one refers to."""
        folder, name = posixpath.split(path)
        return {
            link.attrib["Id"]: (
                posixpath.basename(link.attrib["Type"]),
                posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/"),
            )
            for link in self._xml(posixpath.join(folder, "_rels", f"{name}.rels"))
        }

    def _xml(self, path: str) -> Element:
        with self._zip.open(path) as file:
            return parse(file).getroot()

    def _each(self, path: str, name: str) -> Iterator[Element]:
        tag = self._ns + name
        with self._zip.open(path) as file:
            for _, element in iterparse(file):
                if element.tag == tag:
                    yield element
                    element.clear()


@cache
def _position(letters: str) -> int:
    return column_index_from_string(letters) - 1
