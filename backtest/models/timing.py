"""An expected return for a classifier, from its probability and when defaults tend to come."""

import numpy as np
import polars as pl

from backtest.models.protocol import Forecast
from backtest.money.expected import expect
from backtest.money.terms import Terms
from backtest.money.yields import yearly_return
from backtest.months import Array
from backtest.tape.economics import Economics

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
    x = np.minimum(age / np.minimum(term_months, SEASONING_MONTHS), 1)
    return x * x * (6 - 8 * x + 3 * x * x)


def forecast_from(p_default: Array, listings: pl.DataFrame, economics: Economics) -> Forecast:
    """Add each listing's expected yearly return to its lifetime chance of default.

    Loans with one term and rate share a contract. Returns are worked out only at the nodes (a
    contract, and a step of probability) that lie on either side of some loan.
    """
    rates, rate_of_loan = np.unique(listings["annual_rate"].to_numpy(), return_inverse=True)
    contract_of_loan = listings["term_months"].to_numpy() * np.int64(len(rates)) + rate_of_loan
    step_below = np.minimum(p_default * STEPS, STEPS - 1).astype(np.int64)
    node_below = contract_of_loan * (STEPS + 1) + step_below
    lower_nodes, lower_of_loan = np.unique(node_below, return_inverse=True)
    nodes = np.union1d(lower_nodes, lower_nodes + 1)

    contract, step = np.divmod(nodes, STEPS + 1)
    term_months, rate_number = np.divmod(contract, len(rates))
    returns = _returns(step / STEPS, rates[rate_number], term_months, economics)

    below = np.searchsorted(nodes, lower_nodes)[lower_of_loan]
    part_of_step = p_default * STEPS - step_below
    expected_return = returns[below] + part_of_step * (returns[below + 1] - returns[below])
    return Forecast(p_default, expected_return)


def _returns(
    p_default: Array, annual_rate: Array, term_months: Array, economics: Economics
) -> Array:
    """The yearly return of loans that never prepay, and default as `share_defaulted` says."""
    returns = np.empty(len(p_default))
    size = CELLS // int(term_months.max(initial=1))
    for start in range(0, len(p_default), size):
        own = slice(start, start + size)
        ages = np.arange(term_months[own].max() + 1)[:, None]
        defaulted = share_defaulted(ages, term_months[own]) * p_default[own]
        stop = np.diff(defaulted, axis=0) / np.maximum(1 - defaulted[:-1], LEAST_SURVIVING)
        terms = Terms.new(annual_rate[own], term_months[own])
        expected = expect(terms, stop, np.zeros_like(stop), economics)
        returns[own] = yearly_return(expected, annual_rate[own], economics)
    return returns
