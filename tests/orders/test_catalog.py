import datetime
import io
import zipfile

import openpyxl
import pytest

from askback_orders.catalog import ReadOptions, read_catalog, reader
from askback_orders.errors import BadRows, Refusal
from askback_orders.model import Product

HEADER = "sku,name,price,currency,stock\n"
CLEAN = HEADER + '0042,Café crème,12.50,EUR,10\nB-1,"Pen, blue",1234.50,EUR,1500\n'
PRODUCTS = [Product("0042", "Café crème", 1250, "EUR", 10), Product("B-1", "Pen, blue", 123450, "EUR", 1500)]
SEMICOLONS = "sku;name;price;currency;stock\n0042;Café crème;12,50;EUR;10\nB-1;Pen, blue;1.234,50;EUR;1.500\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "catalog"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_catalog(path, ReadOptions(**options)).products

    return read


@pytest.fixture
def problems(read):
    def problems(content, **options):
        with pytest.raises(BadRows) as refused:
            read(content, **options)
        return refused.value.problems

    return problems


def one_row(price="1", currency="USD", stock="1"):
    return f'{HEADER}A,Thing,"{price}",{currency},"{stock}"\n'


SAVED = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    **{name: CLEAN.encode(name) for name in ("gb18030", "windows-1252")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "sep line": "sep=;\r\n" + SEMICOLONS,
    "title": 'Price list; spring, "new"\n\nName,Ann\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "empty columns below the header only": HEADER + CLEAN.removeprefix(HEADER).replace("\n", ",,\n"),
    "totals": CLEAN + "Total,,1247.00,,1510\n",
    "decomposed": CLEAN.replace("é", "e\u0301"),
    "text formula": CLEAN.replace("0042", '="0042"'),
    "lower case currency": CLEAN.replace("EUR", "eur"),
    "synonyms": " QTY ,Unit  Price,ID,Item No.,Notes,Product_Name,ccy\n"
    '10,12.5,1,0042,,Café crème,€\n"1,500","1,234.50",2,B-1,x,"Pen, blue",EUR\n',
    "chinese": CLEAN.replace(HEADER, "货号,商品名称,单价,币种,库存（件）\n").encode("gb18030"),
    "qualified": CLEAN.replace(HEADER, "商品ID,货品名称,产品价格,币种,当前库存\n"),
    "number sign": CLEAN.replace(HEADER, "Item #,Description,MSRP,Currency,Current Stock\n"),
    "full-width commas": SEMICOLONS.replace(";", "，"),
    "repeated header": CLEAN.replace("B-1", HEADER + "B-1"),
    "two languages": CLEAN.replace(HEADER, "货号 SKU,名称/Name,Price 单价,币种 (Currency),库存 Stock\n"),
    "currency in the title": "sku;name;Price (EUR);stock\n0042;Café crème;12.5;10\nB-1;Pen, blue;1234.5;1500",
    "signs in the cells": "sku;name;price;stock\n0042;Café crème;12,50 €;10\nB-1;Pen, blue;EUR 1 234,5;1500",
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, saved):
    assert read(SAVED[saved]) == PRODUCTS


def test_the_columns_that_were_taken_by_another_name_are_stated(tmp_path):
    path = tmp_path / "catalog.csv"
    path.write_text("SKU,Name,Cost,Currency,Qty\nA,Thing,1,USD,1\n")
    assert read_catalog(path, ReadOptions()).description.endswith('with "Cost" as price, "Qty" as stock')


