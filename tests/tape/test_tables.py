"""Text tables keep every row and letter, or are refused with the row."""

import csv
import io
from datetime import date

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from backtest.errors import DataError
from backtest.tables import FrameTable, chunks, dates, one_table

KINDS = {
    "id": pl.String,
    "issued": pl.String,
    "amount": pl.Float64,
    "term": pl.String,
    "status": pl.String,
}
HEADER = "id,issued,amount,term,status,note"


def lines(count, notes={}):  # noqa: B006
    rows = (f"L{at},2021-01-15,{100 + at},12,Repaid,{notes.get(at, '')}" for at in range(count))
    return [HEADER, *rows]


def read(folder, content, kinds=KINDS):
    if isinstance(content, list):
        content = "\n".join(content) + "\n"
    path = folder / "loans.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = one_table(path)
    return table.read(table.header(kinds), kinds)


def column(values, kind=pl.String):
    table = FrameTable("The frame", pl.LazyFrame({"a": values, "b": "x"}))
    return table.read(table.header(), {"a": kind, "b": pl.String})


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "HEAD_BYTES", 300)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 200)


@pytest.mark.parametrize("closed_at", [31, 33, 90, None])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_stray_quote_is_refused_with_its_row(closed_at, chunked, tmp_path, request):
    if chunked:
        request.getfixturevalue("small_chunks")
    with pytest.raises(DataError, match=r"row 32: a quote"):
        read(tmp_path, lines(100, {30: '"urgent', closed_at: 'TV 42"'}))


@settings(max_examples=60, deadline=None)
@given(data=st.data())
def test_quotes_put_anywhere_lose_no_row(data, tmp_path_factory):
    text = "\n".join(lines(8, {2: '"a, b"', 5: '"two\nlines"'}))
    for _ in range(data.draw(st.integers(1, 3))):
        edges = [
            at for at in range(len(HEADER) + 1, len(text)) if {*text[at - 1 : at + 1]} & {*",\n"}
        ]
        at = data.draw(st.sampled_from(edges))
        text = f'{text[:at]}"{text[at:]}'
    try:
        rows = len(read(tmp_path_factory.mktemp("quotes"), text).frame)
    except DataError as error:
        assert "row" in str(error)
    else:
        assert rows == 8


@pytest.mark.usefixtures("small_chunks")
def test_descriptions_of_several_lines_are_whole_wherever_a_chunk_ends(tmp_path):
    prose = (
        "I owe $1,000, $2,500, and 3,000 on a car, a van, a boat.\n\nGas,food,rent,tax,fun\nThanks"
    )
    notes = {at: f'"{prose}"' if at % 3 else 'TV 42"' for at in range(60)}
    cells = read(tmp_path, lines(60, notes), KINDS | {"note": pl.String})
    assert cells["note"].to_list() == ['TV 42"', prose, prose] * 20


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("note", ["Café", "€", "JOSÉ\N{RIGHT SINGLE QUOTATION MARK}S CAFÉ", "½¿§"])
def test_a_late_accent_is_kept(encoding, note, tmp_path):
    content = "\n".join(lines(100, {90: note})).encode(encoding)
    assert read(tmp_path, content, KINDS | {"note": pl.String})["note"][90] == note


@pytest.mark.parametrize("chunked", [False, True])
def test_mixed_encodings_are_refused_with_the_line(chunked, tmp_path, request):
    if chunked:
        request.getfixturevalue("small_chunks")
    content = "\n".join(lines(100, {3: "Café", 90: "Zo?"})).encode().replace(b"?", b"\xeb")
    with pytest.raises(DataError, match="line 92: the byte 0xeb"):
        read(tmp_path, content)


@pytest.mark.usefixtures("small_chunks")
def test_a_file_that_turns_from_windows_text_to_utf8_keeps_its_letters(tmp_path):
    content = "\n".join(lines(100, {90: "Café", 3: "Zo?"})).encode().replace(b"?", b"\xeb")
    notes = read(tmp_path, content, KINDS | {"note": pl.String})["note"]
    assert notes.drop_nulls().to_list() == ["Zoë", "Café"]


