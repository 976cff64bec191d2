"""The internal rate of return of each row of a table of monthly flows, all at once."""

from functools import lru_cache

import numpy as np

from backtest.money.returns import DUST, USUAL_RATES, bracket, monthly_log_rate
from backtest.months import Array

NEWTON_STEPS = 5
LAST_STEP = 1e-13


def elapsed(width: int) -> Array:
    """Each month's distance from the middle one."""
    return np.arange(width) - width // 2


def discounts(log_rates: Array, width: int) -> Array:
    """A row of factors for each monthly log rate. They value flows in the middle month."""
    return np.exp(-np.outer(log_rates, elapsed(width)))


@lru_cache(maxsize=1)
def _usual_discounts(width: int) -> Array:
    return discounts(USUAL_RATES, width).T


def monthly_log_rates(flows: Array) -> Array:
    """`monthly_log_rate` of each row, with NaN for None.

    Newton's method finishes from the same bracket. A row that it does not settle is bisected.
    """
    flows = np.where(np.abs(flows) > DUST, flows, 0)
    width = flows.shape[1]
    at, found = bracket(flows @ _usual_discounts(width), USUAL_RATES)
    low, high = USUAL_RATES[at], USUAL_RATES[at + 1]
    log_rates: Array = (low + high) / 2
    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS):
            worth = flows * discounts(log_rates, width)
            step = worth.sum(axis=1) / (worth @ elapsed(width))
            log_rates = np.clip(log_rates + step, low, high)
    unsettled = ~(found & (np.abs(step) < LAST_STEP))
    log_rates[unsettled] = np.array([monthly_log_rate(row) for row in flows[unsettled]], float)
    return log_rates
