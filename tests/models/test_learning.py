"""Learners on made-up training sets, whose default rates are known by counting."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import backtest
from backtest import Config
from backtest.models import classifiers, hazard, learner_for
from tests import tapes
from tests.models.training_sets import LAYOUT, TERM_MONTHS, p_default, resolved, watched


def prepared(kind, training, **settings):
    config = Config.load("safe-high-yield", {"model": {"kind": kind, **settings}})
    return learner_for(config).prepare(training, config.model.params)


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize("kind", ["lightgbm", "logistic"])
def test_a_top_up_moves_forecasts_to_the_rates_of_old_and_new_loans_together(kind, balanced):
    base = prepared(kind, resolved((6000, 10, 20)), balanced=balanced)
    assert p_default(base.model) == pytest.approx([0.10, 0.20], abs=0.005)

    later = base.update(resolved((6000, 10, 20), (3000, 10, 35)))
    assert p_default(later) == pytest.approx([0.10, (2 * 0.20 + 0.35) / 3], abs=0.02)
    assert later.mean_p_default == pytest.approx(0.175)


@pytest.mark.parametrize("kind", ["lightgbm", "logistic"])
def test_new_loans_join_a_top_up_in_blocks_of_a_twelfth(kind):
    base = prepared(kind, resolved((4800, 10, 20)))

    def mean_after(defaults):
        return base.update(resolved((4800, 10, 20), (defaults, 100, 100))).mean_p_default

    assert mean_after(399) == 0.15
    assert mean_after(400) == mean_after(799) == pytest.approx((720 + 400) / 5200)


def test_a_top_up_is_the_same_whichever_came_before_it():
    cohorts = [(6000, 10, 20), (900, 10, 35), (900, 30, 15)]
    stepwise = prepared("lightgbm", resolved(*cohorts[:1]))
    stepwise.update(resolved(*cohorts[:2]))
    at_once = prepared("lightgbm", resolved(*cohorts[:1]))
    assert stepwise.update(resolved(*cohorts)) == at_once.update(resolved(*cohorts))


def test_trees_start_from_half_of_the_lenders_slope():
    loans = replace(resolved((20_000, 10, 30)), layout=replace(LAYOUT, risk_rank="risky"))
    treeless = prepared("lightgbm", loans, params={"min_child_samples": 10**6}).model
    safe, risky = (chance / (1 - chance) for chance in p_default(treeless))
    assert risky / safe == pytest.approx(np.sqrt((30 / 70) / (10 / 90)), rel=0.01)
    assert p_default(prepared("lightgbm", loans).model) == pytest.approx([0.1, 0.3], abs=0.005)


@pytest.mark.parametrize("kind", ["lightgbm", "logistic"])
def test_sampling_down_the_repaid_loans_leaves_forecasts_at_the_real_rates(kind):
    # Of 47,000 repaid loans 10,000 are kept, so the sample defaults four times as often.
    base = prepared(kind, resolved((50_000, 4, 8)))
    later = base.update(resolved((50_000, 4, 8), (20_000, 4, 8)))
    assert p_default(base.model) == pytest.approx([0.04, 0.08], rel=0.06)
    assert p_default(later) == pytest.approx([0.04, 0.08], rel=0.06)


@pytest.mark.parametrize("kind", ["lightgbm", "logistic"])
def test_sampling_down_the_defaults_too_leaves_forecasts_at_the_real_rates(kind, monkeypatch):
    monkeypatch.setattr(classifiers, "MOST_DEFAULTS", 4000)
    model = prepared(kind, resolved((40_000, 20, 40))).model
    assert p_default(model) == pytest.approx([0.20, 0.40], rel=0.05)


@pytest.mark.parametrize(
    ("most_defaults", "least_others", "kept"),
    [(9000, 9000, [8000, 2000]), (9000, 4000, [4000, 2000]), (1000, 10, [1000, 1000])],
)
def test_a_sample_has_about_as_many_loans_as_were_asked_for(most_defaults, least_others, kept):
    loans = resolved((10_000, 20, 20))
    sample = loans.sample(loans.shares_to_keep(most_defaults, least_others), seed=0)
    assert np.bincount(sample.defaulted) == pytest.approx(kept, rel=0.08)


def test_the_hazard_model_finds_competing_risks_in_a_sample(monkeypatch):
    monkeypatch.setattr(hazard, "LEAST_OTHERS", 5000)
    monthly = np.array([0.005, 0.015])
    loans = watched(np.repeat(monthly, 15_000), horizon=12, monthly_prepayment=0.05)
    model = prepared("hazard", loans).model

    goes_on = (1 - monthly) * (1 - 0.05)
    lifetime = monthly * (1 - goes_on**TERM_MONTHS) / (1 - goes_on)
    assert p_default(model) == pytest.approx(lifetime, rel=0.1)
    assert model.mean_p_default == pytest.approx(lifetime.mean(), rel=0.06)
    assert model.importance == {"risky": 1.0}


def test_a_hazard_update_follows_the_last_years_defaults():
    base = prepared("hazard", watched(np.full(6000, 0.01), horizon=12))
    assert p_default(base.model) == pytest.approx([1 - 0.99**12] * 2, rel=0.1)

    # Years on, as many young loans default three times as often.
    later = base.update(watched(np.repeat([0.01, 0.03], 6000), horizon=np.repeat([60, 12], 6000)))
    assert p_default(later) == pytest.approx([1 - 0.97**12] * 2, rel=0.1)


def test_an_excluded_column_has_no_say_in_the_forecasts(rows):
    settings = tapes.QUICK | {"model.kind": "logistic", "walk.start": "2018-07-01"}
    reversed_dti = rows.with_columns(pl.col("dti").reverse())

    def forecasts(loans, exclude):
        overrides = settings | {"features.exclude": exclude}
        return backtest.run("safe-high-yield", loans, overrides=overrides).predictions["p_default"]

    without = forecasts(rows, ["dti"])
    assert without.equals(forecasts(reversed_dti, ["dti"]))
    assert not without.equals(forecasts(rows, []))


def with_columns(training, layout, **columns):
    layout = replace(LAYOUT, features=("risky", *columns), **layout)
    return replace(training, listings=training.listings.with_columns(**columns), layout=layout)


@pytest.mark.parametrize(
    "kind",
    [
        "lightgbm",
        "logistic",
        "sklearn.linear_model.LogisticRegression",
        "sklearn.ensemble.GradientBoostingClassifier",
    ],
)
def test_importance_goes_to_the_column_that_tells(kind):
    noise = pl.Series(np.random.default_rng(1).choice(["a", "b", "c"], 4000))
    importance = prepared(
        kind, with_columns(resolved((4000, 5, 30)), {}, noise=noise)
    ).model.importance
    assert next(iter(importance)) == "risky" and importance["risky"] > 0.95
    assert sum(importance.values()) == pytest.approx(1, abs=1e-4)


def test_the_hazard_model_trusts_the_lenders_ranking_and_doubts_other_columns():
    # About 100 defaults, three times as common among the risky loans.
    loans = watched(np.repeat([0.004, 0.012], 550), horizon=12)

    def relative_risk(**layout):
        safe, risky = p_default(prepared("hazard", with_columns(loans, layout)).model)
        return risky / safe

    counted = loans.defaulted[550:].sum() / loans.defaulted[:550].sum()
    assert relative_risk(risk_rank="risky") == pytest.approx(counted, rel=0.1)
    assert relative_risk(directions={"risky": -1}) < relative_risk() < 0.9 * counted


@pytest.mark.parametrize(
    "kind", ["sklearn.linear_model.LogisticRegression", "sklearn.tree.DecisionTreeClassifier"]
)
def test_balancing_a_scikit_learn_model_leaves_its_forecasts_at_the_real_rates(kind):
    model = prepared(kind, resolved((9000, 5, 20)), balanced=True).model
    assert p_default(model) == pytest.approx([0.05, 0.20], rel=0.05)


def test_a_column_of_no_known_direction_may_lower_the_hazard():
    safe, risky = p_default(prepared("hazard", watched(np.repeat([0.02, 0.01], 6000), 12)).model)
    assert risky / safe == pytest.approx((1 - 0.99**12) / (1 - 0.98**12), rel=0.1)
