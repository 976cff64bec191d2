"""An expected return for a classifier, from its probability and when defaults tend to come."""

import numpy as np
import polars as pl

from backtest.models.protocol import Forecast
from backtest.money.expected import expect, yearly_return
from backtest.months import Array
from backtest.tape.core import Terms

STEPS = 64  # returns are worked out at multiples of 1/64 in probability, and interpolated
CELLS = 250_000
SEASONING_MONTHS = 120  # defaults on longer loans are spread over their first ten years


def share_defaulted(age: Array, term_months: Array) -> Array:
    """The share of a loan's defaults that come before an age: a hump, peaking a third through.

    It is the Beta(2, 3) distribution over the term, an assumption. Timing learned from resolved
    loans would be too early, since young loans can only have defaulted early.
    """
    x = np.minimum(age / np.minimum(term_months, SEASONING_MONTHS), 1)
    share: Array = x * x * (6 - 8 * x + 3 * x * x)
    return share


def forecast_from(p_default: Array, listings: pl.DataFrame, terms: Terms) -> Forecast:
    rates, rate_of = np.unique(listings["annual_rate"].to_numpy(), return_inverse=True)
    below = np.minimum(p_default * STEPS, STEPS - 1).astype(np.int64)
    key = (listings["term_months"].to_numpy() * np.int64(len(rates)) + rate_of) * (
        STEPS + 1
    ) + below
    lower, lower_of = np.unique(key, return_inverse=True)
    nodes = np.union1d(lower, lower + 1)
    loan, step = np.divmod(nodes, STEPS + 1)
    term, rate = loan // len(rates), rates[loan % len(rates)]
    returns, size = np.empty(len(nodes)), CELLS // int(term.max(initial=1))
    for start in range(0, len(nodes), size):
        own = slice(start, start + size)
        gone = (
            share_defaulted(np.arange(term[own].max() + 1)[:, None], term[own]) * step[own] / STEPS
        )
        stop = np.diff(gone, axis=0) / np.maximum(1 - gone[:-1], 1e-12)
        expected = expect(rate[own], term[own], stop, np.zeros_like(stop), terms)
        returns[own] = yearly_return(expected, rate[own], terms)
    at = np.searchsorted(nodes, lower)[lower_of]
    return Forecast(
        p_default, returns[at] + (p_default * STEPS - below) * (returns[at + 1] - returns[at])
    )
