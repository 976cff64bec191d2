"""The return on flows that change sign many times, as a borrower's equity does."""

from typing import Literal

import numpy as np

from backtest.money.returns import DUST, monthly_log_rates, wiped_out
from backtest.months import Array

Fit = Literal["one", "none", "several"]  # how many rates could be called the return
MOST_OVERDRAWN = 0.01  # of the money invested over time


def sure_irr(flows: Array) -> tuple[float | None, Fit]:
    """The yearly rate that an investment earned, unless no rate or more than one says that.

    A small outlay after the last receipt adds a second root near -100%. So one of several roots
    is kept if, at that rate, the investor's money stayed invested from first to last.
    """
    roots = monthly_log_rates(flows)
    if not roots:
        return (-1.0, "one") if wiped_out(flows) else (None, "none")
    months = np.flatnonzero(np.abs(flows) > DUST)
    flows = flows[months[0] : months[-1] + 1]
    if len(roots) == 1:
        sound = roots if flows[0] < 0 else []  # or else it is the cost of a loan
    else:
        sound = [rate for rate in roots if _stays_invested(flows, rate)]
    if len(sound) == 1:
        return float(np.expm1(12 * sound[0])), "one"
    return None, "several" if len(roots) > 1 else "none"


def _stays_invested(flows: Array, log_rate: float) -> bool:
    """The money invested is summed from the end at which errors shrink."""
    shrink = np.exp(-abs(log_rate))
    invested = np.zeros(len(flows))
    balance = 0.0
    for month, flow in enumerate(flows[::-1] if log_rate > 0 else -flows):
        balance = balance * shrink + flow
        invested[month] = balance
    return bool(np.maximum(-invested, 0).sum() <= MOST_OVERDRAWN * np.maximum(invested, 0).sum())
