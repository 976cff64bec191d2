"""The tables of pool performance, as a run and an inspection store them."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import backtest
from backtest.study.result import rewrite_report
from tests import tapes
from tests.tape.test_fannie_mae_money import row


@pytest.fixture
def mortgage(tmp_path):
    (tmp_path / "mortgage.csv").write_text(row(1, 120000) + row(2, 120000, 1))
    return tmp_path / "mortgage.csv"


def test_a_stored_run_gives_the_same_tables_and_page_even_if_a_csv_was_edited(tmp_path):
    loans = tapes.synthetic(800)
    result = backtest.run("buy-all", loans, tmp_path, keep_loans=False)
    page = (tmp_path / "report.html").read_bytes()
    for name in ("speeds", "vintage_losses", "drift"):
        table = getattr(result.performance, name)
        assert_frame_equal(pl.read_csv(tmp_path / f"picks_{name}.csv", schema=table.schema), table)
    (tmp_path / "picks_speeds.csv").write_text("saved;by;a;spreadsheet")

    kept_loans = backtest.run("buy-all", loans).performance
    for name, table in vars(backtest.Result.open(tmp_path).performance).items():
        assert_frame_equal(table, getattr(kept_loans, name), check_exact=True)
    assert b"Pool performance" in page and rewrite_report(tmp_path).read_bytes() == page


def test_an_inspection_leaves_no_table_of_an_earlier_tape_and_none_is_read_as_loans(mortgage):
    folder = mortgage.parent
    backtest.inspect(mortgage, out=folder)
    assert (folder / "tape_roll_rates.csv").exists() and len(backtest.load(folder)) == 1
    backtest.inspect(tapes.frame(tapes.loan(1, "Dec-2019", "Current")), out=folder)
    assert not (folder / "tape_roll_rates.csv").exists()


def test_a_users_file_of_the_same_name_is_not_replaced(mortgage, tmp_path):
    out = tmp_path / "out"
    backtest.run("buy-all", mortgage, out)
    for name in ("picks_drift.csv", "tape_drift.csv"):  # one loan has no drift
        (out / name).write_text("my own notes")
    with pytest.raises(backtest.BacktestError, match=r"picks_drift\.csv is not part of a run"):
        backtest.run("buy-all", mortgage, out)
    with pytest.raises(backtest.BacktestError, match=r"tape_drift\.csv is not an inspection"):
        backtest.inspect(mortgage, out=out)
