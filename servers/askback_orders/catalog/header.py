"""Finding the header row, and which column is which."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from askback_orders.catalog.currencies import meanings
from askback_orders.errors import Refusal
from askback_orders.text import fold, quoted

Cell = str | Decimal
SEARCHED_ROWS = 100

# For each field: names that surely mean it, then names that mean it when nothing better is there.
_SYNONYMS = {
    "sku": (
        "skucode skuid skuno productsku variantsku itemsku productcode itemcode stockcode articlecode "
        "itemno itemnumber articleno articlenumber partno partnumber productno productnumber "
        "货号 商品货号 商品编码 商品编号 商品代码 产品编码 产品编号 产品代码 物料编码 sku编码 sku编号 "
        "貨號 商品編號 artikelnummer artikelnr artnr reference referencia",
        "productid itemid code ref id 商品id 产品id 编码 编号 代码 編號 codigo",
        "barcode ean upc gtin isbn model modelno modelnumber 条码 条形码 條碼 型号 型號 款号",
    ),
    "name": (
        "productname itemname articlename producttitle 名称 品名 商品名称 商品名 产品名称 产品名 物料名称 "
        "名稱 商品名稱 bezeichnung artikelname artikelbezeichnung produktname nom designation nombre",
        "product item title article 商品 产品 货品 名字 标题 artikel produkt produit producto",
        "description productdescription itemdescription desc 描述 beschreibung descripcion",
    ),
    "price": (
        "unitprice priceperunit priceeach sellingprice salesprice variantprice 单价 售价 销售价 销售单价 "
        "价格 商品价格 商品单价 單價 售價 價格 preis einzelpreis stuckpreis verkaufspreis prix prixunitaire "
        "precio preciounitario",
        "retailprice listprice saleprice regularprice sellprice 零售价 定价 含税单价 价钱 一口价 销售价格",
        "retail rate msrp rrp",
        "cost unitcost",
    ),
    "currency": ("currencycode ccy curr cur 币种 货币 币别 货币单位 幣別 幣種 貨幣 wahrung devise moneda",),
    "stock": (
        "instock stockqty stockquantity stocklevel stockonhand unitsinstock qtyinstock quantityinstock "
        "onhand qtyonhand quantityonhand qtyavailable quantityavailable availableqty availablequantity "
        "inventory inventoryqty variantinventoryqty 库存 库存量 库存数 库存数量 现有库存 庫存 "
        "stockcount bestand lagerbestand existencias",
        "qty quantity 数量 數量 存货 menge anzahl quantite cantidad",
        "available units count",
    ),
}
_RANKS = {field: (field, 0) for field in _SYNONYMS} | {
    name: (field, rank)
    for field, tiers in _SYNONYMS.items()
    for rank, tier in enumerate(tiers, 1)
    for name in tier.split()
}
# With one of these before it, a name still means its field, though less surely than alone.
_QUALIFIER = re.compile(
    r"^(?:product|item|current|available|remaining|商品|产品|货品|產品|当前|可用|可售|剩余|实际)"
)
_REMARK = re.compile(r"[(\[【](.*?)[)\]】]|/\s*(\S+)$")
_SCALED = re.compile(r"cent|pence|minor|thousand|million|000|\bk\b|[分角百千万]")


class Column(NamedTuple):
    position: int
    title: str


@dataclass(frozen=True)
class Header:
    row: int
    cells: Sequence[Cell]
    columns: dict[str, Column]
    currency: str | None
    """A currency named in the price column's title, as written."""

    @property
    def needed_width(self) -> int:
        """How many cells a row needs to reach every column that is read."""
        return 1 + max(column.position for column in self.columns.values())


class _Match(NamedTuple):
    field: str
    rank: float
    column: Column
    remark: str


@dataclass(frozen=True)
class Candidate:
    """A row that may be the header."""

    row: int
    cells: Sequence[Cell]
    matches: list[_Match]

    @property
    def fields(self) -> set[str]:
        return {match.field for match in self.matches}

    @property
    def complete(self) -> bool:
        return not self._missing()

    def header(self) -> Header:
        """Raises Refusal if a column is missing or doubled."""
        if missing := self._missing():
            found = ", ".join(quoted(cell) for cell in self.cells[:20] if cell != "")
            raise Refusal(
                f"The header in row {self.row} has no column for {' or '.join(missing)}; it has {found}. "
                "A catalog needs sku, name, price, currency and stock: add or rename the column."
            )
        chosen = {field: self._best(field) for field in self.fields}
        for match in (chosen["price"], chosen["stock"]):
            if _SCALED.search(match.remark):
                raise Refusal(
                    f"Row {self.row}: the column {quoted(match.column.title)} is in another scale. "
                    "Give prices in whole currency units, like 12.50, and stock in pieces."
                )
        words = re.findall(r"[^\s,/]+", chosen["price"].remark)
        currency = next((word for word in words if meanings(word)), None)
        return Header(self.row, self.cells, {f: match.column for f, match in chosen.items()}, currency)

    def _missing(self) -> list[str]:
        return [field for field in ("sku", "name", "price", "stock") if field not in self.fields]

    def _best(self, field: str) -> _Match:
        best, *others = sorted((m for m in self.matches if m.field == field), key=lambda match: match.rank)
        if others and others[0].rank == best.rank:
            both = " and ".join(
                f"{m.column.position + 1} ({quoted(m.column.title)})" for m in (best, others[0])
            )
            raise Refusal(f"Row {self.row}: columns {both} could both be the {field}. Rename or remove one.")
        return best


def find_header(rows: Iterable[tuple[int, Sequence[Cell]]]) -> Candidate | None:
    """The first row that names every column, else the one that names most, if it names two."""
    best = None
    for row, cells in rows:
        if row > SEARCHED_ROWS:
            break
        matches = (_match(Column(at, cell.strip())) for at, cell in enumerate(cells) if isinstance(cell, str))
        candidate = Candidate(row, cells, [match for match in matches if match])
        if candidate.complete:
            return candidate
        if len(candidate.fields) > (len(best.fields) if best else 1):
            best = candidate
    return best


def _match(column: Column) -> _Match | None:
    title = fold(column.title[:100])
    remark = " ".join(bracketed or slashed for bracketed, slashed in _REMARK.findall(title))
    bare = _REMARK.sub("", title)
    words = re.findall(r"[^\W_]+|[$€£¥]", bare)
    readings = [(title.replace("#", "no"), ""), (bare, remark)]
    if len(words) > 1 and meanings(words[-1]):
        readings.append(("".join(words[:-1]).removesuffix("in"), words[-1]))
    if not bare.isascii():
        # A title in two languages, such as "单价 Price".
        readings.append((re.sub(r"[\x00-\x7f]", "", bare), remark))
    readings = [(re.sub(r"[^\w$€£¥%]|_", "", name), rest) for name, rest in readings]
    for name, rest in readings:
        if found := _RANKS.get(name):
            return _Match(found[0], found[1], column, rest)
    for name, rest in readings:
        if found := _RANKS.get(_QUALIFIER.sub("", name)):
            return _Match(found[0], found[1] + 0.5, column, rest)
    return None
