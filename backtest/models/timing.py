"""An expected return for a classifier, from its probability and when loans tend to end."""

import numpy as np
import polars as pl

from backtest.models.prepayment import ASSUMED, Prepayment
from backtest.models.protocol import Forecast
from backtest.money.expected import expect
from backtest.money.terms import Repayment, Terms
from backtest.money.yields import Yields
from backtest.months import Array
from backtest.tape.contracts import Contracts
from backtest.tape.economics import FEE_CAP_MONTHS, Economics
from backtest.tape.terms import terms_of

STEPS = 64  # returns are worked out at multiples of 1/64 in probability, and interpolated
CELLS = 250_000  # loans times months at a time, so that the work stays in the processor's cache
SEASONING_MONTHS = 120  # defaults on longer loans are spread over their first ten years
LEAST_SURVIVING = 1e-12


def share_defaulted(age: Array, term_months: Array) -> Array:
    """The share of a loan's defaults that come before an age in months.

    Defaults come in a hump that peaks a third of the way through: the Beta(2, 3) distribution
    over the term. That is an assumption. Timing learned from resolved loans would be too early,
    since young loans can only have defaulted early.
    """
    return _hump(np.minimum(age / np.minimum(term_months, SEASONING_MONTHS), 1))


def _hump(x: Array) -> Array:
    return x * x * (6 - 8 * x + 3 * x * x)


def forecast_from(
    p_default: Array, listings: pl.DataFrame, economics: Economics, prepayment: Prepayment = ASSUMED
) -> Forecast:
    """Add each listing's expected yearly return and duration to its lifetime chance of default.

    They are worked out only at the nodes (a contract, and a step of probability) that lie on
    either side of some loan.
    """
    terms = terms_of(listings)
    capped = np.zeros(len(listings), np.int64)
    if economics.fee_cap_from:
        capped = economics.capped_months(listings["issued"].to_numpy())
    example, contract_of_loan = _contracts(terms, capped)
    steps = np.minimum(p_default * Contracts(listings).risk_scale, 1) * STEPS
    step_below = np.minimum(steps, STEPS - 1).astype(np.int64)
    node_below = contract_of_loan * (STEPS + 1) + step_below
    lower_nodes, lower_of_loan = np.unique(node_below, return_inverse=True)
    nodes = np.union1d(lower_nodes, lower_nodes + 1)

    contract, step = np.divmod(nodes, STEPS + 1)
    loan = example[contract]
    at_nodes = _yields(step / STEPS, terms.take(loan), capped[loan], economics, prepayment)

    below = np.searchsorted(nodes, lower_nodes)[lower_of_loan]
    part_of_step = steps - step_below
    log_growth, *timing = (each[below] + part_of_step * np.diff(each)[below] for each in at_nodes)
    return Forecast(p_default, np.expm1(log_growth), *timing)


def assumed_durations(terms: Terms) -> Array:
    """Two rows, duration and convexity, from each loan's contract and the ASSUMED prepayment.

    Defaults are left out. They bring the cash forward, but they also lower the rate at which it
    is discounted, and the two nearly cancel.
    """
    never_capped = np.zeros(len(terms), np.int64)
    example, contract_of_loan = _contracts(terms, never_capped)
    none = np.zeros(len(example))
    _, *timing = _yields(none, terms.take(example), never_capped[example], Economics(), ASSUMED)
    return np.take(timing, contract_of_loan, axis=1)


def _contracts(terms: Terms, capped_months: Array) -> tuple[Array, Array]:
    """A loan that stands for each distinct contract, the shortest first, and each loan's."""
    key = np.zeros(len(terms), np.int64)
    for trait in (terms.months_left, terms.term_months, terms.age_months, terms.repayment):
        key = key * (int(trait.max(initial=0)) + 1) + trait
    key = key * (FEE_CAP_MONTHS + 1) + capped_months
    rates, rate_of_loan = np.unique(terms.annual_rate, return_inverse=True)
    distinct, contract_of_loan = np.unique(key * len(rates) + rate_of_loan, return_inverse=True)
    example = np.empty(len(distinct), np.int64)
    example[contract_of_loan] = np.arange(len(terms))
    return example, contract_of_loan


def _yields(
    p_default: Array,
    terms: Terms,
    capped_months: Array,
    economics: Economics,
    prepayment: Prepayment,
) -> Array:
    """Three rows: log(1 + return), which is nearly straight in `p_default`, duration, convexity."""
    found = np.empty((3, len(terms)))
    size = CELLS // int(terms.months_left.max(initial=1))
    for start in range(0, len(terms), size):
        own = slice(start, start + size)
        some = terms.take(own)
        stop, prepay = _hazards(p_default[own], some, prepayment)
        expected = expect(some, stop, prepay, economics, capped_months[own])
        yields = Yields.of(expected, some.annual_rate, economics)
        found[:, own] = np.log1p(yields.yearly_return), yields.duration_years, yields.convexity
    return found


def _hazards(p_default: Array, terms: Terms, prepayment: Prepayment) -> tuple[Array, Array]:
    """Each month's chances of stopping and of prepaying, such that `p_default` stop in all.

    Loans prepay at the speed given for as long as any are left that will not default.
    """
    months = np.arange(terms.months_left.max() + 1)[:, None]
    to_default = p_default * _share_still_to_default(terms, months)
    speed = prepayment.monthly(terms.term_months, terms.age_months + months[:-1])
    stop = np.empty(speed.shape)
    prepay = np.empty(speed.shape)
    alive = np.ones(len(terms))
    for month in range(len(speed)):
        stopping = to_default[month] - to_default[month + 1]
        paying = alive - stopping
        prepaying = np.minimum(paying * speed[month], paying - to_default[month + 1])
        stop[month] = stopping / np.maximum(alive, LEAST_SURVIVING)
        prepay[month] = prepaying / np.maximum(paying, LEAST_SURVIVING)
        alive = paying - prepaying
    return stop, prepay


def _share_still_to_default(terms: Terms, months: Array) -> Array:
    """Of each loan's defaults, after so many more months.

    A seasoned loan's come in what is left of the hump. A bullet can miss only its one payment.
    """
    age = terms.age_months
    last_age = age + np.minimum(terms.months_left, SEASONING_MONTHS)
    left = 1 - _hump(np.minimum((age + months) / last_age, 1))
    is_bullet = terms.repayment == Repayment.BULLET
    return np.where(is_bullet, months < terms.months_left, left / left[0])
