"""Loans that come into view some way through their term."""

import numpy as np
import polars as pl
import pytest

from backtest.models import curves
from backtest.tape.terms import AGE
from tests.models.test_learning import prepared
from tests.models.training_sets import watched


def test_a_loan_is_at_risk_only_from_the_age_at_which_it_came_into_view():
    # Bands of a 36-month loan are two months wide at first.
    exposure = np.array([2, 2, 4, 1])
    event = np.array([True, False, True, True])
    entry = np.array([0, 2, 0, 2])
    lives = curves.Lives(np.full(4, 36), exposure, event, np.full(4, 1e9), entry)
    curve = curves.baseline(lives, np.ones(4))
    assert curve[36, :2] == pytest.approx([1 / 4, 2 / 5])
    assert lives.hazard_within(curve, exposure) == pytest.approx([0.5, 0.8, 1.3, 0.4])


def test_a_seasoned_loan_is_forecast_over_the_months_that_it_has_left():
    training = watched(np.full(6000, 0.01), horizon=12)
    model = prepared("hazard", training).model
    offered = training.listings.head(2).with_columns(pl.Series(AGE, [0, 6], pl.Int16))
    p_default = model.predict(offered, training.economics).p_default
    assert p_default == pytest.approx([1 - 0.99**12, 1 - 0.99**6], rel=0.2)


def test_defaults_that_all_come_in_the_last_month_are_not_smoothed_away():
    ones = np.ones(1000)
    bullets = curves.Lives(np.full(1000, 12), np.full(1000, 12), np.arange(1000) < 100, ones)
    curve = curves.baseline(bullets, ones)
    assert curves.monthly(curve, 12, np.array([5, 11])) == pytest.approx([0, 0.1], abs=1e-3)