WESTERN = [
    "Müller",
    "Größe 5",
    "Crème brûlée",
    "Ação",
    "Etiopía",
    "äöü",
    "Jalapeño",
    "ÉCLAIR",
    "Chef’s knife",
    "20°C",
    "Pääkallo",
    "Maçã",
]
CHINESE = [
    "茶",
    "书",
    "龙井茶",
    "T恤",
    "U盘",
    "A4纸张",
    "iPhone手机壳",
    "鳕鱼",
    "鉛筆與紙",
    "咖啡（中杯）",
    "茶 🍵",
    # In GB18030, these are valid UTF-8 too.
    "水",
    "皮鞋",
    "茅台",
    "A4纸",
]
UTF8 = ["Żółć", "Łódź", "Čaj", "Чай", "10 Ω", "½", "é", "שלום", "شاي", "Τσάι"]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [(name, "windows-1252") for name in WESTERN]
    + [(name, "gb18030") for name in CHINESE]
    + [(name, "utf-8") for name in UTF8],
)
def test_one_name_is_enough_to_tell_chinese_from_western(read, name, encoding):
    assert read(f"{HEADER}A,{name},1,USD,1\n".encode(encoding))[0].name == name


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Чай зелёный", "windows-1251"), ("抹茶クッキー", "shift_jis"), ("烏龍茶禮盒", "big5")],
)
def test_another_encoding_must_be_named(read, name, encoding):
    content = f"{HEADER}A,{name},1,USD,1\n".encode(encoding)
    with pytest.raises(Refusal, match=r"row 2 reads.*--encoding"):
        read(content)
    assert read(content, encoding=encoding)[0].name == name


def test_damaged_utf8_is_not_taken_for_another_encoding(problems):
    [problem] = problems(CLEAN.encode() + b"C,Bad \xff,1,EUR,1\n")
    assert (problem.row, problem.cause[:26]) == (4, "the bytes ff are not utf-8")


@pytest.mark.parametrize(
    ("price", "currency", "minor"),
    [
        ("12", "USD", 1200),
        ("$12.50", "usd", 1250),
        ("US$ 12.5", "", 1250),
        (".5", "USD", 50),
        ("12.5000", "USD", 1250),
        ("1,234.50", "USD", 123450),
        ("1.234,50", "EUR", 123450),
        ("1\u202f234,50", "EUR", 123450),
        ("12,-", "EUR", 1200),
        ("1’234.50", "CHF", 123450),
        ("1,23,456.00", "INR", 12345600),
        ("1,234,567", "JPY", 1234567),
        ("￥１２．５", "人民币", 1250),
        ("12.5元", "RMB", 1250),
        ("1.250", "KWD", 1250),
        ("1.25E+01", "USD", 1250),
        ("0", "USD", 0),
    ],
)
def test_prices(read, price, currency, minor):
    assert read(one_row(price, currency))[0].price == minor


