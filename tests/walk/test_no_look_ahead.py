"""Rule 7: nothing after a date, and no accident of order or threads, changes what came before."""

from datetime import date

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import backtest
from backtest.models import classifiers, hazard, tree_columns
from backtest.publishers.fannie_mae import layout
from backtest.tape import rebuilding
from backtest.walk import plan
from tests import tapes
from tests.tapes import decided_by

pytestmark = pytest.mark.usefixtures("bare_runs")

EVERYTHING = {
    "features": {
        "text": True,
        "issue_date": True,
        "sql": {"burden": "dti * loan_amnt", "half": "LEFT(purpose, 2)"},
    },
    "tuning": {
        "grid": {"num_leaves": [2, 4]},
        "every": "2y",
        "cutoff_dollars": 300_000,
        "folds": 2,
    },
    "model.balanced": True,
}
STRATEGIES = {
    "top-ups": {"walk.step": "3mo"},
    "always, seasoned, capped": {
        "walk.refit": "always",
        "model.labels": "seasoned",
        "selection.caps": {"grade": 0.5},
        "model.min_loans": 40,
        "model.min_defaults": 5,
    },
    "every feature, tuned": EVERYTHING,
    "logistic, time folds": {
        "model.kind": "logistic",
        "tuning": {"grid": {"C": [0.01, 1.0]}, "split": "time", "cutoff_sensitivity": 0.6},
    },
    "scikit-learn, rolling": {
        "model.kind": "sklearn.linear_model.LogisticRegression",
        "model.window": "2y",
        "selection.budget": 200,
    },
    "hazard, lagged": {
        "model.kind": "hazard",
        "data.publication_lag": 1,
        "selection": {"rank": "expected_return", "count": 5, "min_expected_return": 0.03},
    },
}
MOMENTS = st.builds(date, st.integers(2016, 2018), st.sampled_from([1, 7]), st.just(1))


@pytest.fixture(autouse=True)
def top_up_small_tapes(monkeypatch):
    monkeypatch.setattr(plan, "GROWTH_BY_DEFAULTS", {1: 0.5})
    monkeypatch.setattr(plan, "SURVIVAL_GROWTH_BY_DEFAULTS", {1: 0.5})
    monkeypatch.setattr(tree_columns, "MOST_COLUMNS", 10)
    monkeypatch.setattr(classifiers, "LEAST_REPAID", 300)
    monkeypatch.setattr(hazard, "LEAST_OTHERS", 1000)


def check_rule_seven(run, whole, rows, moment, seed):
    expected = decided_by(whole, moment)
    assert expected[0] and expected[1]
    shuffled = rows.sample(fraction=1, shuffle=True, seed=seed)
    assert decided_by(run(tapes.downloaded_on(shuffled, moment), jobs=1)) == expected, "cut"
    other = tapes.with_other_future(rows, moment, seed)
    assert decided_by(run(other, {"walk.end": moment}, jobs=3)) == expected, "rewritten"


def runner(overrides, config="safe-high-yield"):
    def run(data, more=(), **options):
        return backtest.run(config, data, overrides=tapes.QUICK | overrides | dict(more), **options)

    return run


