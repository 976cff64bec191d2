"""Each way of saving a file gives the clean file's tape, or a message that names the cause."""

import gzip
import zipfile
from contextlib import suppress

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import backtest
from backtest.errors import BacktestError, DataError
from backtest.tables import chunks, limits
from tests import tapes
from tests.tapes import day, frame, loan

pytestmark = pytest.mark.usefixtures("bare_runs")

DATES = ("issue_d", "last_pymnt_d", "earliest_cr_line", "last_credit_pull_d")


@pytest.fixture(scope="module")
def clean():
    rows = tapes.synthetic(4000).gather_every(50)
    return rows.with_columns(desc=pl.lit('Café "Zoë",\nand more; a|b'), id=pl.format("00{}", "id"))


def assert_is_the_tape_of(rows, tape):
    """The main figures against the rows themselves, and all else against their clean reading."""
    loans = backtest.inspect(tape).loans.sort("loan_id")
    given = rows.sort("id")
    statuses = {"Fully Paid": "paid", "Charged Off": "defaulted"}
    expected = given.select(
        loan_id="id",
        issued=day("issue_d"),
        amount="loan_amnt",
        int_rate=pl.col("int_rate").str.strip_chars(" %").cast(float),
        desc="desc",
        status=pl.col("loan_status").replace_strict(statuses, default="open"),
        total_recovered="recoveries",
    )
    assert loans.select(expected.columns).rows() == expected.rows()
    paid = given["total_pymnt"] - given["recoveries"]
    assert loans["total_paid"].to_list() == pytest.approx(paid.to_list(), abs=0.001)
    assert tapes.contents(tape) == tapes.contents(backtest.load(rows))


def dated(form):
    return lambda rows: rows.with_columns(
        day(name).dt.strftime(form).alias(name) for name in DATES
    ).write_csv()


SAVED = {
    "raw download": lambda rows: (
        f'Notes "offered\n{rows.write_csv(quote_style="always")}\n\nTotal amount funded: 5\n'
    ),
    "padded totals": lambda rows: (
        rows.write_csv() + "Total amount funded in policy code 1: 5" + "," * 150 + "\n"
    ),
    "two files joined": lambda rows: rows[:30].write_csv() + "\n" + rows[30:].write_csv(),
    "semicolons": lambda rows: rows.write_csv(separator=";"),
    "decimal commas": lambda rows: rows.with_columns(
        pl.col("int_rate", "revol_util").str.replace(".", ",", literal=True)
    ).write_csv(separator=";", decimal_comma=True),
    "tabs": lambda rows: rows.write_csv(separator="\t"),
    "crlf": lambda rows: rows.write_csv(line_terminator="\r\n"),
    "trailing field": lambda rows: (
        rows[:0].write_csv() + rows.write_csv(include_header=False, line_terminator=",\n")
    ),
    "bom": lambda rows: rows.write_csv().encode("utf-8-sig"),
    "utf-16": lambda rows: rows.write_csv().encode("utf-16"),
    "windows text": lambda rows: rows.write_csv().encode("cp1252"),
    "headers": lambda rows: rows.rename(
        lambda name: f" {name.upper().replace('_', ' ')} "
    ).write_csv(),
    "old names": lambda rows: rows.rename(
        {"verification_status": "is_inc_v", "emp_title": "emp_name"}
    ).write_csv(),
    "column order": lambda rows: rows.select(rows.columns[::-1]).write_csv(),
    "values": lambda rows: rows.with_columns(
        pl.col("loan_status", "purpose").str.to_uppercase() + " ",
        pl.col("grade").str.to_lowercase(),
    ).write_csv(),
    "signs": lambda rows: rows.with_columns(
        pl.Series("loan_amnt", [f"${amount:,}" for amount in rows["loan_amnt"]])
    ).write_csv(),
    "day numbers": lambda rows: rows.with_columns(
        (day(name).cast(int) + 25569).alias(name) for name in DATES if name != "earliest_cr_line"
    ).write_csv(),
    "camel case": lambda rows: rows.rename(lambda name: name.title().replace("_", "")).write_csv(),
    "iso dates": dated("%Y-%m-%d"),
    "us dates": dated("%m/%d/%Y"),
    "british dates": dated("%d/%m/%Y"),
    "excel dates": dated("%b-%y"),
    "excel dates, turned": dated("%-y-%b"),
}


