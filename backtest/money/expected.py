"""The cash to expect from level-payment loans that may stop paying or repay early.

Matrices have a row for each month to come and a column for each loan. A loan's figures never
depend on the other columns, to the last bit.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from backtest.money.amortisation import instalment
from backtest.months import Array


class Assumptions(Protocol):
    @property
    def service_fee(self) -> float: ...
    @property
    def annual_fee(self) -> float: ...
    @property
    def recovery_rate(self) -> float: ...
    @property
    def default_delay_months(self) -> int: ...
    @property
    def recovery_delay_months(self) -> int: ...


@dataclass(frozen=True)
class Expected:
    """Per dollar owed today."""

    payments: Array
    fees: Array
    abandoned: Array  # principal that the borrower stops paying on, in the first month missed
    p_default: Array


def expect(
    annual_rate: Array, months_left: Array, stop: Array, prepay: Array, costs: Assumptions
) -> Expected:
    """Each month a loan that is still paying may stop; if it pays, it may also repay the rest."""
    payments, fees, abandoned = (np.empty_like(stop) for _ in range(3))
    level, growth = instalment(1.0, annual_rate, months_left), 1 + annual_rate / 12
    owed, alive, p_default = np.ones(len(level)), np.ones(len(level)), np.zeros(len(level))
    for month in range(len(stop)):
        alive = alive * (month < months_left)
        stopping = alive * stop[month]
        paying, left = alive - stopping, owed * growth - level
        payments[month] = paying * (level + prepay[month] * left)
        fees[month] = payments[month] * costs.service_fee + paying * owed * (costs.annual_fee / 12)
        abandoned[month] = stopping * owed
        p_default += stopping
        owed, alive = left, paying * (1 - prepay[month])
    return Expected(payments, fees, abandoned, p_default)


def yearly_return(expected: Expected, annual_rate: Array, costs: Assumptions) -> Array:
    """The effective yearly rate at which each loan's expected net cash is worth its price."""
    wait = max(costs.default_delay_months + costs.recovery_delay_months - 1, 0)
    months = len(expected.payments)
    cash = np.zeros((months + wait, len(annual_rate)))
    cash[:months] = expected.payments - expected.fees
    cash[wait:] += costs.recovery_rate * expected.abandoned
    # The log of the value is convex and nearly straight in the log of the discount factor, so
    # Newton's method is safe here, and a fixed number of steps keeps loans independent.
    log_discount = -np.log1p(annual_rate / 24)
    for _ in range(3):
        discount, value, slope = np.exp(log_discount), 0 * log_discount, 0 * log_discount
        for row in cash[::-1]:
            slope = (slope + value) * discount
            value = value * discount + row
        value = np.maximum(value, 1e-12)
        step = (np.log(value) + log_discount) / (1 + slope / value)
        log_discount = np.clip(log_discount - step, -0.5, 0.5)
    rates: Array = np.expm1(-12 * log_discount)
    return rates
