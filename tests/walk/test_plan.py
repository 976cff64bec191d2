"""When the walk fits, starts an epoch and tunes, on a tape whose counts are set by hand."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import backtest
from backtest import Config
from backtest.models.labels import Labels
from backtest.models.protocol import Forecast
from backtest.walk.loop import freeze
from backtest.walk.plan import Step, plan
from tests.contracts import contract, first_of
from tests.tapes import frame

# Two defaults are known by month 7. From then on this many repaid loans join in each month.
JOINING = {7: 8, 8: 2, 9: 0, 10: 2, 11: 1, 12: 1, 13: 1}


@pytest.fixture(scope="module")
def small_tape():
    ends = [month - 1 for month, loans in JOINING.items() for _ in range(loans)]
    loans = [contract(at, 0, "Fully Paid", end, 40) for at, end in enumerate(ends)]
    loans += [contract(50 + at, 0, "Charged Off", 1, 40) for at in range(2)]
    loans.append(contract(99, 13, "Fully Paid", 12, 40))
    return backtest.load(frame(*loans))


def planned(tape, settings, updates_cheaply=True, survival=False):
    warm_up = {"model.min_loans": 10, "model.min_defaults": 2}
    config = Config.load("safe-high-yield", warm_up | settings)
    learner = SimpleNamespace(survival=survival, updates_cheaply=updates_cheaply)
    steps = plan(Labels(tape, config.model, survival), learner, config)
    assert steps.drop_nulls("fitted")["as_of"][0] == first_of(7)
    return steps.filter(pl.col("as_of") >= first_of(7))


def months(*numbers):
    return list(map(first_of, numbers))


@pytest.mark.parametrize(
    ("settings", "updates_cheaply", "epochs"),
    [
        (
            {},
            True,
            [7, 7, 7, 10, 10, 10, 10],
        ),  # 14 loans are a quarter more than 10; 17 not than 14
        ({}, False, [7, 8, 8, 10, 11, 12, 13]),
        ({"walk.refit": "always"}, True, [7, 8, 8, 10, 11, 12, 13]),
        ({"model.window": "5y"}, True, [7, 8, 8, 10, 11, 12, 13]),
        ({"tuning.grid": {"num_leaves": [2, 3]}}, True, [7, 7, 7, 10, 10, 12, 12]),  # a new year
    ],
)
def test_a_new_base_is_fitted_when_due(settings, updates_cheaply, epochs, small_tape):
    steps = planned(small_tape, settings, updates_cheaply)
    assert steps["train_loans"].to_list() == [10, 12, 12, 14, 15, 16, 17]
    assert steps["fitted"].to_list() == months(7, 8, 8, 10, 11, 12, 13)
    assert steps["epoch"].to_list() == months(*epochs)
    retuned = 12 if "tuning.grid" in settings else 7
    assert steps["tuned"].to_list() == months(7, 7, 7, 7, 7, retuned, retuned)


def test_a_survival_model_learns_each_month_as_its_loans_age(small_tape):
    steps = planned(small_tape, {}, survival=True)
    assert steps["train_loans"].to_list() == [17] * 7
    assert steps["fitted"].to_list() == months(7, 8, 9, 10, 11, 12, 13)


def test_defaults_leave_a_rolling_window_with_their_loans(small_tape):
    steps = planned(small_tape, {"model.window": "3mo"})
    assert steps["train_loans"].to_list() == [10, 12, 12, 4, 3, 4, 3]
    assert steps["train_defaults"].to_list() == [2, 2, 2, 0, 0, 0, 0]


def test_a_loan_trains_only_once_it_has_been_observed_for_long_enough(small_tape):
    model = Config.load("safe-high-yield", {"model.min_performance_count": 10}).model
    labels = Labels(small_tape, model, survival=False)
    # A loan that ends at the age of 9 is observed in ten calendar months.
    assert [len(labels.at(day)) for day in months(9, 10, 11, 13)] == [0, 2, 3, 5]


@pytest.mark.parametrize(("survival", "expected"), [(False, [0, 1, 1, 1]), (True, [0, 0, 0, 1])])
def test_a_default_counts_from_the_next_day_or_for_survival_the_next_month(survival, expected):
    dates = {"issue_d": "2010-01-15", "last_pymnt_d": "2010-03-15"}  # charged off on 15 August
    tape = backtest.load(frame(contract(1, 0, "Charged Off", 2, 40, **dates)))
    days = np.array(["2010-08-15", "2010-08-16", "2010-08-31", "2010-09-01"], "datetime64[D]")
    assert Labels(tape, Config().model, survival).defaults(days).tolist() == expected


def test_a_seasoned_label_waits_for_the_term_and_then_the_publication_lag():
    config = Config.load("safe-high-yield", {"model.labels": "seasoned"})
    tape = backtest.load(frame(contract(1, 0, "Fully Paid", 2, 40))).assuming(config.costs, 3)
    labels = Labels(tape, config.model, survival=False)
    assert [len(labels.at(day)) for day in months(15, 16)] == [0, 1]


def test_only_the_loans_that_lack_a_prediction_are_frozen(small_tape):
    def predict(listings, economics):
        return Forecast(np.full(len(listings), 0.1), np.zeros(len(listings)))

    step = Step(first_of(0), first_of(0), "a model", rows=np.array([1, 4, 5]))
    frozen = freeze(SimpleNamespace(predict=predict), 0.5, [step], small_tape)
    assert frozen["loan_id"].equals(small_tape.listings["loan_id"][[1, 4, 5]])
