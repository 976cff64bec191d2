"""A regressor on loans' yearly returns: its target, and what the target may not know."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import backtest
from backtest.config.learning import Costs, ModelSettings
from backtest.errors import ConfigError
from backtest.models.labels import Labels
from backtest.publishers.lending_club.columns import KNOWN_LATER
from backtest.tape.rewriting import with_another_future, without_future
from tests import tapes

pytestmark = pytest.mark.usefixtures("bare_runs")

RETURNS = tapes.QUICK | {
    "model.kind": "lightgbm",
    "model.target": "return",
    "walk.start": "2018-07-01",
}
RESOLVED = ModelSettings(target="return", labels="resolved")
AT_LAST = date(2030, 1, 1)


def run(data, more=(), out=None, **options):
    return backtest.run("expected-return", data, out, overrides=RETURNS | dict(more), **options)


def targets(tape, day=AT_LAST):
    training = Labels(tape, RESOLVED, survival=False).at(day)
    ids = tape.listings["loan_id"].gather(training.rows)
    return dict(zip(ids, training.returns, strict=True))


@pytest.fixture(scope="module")
def finished(tape, tmp_path_factory):
    return run(tape, out=tmp_path_factory.mktemp("returns"))


def test_a_loan_repaid_free_of_fees_returns_its_rate_however_soon():
    loans = tapes.frame(
        tapes.loan(1, "Jan-2015", last="Jan-2016", total=12 * 106.62),
        tapes.loan(2, "Jan-2015", last="Feb-2015", total=1212),
    )
    tape = backtest.load(loans).assuming(Costs(service_fee=0), lag_months=0)
    assert list(targets(tape).values()) == pytest.approx([1.01**12 - 1] * 2, abs=1e-4)


@pytest.mark.parametrize(
    "group", ["term_months = 36", "term_months = 60", "term_months = 36 AND grade <= 'B'"]
)
def test_the_mean_target_is_the_irr_of_the_pooled_loans(group, rows):
    """With equal stakes, and with no recovery, either real or assumed."""
    ended = rows.filter(tapes.day("issue_d") < date(2014, 1, 1)).with_columns(
        total_pymnt=pl.col("total_pymnt") - pl.col("recoveries"),
        recoveries=0,
        collection_recovery_fee=0,
    )
    tape = backtest.load(ended).assuming(Costs(recovery_rate=0), lag_months=0)
    pool = backtest.run(
        "buy-all", tape, overrides={"selection": {"filter": group, "weight": "equal"}}
    )
    target = targets(tape)
    mean = np.mean([target[id] for id in pool.positions["loan_id"] if id in target])
    assert mean == pytest.approx(pool.irr, abs=0.004)


def test_real_recoveries_move_no_prediction(rows, tape, finished):
    @settings(max_examples=3)
    @given(seed=st.integers(0, 99), most=st.sampled_from([0.0, 0.3, 0.6]))
    def holds(seed, most):
        other = backtest.load(with_other_recoveries(rows, seed, most))
        assert other.recoveries["cents"].sum() != tape.recoveries["cents"].sum()
        assert run(other).predictions.equals(finished.predictions)

    holds()


def with_other_recoveries(rows, seed, most):
    lost = (pl.col("loan_amnt") - pl.col("total_rec_prncp")) * pl.col("loan_status").eq(
        "Charged Off"
    )
    recovered = (lost * np.random.default_rng(seed).uniform(0, most, len(rows))).round(2)
    return rows.with_columns(
        total_pymnt=(pl.col("total_pymnt") - pl.col("recoveries") + recovered).round(2),
        recoveries=recovered,
        collection_recovery_fee=(recovered * 0.1).round(2),
    )


def test_the_assumed_recovery_raises_the_forecasts(tape, finished):
    hopeful = run(tape, {"costs.recovery_rate": 0.5}).predictions
    assert hopeful["expected_return"].mean() > finished.predictions["expected_return"].mean() + 0.01
    assert hopeful["p_default"].equals(finished.predictions["p_default"])


@pytest.fixture(scope="module")
def other_tapes(mortgages):
    daily = backtest.load(tapes.as_prosper(tapes.synthetic(1500, daily=True)), "prosper")
    return daily, daily.assuming(Costs(), lag_months=2), backtest.load(mortgages)


@given(day=st.dates(date(2014, 1, 1), date(2018, 6, 1)))
@settings(max_examples=5)
def test_the_future_changes_no_target(day, tape, other_tapes):
    for each in (tape, *other_tapes):
        expected = targets(each, day)
        assert expected
        assert targets(without_future(each, day), day) == expected
        assert targets(with_another_future(each, day), day) == expected


def test_a_regressors_forecast_is_frozen_beside_the_logistic_models_risk(tape, finished):
    constant = run(
        tape, {"model.kind": "hazard"}, model=DummyRegressor(strategy="constant", constant=0.07)
    )
    assert set(constant.predictions["expected_return"]) == {0.07}
    classifier = {"model.kind": "logistic", "model.target": "default", "model.labels": "seasoned"}
    risk = run(tape, classifier | {"walk.refit": "always"}).predictions["p_default"]
    assert constant.predictions["p_default"].equals(risk)
    assert finished.config.model.labels == "seasoned"
    assert "logistic for p_default" in finished.summary["model"]["kind"]


def test_a_named_regressor_is_tuned_by_its_error(tape):
    tuned = {
        "model.kind": "sklearn.dummy.DummyRegressor",
        "model.params.strategy": "constant",
        "tuning": {"grid": {"constant": [0.5, 0.05, -0.5]}, "folds": 2},
    }
    assert set(run(tape, tuned).predictions["expected_return"]) == {0.05}


def test_the_stored_trees_score_as_the_walk_did(rows, finished):
    listings = rows.tail(20).drop(*KNOWN_LATER, strict=False)
    scored = backtest.score(finished.folder, listings).table
    both = scored.join(finished.predictions, "loan_id")
    assert both["expected_return"].to_list() == both["expected_return_right"].to_list()
    assert len(both) == 20


@pytest.mark.parametrize(
    ("more", "model", "message"),
    [
        ({"model.kind": "hazard"}, None, "--set model.kind=lightgbm"),
        ({}, GaussianNB(), 'is a classifier.*model.target = "default"'),
        ({"model.target": "default"}, Ridge(), 'is a regressor.*model.target = "return"'),
    ],
)
def test_a_model_of_the_wrong_sort_is_told_what_to_set(more, model, message, tape):
    with pytest.raises(ConfigError, match=message):
        run(tape, more, model=model)