@pytest.mark.parametrize(
    "row",
    [
        '"L9,2021-01-15,100,12,Fully Paid,new car"',
        '"L9,2021-01-15,100,12,Fully Paid,new car",,,,,',
        "L9;2021-01-15;100;12;Fully Paid;new car",
    ],
)
def test_a_row_left_unsplit_is_not_taken_for_a_note(row, tmp_path):
    try:
        rows = len(read(tmp_path, [*lines(5), row]).frame)
    except DataError as error:
        assert "row 7" in str(error)
    else:
        assert rows == 6


def test_a_row_that_starts_like_the_header_is_kept(tmp_path):
    cells = read(tmp_path, [*lines(2), "id,2021-01-15,100,12,Repaid,", HEADER.upper()])
    assert cells["id"].to_list() == ["L0", "L1", "id"]


def test_a_second_header_in_another_order_is_refused(tmp_path):
    with pytest.raises(DataError, match="row 4"):
        read(tmp_path, [*lines(2), "id,issued,term,amount,status,note", *lines(2)[1:]])


def test_rows_above_the_header_are_refused(tmp_path):
    with pytest.raises(DataError, match=r"row 1: this looks like data.*row 4"):
        read(tmp_path, sorted(lines(3)))


@pytest.mark.parametrize(
    "totals",
    [
        ["Total,,303,,,"],
        [",Grand total:,303,36,,"],
        [",,303,,,Sum"],
        [",,303,,,"],
        ["", 'Total (3 loans),,"$303.00",,,', "Average,,101,12,,"],
        ["Total,303"],
    ],
)
def test_totals_rows_are_left_out(totals, tmp_path):
    assert read(tmp_path, lines(3) + totals)["amount"].to_list() == [100, 101, 102]


@pytest.mark.parametrize("last", [",,304,,,", "Total,2021-01-15,303,12,,", "L3,,303,12,Repaid,"])
def test_a_last_row_that_may_be_a_loan_is_kept(last, tmp_path):
    assert len(read(tmp_path, [*lines(3), last]).frame) == 4


def test_a_workbook_with_a_cover_and_totals(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "loans.xlsx") as book:
        book.add_worksheet("Cover").write_column("A1", ["Our loans", "As of 2021"])
        book.add_worksheet("Blank")
        sheet = book.add_worksheet("Loans")
        for at, line in enumerate([*lines(3), "Total,,303,,,"]):
            sheet.write_row(at, 0, line.split(","))
    for wanted in (KINDS, ()):
        table = one_table(tmp_path / "loans.xlsx", wanted)
        assert table.read(table.header(KINDS), KINDS)["amount"].to_list() == [100, 101, 102]


R_HEADER = '"id","issued","amount","term","status"'
R_ROWS = ['"7","L0",2021-01-15,100,12,"NA"', '"9","L1",2021-01-15,1e+05,12,NA']


@pytest.mark.parametrize(
    "content",
    [
        [f'"",{R_HEADER}', *R_ROWS],
        [f'"",{R_HEADER}', *R_ROWS, '"10","Total amount funded: 5",NA,NA,NA,""'],
        [R_HEADER, *R_ROWS],
        [line.replace(",", " ") for line in (R_HEADER, *R_ROWS)],
        [",id,issued,amount,term,status", "0,L0,2021-01-15,100,12,NA", "1,L1,2021-01-15,1e5,12,"],
        ["id,issued,amount,term,status", "0,L0,2021-01-15,100,12,NA", "1,L1,2021-01-15,1e5,12,"],
    ],
)
def test_exports_with_row_names(content, tmp_path):
    cells = read(tmp_path, content)
    assert one_table(tmp_path).header().names == ["", *KINDS]
    assert cells["id"].to_list() == ["L0", "L1"]
    assert cells["amount"].to_list() == [100, 100_000]
    assert cells.labels("status").to_list() == ["NA", None]
    assert cells.words("status").to_list() == [None, None]


