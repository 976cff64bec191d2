from datetime import date

import polars as pl
import pytest

import backtest
from backtest import Config
from backtest.errors import DataError, LookAheadError
from tests import tapes

COLUMNS = {
    "id": "Ref",
    "issued": "Start Date",
    "amount": "Amount",
    "rate": "Rate",
    "rate_unit": "percent",
}
COLUMNS |= {"term": "Term", "status": "Status", "closed": "Closed On", "paid": "Total Paid"}
MAPPING = {
    "data.columns": COLUMNS,
    "data.statuses": {"paid": "Repaid", "defaulted": "Written off", "open": "Live"},
}
LOANS = """Ref,Start Date,Amount,Rate,Term,Status,Closed On,Total Paid
00123,2020-01-15,"$1,000",12%,2,Repaid,2020-03-15,1015.02
123,2020-01-20,1000,12,2,written off,2020-08-03,507.51
"""


@pytest.fixture(scope="module")
def prosper_rows():
    return tapes.as_prosper(tapes.synthetic(3000, daily=True))


def test_a_mapped_file_is_priced_as_worked_by_hand(tmp_path):
    (tmp_path / "loans.csv").write_text(LOANS)
    result = backtest.run("buy-all", tmp_path / "loans.csv", overrides=MAPPING)
    assert result.positions["loan_id"].to_list() == ["00123", "123"]
    assert result.cashflows["payments"].head(3).to_list() == pytest.approx(
        [0, 2 * 507.51 / 40, 507.51 / 40]
    )


def test_a_payments_table_replaces_the_rebuilt_flows(tmp_path):
    (tmp_path / "loans.csv").write_text(LOANS)
    (tmp_path / "paid.csv").write_text(
        "Ref,On,Sum\n00123,2020-03-15,1015.02\n123,2020-04-01,500\n123,2020-04-20,7.51\n"
    )
    table = {
        "data.payments": tmp_path / "paid.csv",
        "data.payment_columns": {"id": "Ref", "date": "On", "paid": "Sum"},
    }
    tape = backtest.load(tmp_path / "loans.csv", overrides=MAPPING | table)
    assert tape.before(date(2020, 4, 1)).payments.rows() == [("00123", date(2020, 4, 1), 101502)]
    assert tape.payments["principal"].to_list() == [
        100_000,
        50_751 - 3000,
    ]  # three months' interest


def test_inspect_prints_a_mapping_that_works(command, tmp_path):
    (tmp_path / "loans.csv").write_text(LOANS)
    status, mapping, _ = command("inspect", "loans.csv")
    (tmp_path / "mine.toml").write_text(mapping)
    summary = backtest.inspect(tmp_path / "loans.csv", tmp_path / "mine.toml").summary
    assert (status, summary["paid"], summary["defaulted"], summary["funded"]) == (0, 1, 1, 2000)


def test_an_unknown_status_or_column_is_refused(tmp_path):
    (tmp_path / "loans.csv").write_text(LOANS.replace("Repaid", "Sold"))
    with pytest.raises(DataError, match="row 2: Status is 'Sold'"):
        backtest.load(tmp_path / "loans.csv", overrides=MAPPING)
    with pytest.raises(DataError, match="Did you mean 'Amount'"):
        backtest.load(
            tmp_path / "loans.csv",
            overrides=MAPPING | {"data.columns": COLUMNS | {"amount": "Amout"}},
        )


@pytest.mark.parametrize(
    "leak",
    [
        pl.col("LP_GrossPrincipalLoss"),
        ((pl.col("LoanStatus") == "Chargedoff") ^ (pl.int_range(pl.len()) % 40 == 0)).cast(int)
        * (pl.int_range(pl.len()) % 3 > 0),
        pl.col("LP_CustomerPrincipalPayments"),
        pl.when(pl.col("LoanStatus") == "Chargedoff").then(pl.col("DebtToIncomeRatio")),
    ],
)
def test_a_feature_that_gives_the_outcome_away_needs_vouching_for(leak, prosper_rows):
    rows = prosper_rows.with_columns(TotalTrades=leak)
    with pytest.raises(LookAheadError, match="TotalTrades"):
        backtest.load(rows, "prosper")
    assert (
        len(backtest.load(rows, Config.load("prosper", {"data.columns.vouched": "TotalTrades"})))
        == 3000
    )


def test_recorded_fees_replace_assumed_ones(prosper_rows):
    result = backtest.run(
        "prosper", prosper_rows, overrides={"model.kind": "none", "selection": {"weight": "size"}}
    )
    assert result.cashflows["fees"].sum() == pytest.approx(
        -prosper_rows["LP_ServiceFees"].sum(), abs=0.005
    )


def test_sql_may_name_columns_as_the_file_does_whatever_the_case_of_values(prosper_rows):
    band = pl.col("ProsperRating (Alpha)")
    rows = prosper_rows.with_columns(
        pl.when(pl.int_range(pl.len()) % 9 == 0).then(band.str.to_lowercase()).otherwise(band)
    )
    rule = {"filter": """"ProsperRating (Alpha)" = 'B' AND DebtToIncomeRatio > 20"""}
    result = backtest.run("prosper", rows, overrides={"model.kind": "none", "selection": rule})
    assert len(result.positions) == len(
        prosper_rows.filter(band == "B", pl.col("DebtToIncomeRatio") > 20)
    )


def test_an_export_split_by_status_is_not_taken_for_one_without_open_loans(prosper_rows, tmp_path):
    for (status,), rows in prosper_rows.group_by("LoanStatus"):
        rows.write_csv(tmp_path / f"{status}.csv")
    assert not backtest.load(tmp_path, "prosper").outcomes["unfinished"].any()


def test_files_that_number_different_loans_alike_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text(LOANS)
    (tmp_path / "b.csv").write_text(LOANS.replace("2020", "2021"))
    with pytest.raises(
        DataError, match=r"id 00123 is on different loans.*a.csv, row 2.*b.csv, row 2"
    ):
        backtest.load(tmp_path, overrides=MAPPING)


@pytest.mark.parametrize(("factor", "cause"), [(0, "cash that does not fit"), (100, "cents")])
def test_cash_that_repaid_loans_could_not_have_paid_is_refused(factor, cause, prosper_rows):
    with pytest.raises(DataError, match=cause):
        backtest.load(prosper_rows.with_columns(pl.col("LP_CustomerPayments") * factor), "prosper")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOANS.replace("2020-03-15", "2061-03-15"), "row 2: Closed On is '2061-03-15'"),
        (
            LOANS.splitlines()[0].replace(",", ";") + "\n1;2020-01-15;12.000;9;2;Live;;0\n",
            "row 2.*thousands or decimals",
        ),
    ],
)
def test_a_value_that_would_mislead_is_refused(text, message, tmp_path):
    (tmp_path / "loans.csv").write_text(text)
    with pytest.raises(DataError, match=message):
        backtest.load(tmp_path / "loans.csv", overrides=MAPPING)