@pytest.mark.parametrize("name", STRATEGIES)
def test_the_future_changes_no_prediction_or_pick(name, rows, tmp_path):
    run = runner(STRATEGIES[name] | {"features.unemployment": tapes.unemployment_file(tmp_path)})
    whole = run(rows)
    place = list(STRATEGIES).index(name)  # each strategy is cut at another date
    check_rule_seven(run, whole, rows, date(2016 + place // 2, 1 + place % 2 * 6, 1), seed=place)
    later = run(rows, {"walk.start": "2017-08-01"}).predictions
    assert later.equals(whole.predictions.filter(pl.col("issued") >= date(2017, 8, 1)))


@pytest.mark.parametrize("kind", ["lightgbm", "hazard"])
def test_the_check_fails_when_outcomes_are_known_a_month_early(kind, rows, monkeypatch):
    honest = rebuilding.usable_from
    monkeypatch.setattr(
        rebuilding, "usable_from", lambda *given: honest(*given).dt.offset_by("-1mo")
    )
    run = runner({"walk.refit": "always", "model.kind": kind, "walk.start": "2017-01-01"})
    with pytest.raises(AssertionError, match="cut"):
        check_rule_seven(run, run(rows), rows, date(2017, 7, 1), seed=0)


@settings(max_examples=2)
@given(moment=st.dates(date(2016, 1, 1), date(2018, 1, 1)))
def test_rule_seven_on_a_mapped_tape_dated_to_the_day(moment):
    rows, run = (
        tapes.as_prosper(tapes.synthetic(2500, daily=True)),
        runner({"walk.step": "9d"}, "prosper"),
    )
    unknown = (pl.col("ClosedDate") >= moment).fill_null(True)
    age = tapes.months_between(pl.col("LoanOriginationDate"), pl.lit(moment))
    so_far = pl.col("MonthlyLoanPayment") * age.clip(0, pl.col("Term").cast(int))
    cut = rows.filter(pl.col("LoanOriginationDate") <= moment).with_columns(
        LoanStatus=pl.when(unknown).then(pl.lit("Current")).otherwise("LoanStatus"),
        ClosedDate=pl.when(~unknown).then("ClosedDate"),
        LP_CustomerPayments=pl.when(unknown).then(so_far).otherwise("LP_CustomerPayments"),
        LP_CustomerPrincipalPayments=pl.when(~unknown).then("LP_CustomerPrincipalPayments"),
    )
    expected = decided_by(run(rows), moment)
    assert expected[1] and decided_by(run(cut.reverse(), jobs=1)) == expected


@pytest.mark.parametrize("kind", ["logistic", "lightgbm", "hazard"])
def test_rule_seven_on_mortgages_with_losses_written_back(kind, mortgages, tmp_path):
    """The account spends real cash, so a loss seen too soon would change its picks."""
    moment = date(2011, 7, 1)
    run = runner(
        {"model.kind": kind, "account": {"starting_cash": 500, "note_size": 5}}, "fannie-mae"
    )

    def field(name):
        return pl.nth(layout.PERFORMANCE[name] - 1)

    def read(pattern):
        return pl.read_csv(mortgages / pattern, separator="|", has_header=False, infer_schema=False)

    rows = read("*Performance*").filter(field("period").str.to_date("%m/%d/%Y") <= moment)
    published = field("disposition").str.to_date("%m/%d/%Y").dt.offset_by("3mo") < moment
    hidden = rows.with_columns(
        pl.when(published).then(field(name)) for name in ("disposition", *layout.LOSS_AMOUNTS)
    )
    assert not hidden.equals(rows)
    for name, table in (("Performance", hidden.reverse()), ("Acquisition", read("*Acquisition*"))):
        table.write_csv(tmp_path / f"{name}.txt", separator="|", include_header=False)
    expected = decided_by(run(mortgages), moment)
    assert expected[1] and decided_by(run(tmp_path)) == expected


@settings(max_examples=4)
@example(moment=date(2014, 3, 1))
@given(moment=MOMENTS)
def test_cutting_dated_flows_leaves_an_accounts_picks(moment, tape):
    run = runner({"account": {"starting_cash": 400, "monthly_deposit": 10}}, "highest-rate")
    assert decided_by(run(tape.cut(moment, offered=True))) == decided_by(run(tape), moment)


def test_a_python_rule_sees_only_the_past(rows):
    def best_grade_so_far(batch, past):
        loans = past.listings.join(past.outcomes, "loan_id").filter(pl.col("status") != "open")
        grades = (
            loans.group_by("grade")
            .agg(paid=(pl.col("status") == "paid").mean())
            .sort("paid", "grade")
        )
        return batch.filter(pl.col("grade").is_in(grades["grade"].tail(2).to_list()))

    def run(data, more=(), **options):
        return runner({"walk.start": "2016-07-01"})(data, more, rule=best_grade_so_far, **options)

    check_rule_seven(run, run(rows), rows, date(2017, 7, 1), seed=0)
