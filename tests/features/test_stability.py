"""PSI, by hand, and the windows that a run and an inspection measure it from."""

import math
from datetime import date

import numpy as np
import polars as pl
import pytest

import backtest
from backtest.features.stability import Sampled
from tests import tapes


def psi(before, after):
    column = Sampled.of(pl.Series([*before, *after]))
    places = np.arange(len(before) + len(after))
    shift = column.shift(places[: len(before)], places[len(before) :], max_missing=0.5)
    return shift and shift.psi


def by_hand(before, after):
    return sum((b - a) * math.log(b / a) for a, b in zip(before, after, strict=True))


@pytest.mark.parametrize(("usual", "other"), [("rent", "own"), (36, 60), (60, 36), (1.0, None)])
def test_psi_of_two_values_is_that_of_their_shares(usual, other):
    found = psi([usual] * 9500 + [other] * 500, [usual] * 6000 + [other] * 4000)
    assert found == pytest.approx(by_hand([0.95, 0.05], [0.6, 0.4]), rel=2e-3)


def test_bins_are_the_deciles_of_the_reference():
    before = list(range(10_000))
    found = psi(before, before + list(range(9000, 19_000)))
    assert found == pytest.approx(by_hand([0.1] * 10, [0.05] * 9 + [0.55]), rel=2e-3)
    assert psi(before, before) == 0


def test_a_new_level_counts_and_a_column_that_was_empty_does_not():
    assert psi(["car"] * 100, ["car"] * 50 + ["boat"] * 50) > 1
    assert psi([None] * 90 + [1] * 10, [1] * 100) is None


def test_a_run_measures_from_its_training_set_and_an_inspection_from_earlier_loans(rows):
    year = tapes.day("issue_d").dt.year()
    marked = rows.with_columns(inq_last_6mths=(year >= 2017).cast(int))
    tape = backtest.load(marked)
    settings = tapes.QUICK | {"model.kind": "logistic", "model.labels": "resolved"}
    run = backtest.run("buy-all", tape, overrides=settings, keep_loans=False).performance.drift
    inspected = backtest.inspect(tape).performance.drift

    start = date(2018, 1, 1)
    for drift, window in ((run, tapes.known_by(start)), (inspected, year < 2018)):
        share = marked.filter(window)["inq_last_6mths"].mean()
        found = drift.filter(column="inq_last_6mths", period=start).row(0, named=True)
        empty = 0.5 / (found["loans"] + 1)  # a bin without loans counts as half of one
        expected = by_hand([share, 1 - share], [1 - empty, empty])
        assert found["psi"] == pytest.approx(expected, rel=0.01)
    assert {"p_default", "loan_to_income"} <= set(run["column"])
