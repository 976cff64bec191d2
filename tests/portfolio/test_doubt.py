"""The error in the projection, on synthetic tapes whose economy is known."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import backtest
from backtest.config.scenarios import Valuation
from backtest.money.returns import irr
from backtest.portfolio.book import Book
from backtest.portfolio.drift import drift_of
from backtest.portfolio.estimating import estimate
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.synthetic.lending_club import SNAPSHOT, STEADY, chunks
from tests.contracts import contract, instalment, owed_after
from tests.tapes import frame

DAY = date(2017, 1, 1)


def resolved_tape(economy):
    return backtest.load(pl.concat(chunks(20_000, 0, snapshot=SNAPSHOT + 72, economy=economy)))


@pytest.fixture(scope="module")
def steady():
    return resolved_tape(STEADY)


def notes_of(book, rows):
    return Pool.by_issue_month(book, Picks(rows, np.ones(len(rows))))


def test_the_doubt_is_what_projecting_again_at_a_higher_default_rate_would_cost(steady):
    book = Book.of(steady, DAY, Valuation())
    rows = np.arange(len(book.tape))
    before = estimate(notes_of(book, rows))
    worse = book.valued_by(Valuation())
    worse.projection = book.projection.scaled(1.5)
    after = irr(notes_of(worse, rows).net.sum(axis=0))
    assert 0.5 * before.doubt.overall == pytest.approx(after - before.value, rel=0.1)


def test_a_tape_whose_default_rate_has_swung_is_doubted_more_than_the_prior(steady):
    swinging = resolved_tape(np.exp(0.7 * np.sin(np.arange(len(STEADY)) / 8)))
    calm, wild = (drift_of(Book.of(t, DAY, Valuation()).projection) for t in (steady, swinging))
    assert calm.overall < 0.22
    assert wild.overall > 0.35


def test_loans_that_two_strategies_share_add_no_doubt_to_their_gap(steady):
    book = Book.of(steady, DAY, Valuation())
    every = np.arange(len(book.tape))
    half = estimate(notes_of(book, every[::2]))
    nearly_the_same = estimate(notes_of(book, every[::2][:-20]))
    other_half = estimate(notes_of(book, every[1::2]))
    assert (half - other_half).doubt.scatter > 5 * (half - nearly_the_same).doubt.scatter
    assert abs((half - other_half).doubt.overall) < 0.05 * abs(half.doubt.overall)


@pytest.mark.parametrize("method", ["projected", "par"])
def test_an_interval_holds_the_end_of_picks_that_are_worse_than_their_grades(method, steady):
    picks = {"selection.filter": "purpose = 'small_business' OR dti > 32"}
    seen = {"data.as_of": DAY, "valuation.method": method}
    then = backtest.run("buy-all", steady, overrides=picks | seen)
    final = backtest.run("buy-all", steady, overrides=picks | {"walk.end": "2016-12-31"})
    low, high = then.summary["uncertainty"]["final_irr"]
    assert low < final.irr < then.irr < high
    assert then.irr - low > 1.5 * (high - then.irr)
    assert "final_irr" not in final.summary["uncertainty"]


def test_a_current_loan_on_a_young_tape_loses_what_the_prior_says():
    rate = 0.14
    loans = frame(contract(1, 10, "Current", 3, 13, rate=rate))
    result = backtest.run("buy-all", loans, overrides={"selection.weight": "size"})

    stop = 1.15 * 0.6 * (rate - 0.04) / 12
    prepay = 1.15 * 0.15 / 12
    alive = 1
    lost = 0
    paid = 0
    for age in range(3, 12):
        lost += alive * stop * owed_after(age, rate)
        alive *= 1 - stop
        paid += alive * (instalment(rate) + prepay * owed_after(age + 1, rate))
        alive *= 1 - prepay
    ours = result.summary["portfolio"]
    assert ours["net_loss"] * 1200 == pytest.approx(0.92 * lost, rel=1e-3)
    assert ours["valued"] == pytest.approx(0.99 * paid + 0.08 * lost, rel=1e-3)
    assert "too young" in " ".join(result.summary["notes"])
    assert "Once the open loans end" in " ".join(repr(result).split())


def test_where_loans_will_end_does_not_depend_on_how_they_are_valued(tape):
    def final(method):
        settings = {"data.as_of": "2015-01-01", "valuation.method": method}
        return backtest.run("buy-all", tape, overrides=settings).summary["uncertainty"]["final_irr"]

    assert final("par") == pytest.approx(final("projected"))
