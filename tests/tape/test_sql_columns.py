"""Columns that a mapping works out in SQL."""

from datetime import date

import polars as pl
import pytest

import backtest
from backtest.errors import ConfigError, DataError, LookAheadError
from tests.lenders import MAPPING, mapped, row
from tests.tapes import contents

START = date(2022, 1, 14)
CLEAN = mapped(row(1, START), row(2, START, "Default", 2), row(3, date(2022, 11, 14), "Live", 2))
RAW = CLEAN.select(
    "id",
    "issued",
    "term",
    "amount",
    "paid",
    rate=pl.lit("1%"),
    Code=pl.lit("01"),
    **{
        name: pl.when(pl.col("status") == word)
        .then(pl.col("closed").str.to_date())
        .dt.strftime("%d/%m/%Y")
        for name, word in (("Paid On", "Repaid"), ("Default Date", "Default"))
    },
)
SQL = {
    "status": """CASE WHEN "Default Date" IS NOT NULL THEN 'defaulted'
        WHEN paid_on > issued AND code = '01' THEN 'paid' ELSE 'open' END""",
    "closed": "COALESCE(default_date, paid_on)",
    "rate": "rate * 12",
}


def load(rows=RAW, settings=None, **sql):
    return backtest.load(rows, overrides=MAPPING | {"data.sql": SQL | sql} | (settings or {}))


def test_worked_out_columns_give_the_clean_files_tape():
    assert contents(load()) == contents(backtest.load(CLEAN, overrides=MAPPING))


@pytest.mark.parametrize(
    ("sql", "error", "message"),
    [
        ("AVG(amount)", LookAheadError, "other rows"),
        ("SUM(amount) OVER ()", LookAheadError, "other rows"),
        ("paid / 100", LookAheadError, "from 'paid'"),
        ("IF(default_date IS NULL, 12, 13)", LookAheadError, "from 'default_date'"),
        ("CURRENT_DATE - issued", ConfigError, "today's date"),
        ("rates * 12", DataError, "no column 'rates'.*Did you mean 'rate'"),
    ],
)
def test_a_listing_reads_only_its_own_listed_cells(sql, error, message):
    with pytest.raises(error, match=message):
        load(rate=sql)


def test_a_column_that_tells_the_status_cannot_be_a_feature():
    with pytest.raises(LookAheadError, match="'Code' is an outcome"):
        load(settings={"data.columns.categories": "Code"})


def test_an_odd_cell_among_numbers_is_refused_with_its_row():
    with pytest.raises(DataError, match="row 3: rate is 'l%'"):
        load(RAW.with_columns(rate=pl.Series(["1", "l%", "1"])))


def in_two_files(folder, sql):
    """Only the first file has `periods`."""
    rows = RAW.with_columns(periods=12)
    paths = [folder / "first.csv", folder / "second.csv"]
    rows.head(2).write_csv(paths[0])
    rows.tail(1).drop("periods").write_csv(paths[1])
    return paths, MAPPING | {"data.sql": SQL | sql, "data.date_order": "day-first"}


def test_a_file_is_not_left_unconverted_because_it_lacks_a_column(tmp_path):
    paths, settings = in_two_files(tmp_path, {"rate": "rate * periods"})
    with pytest.raises(DataError, match=r"second\.csv has no column 'periods'"):
        backtest.load(paths, overrides=settings)


def test_a_file_read_without_a_formula_is_not_cached_as_read_with_it(tmp_path):
    paths, settings = in_two_files(tmp_path, {"term": "periods"})
    assert len(backtest.load(paths, overrides=settings)) == 3
    with pytest.raises(DataError, match=r"second\.csv has no column 'periods'"):
        backtest.load(paths[1], overrides=settings)
