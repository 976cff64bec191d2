"""The parts that models are made of, against arithmetic done by hand or by a library."""

import numpy as np
import pytest
from sklearn import metrics as sklearn_metrics
from sklearn.linear_model import PoissonRegressor

from backtest.metrics import Ranking, confusion
from backtest.models import boosting, curves, linear
from backtest.models.trees import Forest


def test_our_poisson_regression_is_scikit_learns():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(3, 5000)).astype(np.float32)
    exposure = rng.uniform(0.5, 2, 5000)
    counts = rng.poisson(exposure * np.exp(0.5 * design[0] - 2))
    prior = linear.ridge(np.full(3, 100))
    ours = linear.fit(design, counts, np.log(exposure), np.ones(5000), linear.poisson, prior).mean
    theirs = PoissonRegressor(alpha=100 / exposure.sum(), tol=1e-8)
    theirs.fit(design.T, counts / exposure, exposure)
    assert ours == pytest.approx([*theirs.coef_, theirs.intercept_], abs=1e-3)


def test_a_curve_gives_each_terms_events_over_its_months_at_risk():
    # So many loans that the priors count for nothing. The first band is a three-year loan's first
    # two months and a six-year loan's first four, and the second band is as long again.
    term = np.array([36, 36, 36, 72, 72, 72])
    exposure = np.array([1, 3, 4, 4, 5, 8])
    event = np.array([True, True, False, True, True, False])
    lives = curves.Lives(term, exposure, event, weight=np.full(6, 1e9))
    risk = np.array([1, 1, 2, 1, 1, 1])

    assert curves.baseline(lives, risk)[36, :3] == pytest.approx([2 / 19, 2 / 10, 2 / 10])
    curve = curves.calibrated(lives, risk, horizon=exposure)
    assert curves.monthly(curve, 36, np.arange(4)) == pytest.approx([1 / 7] * 2 + [1 / 5] * 2)
    assert curves.monthly(curve, 72, np.arange(8)) == pytest.approx([1 / 12] * 4 + [1 / 5] * 4)
    assert curves.cumulative(curve, term[2:4], np.array([3, 0])) == pytest.approx([2 / 7 + 0.2, 0])


def test_the_roc_curve_and_the_confusion_rates_are_scikit_learns():
    rng = np.random.default_rng(0)
    bad = rng.random(200) < 0.3
    scores = rng.normal(size=200) + bad
    false, true, _ = sklearn_metrics.roc_curve(bad, scores, drop_intermediate=False)
    points = Ranking.of(scores, bad).roc()
    assert set(points) <= set(zip(false.round(4), true.round(4), strict=True))
    assert len(points) == 52 and points == sorted(points)

    rates = confusion(scores > 0.5, bad)
    names = ("specificity", "false_positive_rate", "false_negative_rate", "sensitivity")
    theirs = sklearn_metrics.confusion_matrix(bad, scores > 0.5, normalize="true")
    assert [getattr(rates, name) for name in names] == pytest.approx(theirs.ravel())


def test_a_gap_in_a_column_that_had_none_in_training_reads_as_zero():
    values = np.linspace(-1, 1, 400, dtype=np.float32)[None, :]
    label = (np.abs(values[0]) < 0.5).astype(np.float32)
    params = {"objective": "binary", "num_leaves": 3, "n_estimators": 1}
    forest = Forest(boosting.Problem(values, label, np.zeros(400)).boost(params).trees)
    gap, zero, low, high = forest.score(np.array([[np.nan, 0, -1, 1]], np.float32))
    assert gap == zero > max(low, high)


def test_a_curve_from_few_loans_stays_at_their_mean_hazard():
    # One default in 20 months at risk, all of them in the first band.
    lives = curves.Lives(np.full(10, 36), np.full(10, 2), np.arange(10) == 0, np.ones(10))
    assert curves.baseline(lives, risk=np.ones(10)) == pytest.approx(1 / 20)
