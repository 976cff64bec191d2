"""What classifiers learn of prepayment, and the returns and durations that follow."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import stats

import backtest
from backtest.models.prepayment import ASSUMED, Payoffs, Prepayment
from backtest.models.timing import forecast_from
from backtest.money.yields import Yields
from backtest.tape.economics import Economics
from tests import lenders, oracle, tapes

ECONOMICS = Economics(service_fee=0.01, annual_fee=0.006)
MONTHLY_PREPAYMENT = 0.01


def expected_cash(p_default, rate, term, age, kind):
    """For a dollar owed, by month. Defaults follow a Beta(2, 3) over what is left of the term."""
    left = term - age
    timing = stats.beta(2, 3).sf(np.arange(age, term + 1) / min(term, age + 120))
    if kind == "bullet":
        timing = np.arange(left + 1) < left
    stopping = -p_default * np.diff(timing / timing[0])
    level = rate / 12 / (1 - (1 + rate / 12) ** -left)
    due = {"level": level, "interest-only": rate / 12, "bullet": 0}[kind]
    flows = np.zeros(left + 11)
    owed = 1
    alive = 1
    for month in range(1, left + 1):
        alive -= stopping[month - 1]
        in_full = owed * (1 + rate / 12 * (age + month if kind == "bullet" else 1))
        prepaying = MONTHLY_PREPAYMENT if month < left else 1
        paid = prepaying * in_full + (1 - prepaying) * due
        flows[month] += alive * (0.99 * paid - 0.006 / 12 * owed)
        flows[month + 10] += 0.08 * stopping[month - 1] * owed
        alive *= 1 - prepaying
        owed = in_full - due if kind == "level" else 1
    return flows[1:]


@pytest.mark.parametrize(
    ("term", "age", "kind"),
    [
        (3, 0, "level"),
        (12, 0, "level"),
        (60, 0, "level"),
        (60, 40, "level"),
        (360, 0, "level"),
        (360, 150, "level"),
        (24, 6, "interest-only"),
        (24, 6, "bullet"),
    ],
)
def test_a_classifiers_return_at_each_price_is_that_of_its_expected_cash(term, age, kind):
    p_default = np.array([0, 0.013, 0.2, 0.37])
    rates = [0.05, 0.12, 0.2, 0.12]
    listings = pl.DataFrame({"annual_rate": rates}).with_columns(
        term_months=term, age_at_purchase=age, repayment_kind=pl.lit(kind)
    )
    speed = Prepayment.steady(1 - (1 - MONTHLY_PREPAYMENT) ** 12)
    found = forecast_from(p_default, listings, ECONOMICS, speed)
    yields = Yields(found.expected_return, found.duration_years, found.convexity)

    for at, (p, rate) in enumerate(zip(p_default, rates, strict=True)):
        cash = expected_cash(p, rate, term, age, kind)
        for price, within in ((1, 1e-4), (0.95, 5e-4), (1.05, 5e-4)):
            exact = oracle.irr([-price, *cash.tolist()])
            assert yields.return_at(np.array(price))[at] == pytest.approx(exact, abs=within)
            assert yields.price_for(exact)[at] == pytest.approx(price, abs=5e-4)


def test_a_loan_that_is_sure_to_default_never_prepays():
    listings = pl.DataFrame({"annual_rate": [0.1], "term_months": [36]})
    fast, never = (
        forecast_from(np.ones(1), listings, ECONOMICS, Prepayment.steady(cpr)) for cpr in (0.6, 0)
    )
    assert fast.expected_return == pytest.approx(never.expected_return)


def test_speeds_count_open_loans_and_not_only_those_that_ended_early():
    """Each month 5% of loans end, 3 in 5 of them by repaying. Most are still open."""
    loans = lenders.book(10, date(2021, 1, 20), each_month=150, term=36, speed=0.05)
    tape = backtest.load(loans, overrides=lenders.MAPPING)
    learned = Payoffs(tape).speeds_on(date(2021, 1, 1))
    assert learned.by_term[36][0] == pytest.approx(0.03, abs=0.005)
    assert Payoffs(tape).speeds_on(date(2020, 6, 1)) == ASSUMED


@pytest.mark.parametrize("day", [date(2016, 3, 1)])
def test_speeds_are_the_same_whatever_happens_later(rows, tape, day):
    known = Payoffs(tape).speeds_on(day)
    assert known != ASSUMED
    assert Payoffs(tape.cut(day)).speeds_on(day) == known
    assert Payoffs(backtest.load(tapes.with_other_future(rows, day))).speeds_on(day) == known
