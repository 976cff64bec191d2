"""An IRR, and how far a small change in any of its flows would move it."""

from dataclasses import dataclass

import numpy as np

from backtest.money.returns import monthly_log_rate
from backtest.months import Array

LARGEST_EXPONENT = 150  # a float ends near e to the 709th, and errors are squared


@dataclass(frozen=True)
class Linearised:
    """A yearly rate, with its derivatives."""

    rate: float
    per_dollar: Array  # what a dollar in each calendar month adds to the rate
    shares: Array  # each issue month's pull on it


def linearised(flows: Array) -> Linearised | None:
    """For net flows with a row for each issue month. None if no rate fits them."""
    total = flows.sum(axis=0)
    log_rate = monthly_log_rate(total)
    if log_rate is None:
        return None
    rate = float(np.expm1(12 * log_rate))
    calendar = np.arange(len(total))
    elapsed = calendar - np.average(calendar, weights=np.abs(total))
    discounts = np.exp(np.clip(-log_rate * elapsed, -LARGEST_EXPONENT, LARGEST_EXPONENT))
    slope = (total * discounts) @ elapsed
    per_dollar = np.zeros(len(total))
    if slope and rate > -1:
        per_dollar = discounts * 12 * (1 + rate) / slope
    return Linearised(rate, per_dollar, flows @ per_dollar)