@pytest.mark.parametrize("form", SAVED)
def test_text_as_saved(form, clean, tmp_path):
    content = SAVED[form](clean)
    (tmp_path / "loans.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    assert_is_the_tape_of(clean, backtest.load(tmp_path / "loans.csv"))


def test_other_containers(clean, tmp_path):
    (tmp_path / "loans.csv.gz").write_bytes(gzip.compress(clean.write_csv().encode()))
    with zipfile.ZipFile(tmp_path / "loans.zip", "w") as archive:
        archive.writestr("a.csv", clean[:30].write_csv())
        archive.writestr("b.CSV", clean[30:].drop("member_id", "url").write_csv())
    typed = clean.with_columns(day(name).alias(name) for name in DATES)
    typed.write_parquet(tmp_path / "loans.parquet")
    typed.with_columns(
        pl.col("int_rate", "revol_util").str.strip_chars(" %").cast(float) / 100
    ).write_excel(tmp_path / "loans.xlsx")
    for source in (*tmp_path.iterdir(), clean.to_pandas()):
        assert_is_the_tape_of(clean, backtest.load(source))


def test_rows_that_span_chunks(clean, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 701)
    monkeypatch.setattr(chunks, "HEAD_BYTES", 20_000)
    clean.write_csv(tmp_path / "loans.csv", line_terminator="\r\n", quote_style="always")
    assert_is_the_tape_of(clean, backtest.load(tmp_path / "loans.csv"))


def test_a_day_month_order_that_cannot_be_told_is_asked_for():
    rows = frame(loan(1, "02/03/2019", "Current"), loan(2, "04/05/2019", "Current"))
    with pytest.raises(DataError, match=r"row 2: issue_d is '02/03/2019'.*data\.date_order"):
        backtest.load(rows)
    told = backtest.load(rows, overrides={"data.date_order": "day-first"})
    assert told.listings["issued"].dt.month().to_list() == [3, 5]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda lines: [*lines[:5], lines[5].replace(",", "", 1), *lines[6:]],
            "row 6: 149 fields where 150",
        ),
        (lambda lines: [*lines[:5], "x," + lines[5], *lines[6:]], "row 6: 151 fields"),
        (lambda lines: [lines[0], *("7," + line for line in lines[1:])], "row 2.*shifted"),
        (lambda lines: [*lines[:9], lines[9][:5]], "row 10.*cut short"),
        (lambda lines: lines[:1], "no rows"),
        (lambda lines: [" ", ""], "is empty"),
        (lambda lines: ["<html>Please log in</html>"], "is a web page"),
    ],
)
def test_damage_is_named(damage, message, clean, tmp_path):
    lines = clean.drop("desc").with_columns(settlement_term=1).write_csv().splitlines()
    (tmp_path / "loans.csv").write_text("\n".join(damage(lines)))
    with pytest.raises(DataError, match=message):
        backtest.load(tmp_path / "loans.csv")


@pytest.mark.parametrize("suffix", [".csv.gz", ".zip", ".parquet", ".xlsx"])
def test_a_packed_file_cut_short_is_refused(suffix, clean, tmp_path):
    path = tmp_path / f"loans{suffix}"
    if suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a.csv", clean.write_csv())
    elif suffix == ".csv.gz":
        path.write_bytes(gzip.compress(clean.write_csv().encode()))
    else:
        (clean.write_parquet if suffix == ".parquet" else clean.write_excel)(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(DataError, match="cut short"):
        backtest.load(path)


@pytest.mark.parametrize(
    "content",
    [
        lambda head: "," * limits.MAX_COLUMNS + head,
        lambda head: head + "x" * (limits.MAX_FIELD_BYTES + 1),
        lambda head: head * 100 + "x" * 12 * limits.MAX_FIELD_BYTES,
        lambda head: head + "\n" * 30_000_000,
    ],
)
def test_input_past_a_limit_is_refused(content, clean, tmp_path):
    (tmp_path / "loans.csv.gz").write_bytes(gzip.compress(content(clean.write_csv()).encode(), 6))
    with pytest.raises(DataError, match="limit"):
        backtest.load(tmp_path / "loans.csv.gz")


@settings(max_examples=20)
@given(place=st.floats(0, 1))
def test_a_download_cut_anywhere_is_refused_or_whole_rows_remain(place, clean, tmp_path_factory):
    content, path = (
        clean[:12].write_csv(quote_style="always").encode(),
        tmp_path_factory.mktemp("cut") / "loans.csv",
    )
    path.write_bytes(content[: int(place * len(content))])
    with suppress(DataError):
        tape = backtest.load(path)
        assert_is_the_tape_of(clean[: len(tape)], tape)


@settings(max_examples=40)
@given(data=st.data())
def test_damaged_bytes_never_give_a_traceback_or_lose_a_loan(data, clean, tmp_path_factory):
    content = bytearray(clean[:12].write_csv().encode())
    place = data.draw(st.integers(0, len(content) - 1))
    junk = data.draw(
        st.sampled_from([b"", b",", b'"', b"\n", b"\0", b"\xff", b"-", b"e99", b"inf"])
    )
    content[place : place + data.draw(st.integers(0, 3))] = junk
    (path := tmp_path_factory.mktemp("damaged") / "loans.csv").write_bytes(content)
    with suppress(BacktestError):
        summary = backtest.run("buy-all", path).summary
        assert summary["buy_all"]["loans"] + sum(summary["data"]["set_aside"].values()) == 12


def test_a_workbook_may_continue_on_further_sheets(clean, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "loans.xlsx") as book:
        for sheet in (clean[:30], pl.DataFrame({"About": ["Exported by hand"]}), clean[30:]):
            sheet.write_excel(book)
    assert_is_the_tape_of(clean, backtest.load(tmp_path / "loans.xlsx"))


def test_results_among_the_data_are_not_read_as_loans(clean, tmp_path):
    clean.write_csv(tmp_path / "loans.csv")
    assert len({backtest.run("buy-all", tmp_path, tmp_path / "out").irr for _ in range(2)}) == 1