@pytest.mark.parametrize(
    ("row", "column", "cause"),
    [
        (one_row(price="1,234"), "price", "ambiguous"),
        (one_row(price="1.234"), "price", "ambiguous"),
        (one_row(price="0.125"), "price", "more decimals than USD"),
        (one_row(price="12.5", currency="JPY"), "price", "more decimals than JPY"),
        (one_row(price="-$1"), "price", "negative"),
        (one_row(price="1,23,4"), "price", "not a number"),
        (one_row(price="12 50"), "price", "not a number"),
        (one_row(price="10-12"), "price", "not a number"),
        (one_row(price="12k"), "price", "not a number"),
        (one_row(price="12²"), "price", "not a number"),
        (one_row(price="(12)"), "price", "not a number"),
        (one_row(price="NaN"), "price", "not a number"),
        (one_row(price=""), "price", "empty"),
        (one_row(price="1e99"), "price", "too large"),
        (one_row(price="€1"), "currency", "different currencies"),
        (one_row(currency="$"), "currency", "--currency"),
        (one_row(currency="XYZ"), "currency", "not a currency"),
        (one_row(currency=""), "currency", "--currency"),
        (one_row(stock="-3"), "stock", "negative"),
        (one_row(stock="2.5"), "stock", "whole number"),
        (one_row(stock="1,000"), "stock", "ambiguous"),
        (one_row(stock="9" * 25), "stock", "more than"),
        (HEADER + "6.90123E+12,Thing,1,USD,1\n", "sku", "lost digits"),
        (HEADER + "A\x1b,Thing,1,USD,1\n", "sku", "control"),
        (HEADER + "A,#N/A,1,USD,1\n", "name", "spreadsheet error"),
        (HEADER + "A,Thing,12,50,USD,1\n", None, "put quotes"),
        (HEADER + 'A,"Thing,1,USD,1\nB,"Other",1,USD,1\n', None, "closing quote"),
        (HEADER + "A,Thing,1", "currency", "cut short"),
        (HEADER + 'A,"Thi', None, "cut short"),
        (HEADER.strip() + ",notes\nA,Thing,1,USD,1", None, "cut short"),
        ((HEADER + "A,龙井茶").encode()[:-1], None, "cut short"),
        ((HEADER + "A,Thing,1,USD,10").encode("utf-16")[:-1], None, "cut short"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_row_column_and_cause(problems, row, column, cause):
    [problem] = problems(row)
    assert (problem.row, problem.column) == (2, column)
    assert cause in problem.cause


@pytest.mark.parametrize(("other", "minor"), [("2.50", 123400), ("2,000,000", 123400), ("2,50", None)])
def test_the_rest_of_the_file_settles_the_decimal_mark(read, other, minor):
    content = one_row(price="1,234") + f'B,Other,"{other}",USD,1\n'
    if minor:
        assert read(content)[0].price == minor
    else:
        with pytest.raises(BadRows, match="more decimals"):
            read(content)


def test_a_file_that_uses_both_marks_settles_nothing(problems):
    [problem] = problems(one_row(price="1,234") + 'B,B,2.50,USD,1\nC,C,"2,50",USD,1\n')
    assert problem.row == 2


def test_a_stated_decimal_mark_settles_and_binds(read, problems):
    assert read(one_row(price="1,230"), decimal=".")[0].price == 123000
    assert read(one_row(price="1,230"), decimal=",")[0].price == 123
    assert "does not fit --decimal" in problems(one_row(price="12.50"), decimal=",")[0].cause


def test_the_currency_option_fills_gaps_and_overrules_nothing(read):
    assert read("sku,name,price,stock\nA,A,$1,1\n", currency="cad")[0].currency == "CAD"
    assert [p.currency for p in read(one_row(currency="") + "B,B,1,EUR,1\n", currency="CNY")] == [
        "CNY",
        "EUR",
    ]


def test_every_bad_row_is_reported_at_once(problems):
    found = problems("Title\n" + HEADER + "A,A,x,USD,-1\n\nB,B,1,USD,1\nb,B,1,USD,1\nC,C\n")
    assert [(p.row, p.column) for p in found] == [(3, "price"), (3, "stock"), (6, "sku"), (7, "price")]
    assert "duplicate of the SKU in row 5" in found[2].cause


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "empty"),
        (HEADER, {}, "no products"),
        ("a,b\n1,2\n", {}, "No header"),
        ("sku,name,currency,stock\nA,A,USD,1\n", {}, "no column for price"),
        ("sku,name,price,stock\nA,A,1,1\n", {}, "--currency USD"),
        ("sku,name,price,Price,stock\n", {}, "could both be the price"),
        ("sku,name,Price (cents),stock\n", {}, "another scale"),
        (CLEAN, {"encoding": "klingon"}, "not a text encoding"),
        (CLEAN, {"currency": "dollars"}, "not a currency code"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", {}, r"old \.xls"),
    ],
)
def test_a_file_that_is_no_catalog_is_refused(read, content, options, cause):
    with pytest.raises(Refusal, match=cause):
        read(content, **options)


def test_a_file_past_a_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_ROWS", 1)
    with pytest.raises(Refusal, match="more than 1 rows"):
        read(CLEAN)
    monkeypatch.setattr(reader, "MAX_FILE_BYTES", 10)
    with pytest.raises(Refusal, match="larger than"):
        read(CLEAN)


def workbook(formats=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for address, number_format in dict(formats).items():
        sheet[address].number_format = number_format
    book.save(saved := io.BytesIO())
    return saved.getvalue()


COLUMNS = HEADER.strip().split(",")
ROWS = [COLUMNS, ["0042", "Café crème", 12.5, "EUR", 10], ["B-1", "Pen, blue", "1.234,50", "eur", 1500.0]]


def test_a_workbook_reads_like_a_clean_file(read):
    assert read(workbook(about=[["Read me"]], prices=[["Spring"], [], *ROWS[:2], [], ROWS[2]])) == PRODUCTS


def test_a_workbooks_numbers_are_read_as_the_sheet_shows_them(read):
    rows = [COLUMNS, [42, 1984, 1.1 * 3, "USD", 1], [6901234567892, "B", 1.234, "KWD", 1]]
    assert read(workbook({"A2": "0000"}, prices=rows)) == [
        Product("0042", "1984", 330, "USD", 1),
        Product("6901234567892", "B", 1234, "KWD", 1),
    ]


def test_a_workbooks_bad_cells_are_refused_by_the_sheets_row_numbers(problems):
    rows = [COLUMNS, [], [datetime.date(2026, 3, 1), "A", 1, "USD", 1], ["B", "B", 1.234, "USD", True]]
    assert [(p.row, p.column) for p in problems(workbook(prices=rows))] == [
        (3, "sku"),
        (4, "price"),
        (4, "stock"),
    ]


def test_a_formula_with_no_value_is_not_taken_for_text(problems):
    [problem] = problems(workbook(prices=[COLUMNS, ["A", "=B1", 1, "USD", 1]]))
    assert (problem.column, problem.cause[:38]) == ("name", "is a formula that was never calculated")


def test_a_workbook_may_share_and_style_its_strings_and_omit_addresses(read):
    main = "http://purl.oclc.org/ooxml/spreadsheetml/main"
    strings = [f"<t>{title}</t>" for title in COLUMNS]
    strings.append("<r><t>抹</t></r><r><rPr><b/></rPr><t>茶_x0021_</t></r><rPh><t>マッチャ</t></rPh>")
    header = "".join(f'<c t="s"><v>{number}</v></c>' for number in range(5))
    row = '<c><v>7</v></c><c t="s"><v>5</v></c><c><f>2*3</f><v>6</v></c>'
    row += '<c t="str"><v>JPY</v></c><c><v>1</v></c>'

    def links(**targets):
        each = (f'<Relationship Id="{kind}" Type="x/{kind}" Target="{to}"/>' for kind, to in targets.items())
        return f"<Relationships>{''.join(each)}</Relationships>"

    parts = {
        "_rels/.rels": links(officeDocument="x/b.xml"),
        "x/_rels/b.xml.rels": links(worksheet="/s.xml", sharedStrings="t.xml"),
        "x/b.xml": f'<workbook xmlns="{main}" xmlns:r="r"><sheet name="S" r:id="worksheet"/></workbook>',
        "x/t.xml": f'<sst xmlns="{main}"><si>{"</si><si>".join(strings)}</si></sst>',
        "s.xml": f'<worksheet xmlns="{main}"><row>{header}</row><row>{row}</row></worksheet>',
    }
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    assert read(saved.getvalue()) == [Product("7", "抹茶!", 6, "JPY", 1)]


def test_one_of_several_catalog_sheets_must_be_chosen(read):
    content = workbook(Old=ROWS[:2], New=ROWS)
    with pytest.raises(Refusal, match=r'"Old", "New".*--sheet'):
        read(content)
    assert read(content, sheet="new") == PRODUCTS


def test_a_workbook_cut_short_is_refused(read):
    with pytest.raises(Refusal, match="cut short"):
        read(workbook(prices=ROWS)[:-200])


@pytest.mark.parametrize(
    ("header", "row", "column"),
    [
        ("sku,name,currency,stock,price,,", "A,Pen,EUR,3,12,50,", "price"),
        ("sku,name,currency,price,stock,,", "A,Pen,EUR,12,50,3,", "price"),
        ("sku,name,currency,price,stock,,", "A,Pen,USD,$1,234.50,3,", "price"),
        ("sku,name,price,currency,stock,,", "A,Pen,12.50,USD,1,500,", "stock"),
    ],
)
def test_a_number_that_spills_into_an_empty_column_is_refused(problems, header, row, column):
    (problem,) = problems(f"{header}\n{row}\n")
    assert (problem.row, problem.column) == (2, column)
    assert "one number or two cells" in str(problem)


@pytest.mark.parametrize("extra", ["", "new", "600"])
def test_an_untitled_column_is_otherwise_passed_over(read, extra):
    products = read(
        f"sku,name,currency,price,stock,,\nA,Pen,EUR,12,50,{extra},\nB,Ink,EUR,1.50,4,{extra[:1]},\n"
    )
    assert products == [Product("A", "Pen", 1200, "EUR", 50), Product("B", "Ink", 150, "EUR", 4)]