def test_a_name_may_be_wrapped_over_lines(tmp_path):
    content = [HEADER.replace("amount", '"Loan\nAmount"'), *lines(2)[1:]]
    cells = read(tmp_path, content, {"id": pl.String, "loan_amount": pl.Float64})
    assert cells.frame.rows() == [("L0", 100, 2), ("L1", 101, 3)]


def test_a_label_keeps_its_own_spelling():
    labels = column(["North", " NORTH ", "NORTH", "n/a", "7.0"]).labels("a")
    assert labels.to_list() == ["North", "NORTH", "NORTH", None, "7"]


@pytest.mark.parametrize(
    ("cell", "value", "currency"),
    [
        ("1,234.50", 1234.5, None),
        ("12 %", 12, None),
        ("-$1,234.50", -1234.5, "$"),
        ("(£5)", -5, "£"),
        ("₹1,00,000", 100_000, "₹"),
        ("EUR 12", 12, "€"),
        ("1'200.50 CHF", 1200.5, "CHF"),
        ("R$ 7", 7, "R$"),
        ("1\N{NO-BREAK SPACE}200 zł", 1200, "zł"),
        ("12 kr.", 12, "kr"),
        (" $ - ", 0, "$"),
    ],
)
def test_an_amount_and_its_currency(cell, value, currency):
    cells = column([cell, "3"], pl.Float64)
    assert cells["a"].to_list() == [value, 3]
    assert cells.currency("a") == currency


@pytest.mark.parametrize("cell", ["$5", "1€2", "12 34", "JAN 2020", "50¢"])
def test_another_currency_or_a_garbled_amount_is_refused(cell):
    with pytest.raises(DataError, match="row 4"):
        column(["€1", "2 EUR", cell], pl.Float64)


@pytest.mark.parametrize(
    ("separator", "amount", "odd"), [(",", '"1,000"', '"1,5"'), (";", "1.000", "1.5")]
)
def test_one_cell_does_not_settle_the_decimal_mark(separator, amount, odd, tmp_path):
    rows = [["id", "amount", "note"], ["a", amount, ""], ["b", amount, odd]]
    with pytest.raises(DataError, match=r"row 2.*thousands or decimals"):
        read(tmp_path, [separator.join(row) for row in rows])


def test_one_cell_does_not_settle_the_separator(tmp_path):
    assert len(read(tmp_path, lines(3, {1: ";|" * 500})).frame) == 3


def test_the_csv_modules_limit_is_left_as_it_was(tmp_path):
    limit = csv.field_size_limit()
    assert len(read(tmp_path, lines(3, {1: "x" * (limit + 1)})).frame) == 3
    with pytest.raises(csv.Error, match="limit"):
        next(csv.reader(io.StringIO("x" * (limit + 1))))


MONTHLY = [f"01/{month:02}/{year}" for year in (2019, 2020) for month in range(1, 7)]


@pytest.mark.parametrize(
    ("texts", "row"),
    [
        ([*MONTHLY, "01/15/2020"], 14),
        (["01/15/2020", *MONTHLY[:6]], 2),
        (["13/01/2020", "01/13/2020", "14/01/2020"], 3),
    ],
)
def test_one_date_does_not_settle_the_order(texts, row):
    assert dates.order_of(column(texts).date_texts(["a"])) is None
    with pytest.raises(dates.DateOrderError, match=f"row {row}: a is '01/1"):
        column(texts).dates(["a"])


def test_dates_that_agree_settle_the_order():
    assert dates.order_of(MONTHLY) == dates.order_of([*MONTHLY, "15/01/2020"]) == "day-first"
    assert dates.order_of(["02/03/2019", "06/25/2019"]) == "month-first"


def test_a_spreadsheets_day_number_may_have_a_time():
    assert column(["43365.25", "43365,99"]).dates(["a"])[0].to_list() == [date(2018, 9, 22)] * 2
