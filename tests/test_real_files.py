"""Checks against the real files' independently calculated answers. Skipped without the files."""

import json
from datetime import date
from zipfile import ZipFile

import polars as pl
import pytest

import backtest
from backtest.errors import LookAheadError
from backtest.study.screening import leaks
from backtest.tape.core import DEFAULTED

FROM_2010 = {"walk.start": "2010-01-01"}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (
            "lending-club/LoanStats3a.csv.zip",
            {"loans": 30042, "paid": 25560, "defaulted": 4482, "funded": 304945100},
        ),
        (
            "lending-club/accepted_2007_to_2018Q4.sample.csv",
            {"loans": 2000, "paid": 980, "defaulted": 243, "funded": 29741750},
        ),
        (
            "lending-club/loan_2016.sample.csv",
            {"loans": 1000, "paid": 212, "defaulted": 64, "funded": 15188100},
        ),
        (
            "lending-club/loan_2019.excel.csv",
            {"loans": 99, "paid": 0, "defaulted": 0, "funded": 1430025},
        ),
        (
            "lending-club/LoanStats_2014.sample.csv",
            {"loans": 6, "paid": 1, "defaulted": 1, "funded": 27900},
        ),
        (
            "lending-club/LoanStats_2013.day-level.csv",
            {"loans": 275, "paid": 7, "defaulted": 0, "funded": 5540500},
        ),
        ("lending-club/InFunding_2013.listings.csv", {"loans": 789}),
        (
            "fannie-mae/legacy",
            {"paid": 138, "defaulted": 12, "removed": 3, "open": 24, "set_aside": 9823},
        ),
        ("fannie-mae/current", {"paid": 282, "defaulted": 0, "removed": 1, "open": 155}),
        (
            "prosper/prosperLoanData.csv",
            {"paid": 893, "defaulted": 388, "open": 1480, "set_aside": 1},
        ),
    ],
)
def test_inspect_gives_the_known_counts(path, expected, real, command):
    status, printed, _ = command(
        "inspect", real / path, "--json", "--config", "prosper" if "prosper" in path else "buy-all"
    )
    summary = json.loads(printed)
    assert status == 0 and {key: summary[key] for key in expected} == expected
    assert not any("open loans were removed" in note for note in summary["notes"])


def test_a_net_loss_matches_to_the_cent(real):
    loans = backtest.inspect(real / "fannie-mae/legacy").loans
    assert loans.filter(loan_id="100142994700")["net_loss"].item() == 408.48


def test_the_cut_short_prosper_file_is_refused(real, command):
    status, _, error = command(
        "run", "prosper", "--data", real / "prosper/prosperLoanData.cut-short.csv"
    )
    assert status == 2 and "cut short" in error


def test_prosper_runs_to_a_report(real, tmp_path):
    result = backtest.run(
        "prosper", real / "prosper/prosperLoanData.csv", tmp_path, overrides={"walk.step": "3mo"}
    )
    assert result.summary["portfolio"]["loans"] and (tmp_path / "report.html").exists()


def test_buy_all_earns_the_known_return(real_tape):
    result = backtest.run("buy-all", real_tape)
    assert (round(result.roi, 5), result.irr) == (0.08273, pytest.approx(0.0552, abs=0.001))


def test_the_default_strategy_learns_from_the_known_counts(real_tape, real, tmp_path):
    result = backtest.run("safe-high-yield", real_tape, tmp_path)
    januaries = result.steps.filter(
        pl.col("as_of").is_in([date(year, 1, 1) for year in (2009, 2010, 2011)])
    )
    assert januaries.select("train_loans", "train_defaults").rows() == [
        (226, 75),
        (1008, 408),
        (3296, 956),
    ]
    later = backtest.run("safe-high-yield", real_tape, tmp_path, overrides=FROM_2010)
    assert 0.645 <= later.summary["model"]["auc"] < 0.75
    assert (
        len(backtest.score(tmp_path, real / "lending-club/InFunding_2013.listings.csv").table)
        == 789
    )


def test_the_hazard_model_ranks_risk_but_not_as_well_as_a_leak_would(real_tape):
    # The model was chosen on this file, so how well it does here is no test of it.
    summary = backtest.run("expected-return", real_tape, overrides=FROM_2010).summary
    assert 0.6 < summary["model"]["auc"] < 0.75


@pytest.mark.parametrize("as_of", ["2011-07-01", "2012-01-01", "2012-07-01"])
def test_projected_returns_come_close_to_the_final_ones(as_of, real_tape):
    projected = backtest.run("buy-all", real_tape, overrides={"data.as_of": as_of})
    assert projected.irr == pytest.approx(backtest.run("buy-all", real_tape).irr, abs=0.0025)


def test_rebuilt_flows_are_close_to_real_payments(real, real_tape):
    history = {"data.payments": real / "lending-club/payment_history.excerpt.csv"}
    paid = backtest.load(real / "lending-club/LoanStats3a.csv.zip", overrides=history)
    only = {"selection.filter": "loan_id = '54734'", "selection.weight": "size"}
    rebuilt, actual = (backtest.run("buy-all", tape, overrides=only) for tape in (real_tape, paid))
    assert paid.outcomes["rebuilt"].sum() == 30041
    assert rebuilt.irr == pytest.approx(actual.irr, abs=0.003)


def test_the_bls_workbook_and_the_plain_table_agree(real):
    from backtest.tables.series import read_series

    book, plain = (
        read_series(real / "economy" / name, keyed=True).filter(key="NV", month=40 * 12)
        for name in ("ststdsadata.xlsx", "state_unemployment.csv")
    )
    assert (
        book["value"].item() == pytest.approx(plain["value"].item(), abs=0.3)
        and book["value"].item() > 12
    )


@pytest.fixture(scope="module")
def real_rows(real):
    with ZipFile(real / "lending-club/LoanStats3a.csv.zip") as archive:
        content = archive.read(archive.namelist()[0])
    rows = pl.read_csv(content, skip_rows=1, infer_schema=False, truncate_ragged_lines=True)
    return rows.drop_nulls("loan_status")


def test_a_refreshed_credit_score_stops_the_run(real_rows):
    renamed = real_rows.rename({"last_fico_range_high": "bureau_score"})
    with pytest.raises(LookAheadError, match="bureau_score"):
        backtest.run(
            "safe-high-yield", renamed, overrides={"data.columns.features": ["bureau_score"]}
        )


def test_scores_fitted_to_the_loans_that_they_score_stop_the_run(real_tape):
    from lightgbm import LGBMClassifier

    columns = real_tape.listings.select("int_rate", "dti", "annual_inc", "revol_bal").to_numpy()
    model = LGBMClassifier(verbose=-1, n_jobs=1).fit(columns, real_tape.status == DEFAULTED)
    risk = model.predict_proba(columns)[:, 1]
    scores = real_tape.listings.select("loan_id", score=risk, as_of="issued")
    with pytest.raises(LookAheadError, match="outside score"):
        backtest.run("safe-high-yield", real_tape, overrides={"model.scores": scores})


@pytest.mark.parametrize(
    ("path", "config"),
    [
        ("lending-club/accepted_2007_to_2018Q4.sample.csv", "daily-walk"),
        ("lending-club/loan_2016.sample.csv", "daily-walk"),
        ("fannie-mae/legacy", "fannie-mae"),
    ],
)
def test_no_honest_column_is_taken_for_a_leak(path, config, real):
    assert not leaks(backtest.load(real / path), [backtest.Config.load(config)], every_feature=True)
