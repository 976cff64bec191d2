"""Tuning around a learner whose scores are columns of the listings, so that all is countable."""

from datetime import date
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from backtest import Config
from backtest.models import tuning
from backtest.models.protocol import Base, Forecast
from backtest.models.training import TrainingSet
from backtest.tape.economics import Economics
from backtest.tape.layout import Layout

LOANS = 1000
PLACE = np.arange(LOANS)
BAD = PLACE % 10 == 0
LISTINGS = pl.DataFrame(
    {
        "rising": PLACE / LOANS,
        "wary": np.where(BAD | (PLACE % 10 < 7), 0.9, 0.1),  # sensitivity 1, specificity 1/3
        "bold": np.where(PLACE % 20 == 0, 0.9, 0.1),  # sensitivity 1/2, specificity 1
        "issued": [date(2012, 1, 1)] * 400 + [date(2014, 6, 1)] * 600,
        "amount": np.where(PLACE < 400, 500.0, 1000.0),
    }
).with_columns(annual_rate=0.1, term_months=36)
TRAINING = TrainingSet(
    date(2015, 1, 1),
    LISTINGS,
    Layout(source="made up", features=()),
    Economics(),
    PLACE,
    BAD,
    PLACE,
    PLACE,
)


class Copying:
    def __init__(self):
        self.fitted_on = []

    def prepare(self, training, params):
        self.fitted_on.append(training.rows)
        name = params["column"]

        def predict(listings, economics):
            return Forecast(listings[name].to_numpy(), None)

        return Base(SimpleNamespace(columns=[name], mean_p_default=0.5, predict=predict), None)


def config(**settings):
    return Config.load("safe-high-yield", {"tuning": settings})


@pytest.mark.parametrize(("weight", "best"), [(0.5, "bold"), (0.55, "bold"), (0.6, "wary")])
def test_the_trade_off_weighs_sensitivity_against_specificity(weight, best):
    grid = {"column": ["wary", "bold"]}
    settings = config(grid=grid, objective="trade-off", sensitivity_weight=weight)
    assert tuning.best_params(Copying(), TRAINING, settings) == {"column": best}


def test_the_auc_objective_takes_no_notice_of_the_weight_on_sensitivity():
    settings = config(grid={"column": ["rising", "wary", "bold"]}, sensitivity_weight=1.0)
    assert tuning.best_params(Copying(), TRAINING, settings) == {"column": "bold"}


@pytest.mark.parametrize(
    ("target", "cutoff"),
    [
        ({"cutoff_share": 0.25}, 0.249),
        ({"cutoff_sensitivity": 0.75}, np.nextafter(0.25, 0)),
        # Last year saw $50,000 a month. Half of all the money is in the 600 safest loans.
        ({"cutoff_dollars": 25_000}, 0.599),
        ({"cutoff_dollars": 90_000}, 0.999),
    ],
)
def test_a_cut_off_is_the_strictest_that_meets_its_target(target, cutoff):
    assert tuning.cutoff(Copying(), TRAINING, {"column": "rising"}, config(**target)) == cutoff


def test_folds_by_time_are_fitted_on_earlier_loans_only():
    learner = Copying()
    tuning.best_params(learner, TRAINING, config(grid={"column": ["rising"]}, split="time"))
    assert [rows.tolist() for rows in learner.fitted_on] == [
        list(range(stop)) for stop in (250, 500, 750)
    ]


def test_shuffled_folds_share_out_the_defaults_and_hold_each_loan_out_once():
    learner = Copying()
    tuning.best_params(learner, TRAINING, config(grid={"column": ["rising"]}, folds=4))
    held_out = [np.setdiff1d(PLACE, rows) for rows in learner.fitted_on]
    assert np.sort(np.concatenate(held_out)).tolist() == PLACE.tolist()
    assert [BAD[rows].sum() for rows in held_out] == [25] * 4
