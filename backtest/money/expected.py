"""The cash to expect from level-payment loans that may stop paying or repay early.

Matrices have a row for each month to come and a column for each loan. A loan's figures never
depend on the other columns, to the last bit.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from backtest.money.amortisation import instalment
from backtest.months import Array

NEWTON_STEPS = 3
LEAST_VALUE = 1e-12  # a loan that is sure to pay nothing still needs a logarithm
WIDEST_MONTHLY_LOG_RATE = 0.5


class Assumptions(Protocol):
    """The fees that a loan bears, and what follows a default."""

    @property
    def service_fee(self) -> float:
        """The share of each payment that is taken."""

    @property
    def annual_fee(self) -> float:
        """The share of the principal owed that is taken in a year."""

    @property
    def recovery_rate(self) -> float:
        """The share of defaulted principal that comes back, net of fees."""

    @property
    def default_delay_months(self) -> int:
        """From the last payment to the charge-off."""

    @property
    def recovery_delay_months(self) -> int:
        """From the charge-off to the recovery."""


@dataclass(frozen=True)
class Expected:
    """Cash in each month to come, per dollar owed today, and each loan's chance of default."""

    payments: Array
    fees: Array
    abandoned: Array  # principal that the borrower stops paying on, in the first month missed
    p_default: Array


def expect(
    annual_rate: Array,
    months_left: Array,
    stop: Array,
    prepay: Array,
    costs: Assumptions,
    capped_months: Array | int = 0,
) -> Expected:
    """Each month a loan that is still paying may stop; if it pays, it may also repay the rest.

    `stop` and `prepay` are the chances of those two things in each month. For a loan's next
    `capped_months`, what it repays early bears no service fee.
    """
    payments = np.empty_like(stop)
    fees = np.empty_like(stop)
    abandoned = np.empty_like(stop)
    level = instalment(1.0, annual_rate, months_left)
    growth = 1 + annual_rate / 12
    monthly_fee = costs.annual_fee / 12
    longest_cap = np.max(capped_months)

    owed = np.ones(len(level))  # by a loan that has kept to its schedule
    alive = np.ones(len(level))  # the chance that it has
    p_default = np.zeros(len(level))
    for month in range(len(stop)):
        alive[months_left <= month] = 0
        stopping = alive * stop[month]
        paying = alive - stopping
        owed_after = owed * growth - level
        payments[month] = paying * (level + prepay[month] * owed_after)
        charged = payments[month]
        if month < longest_cap:
            charged = np.where(month < capped_months, paying * level, charged)
        fees[month] = charged * costs.service_fee + paying * owed * monthly_fee
        abandoned[month] = stopping * owed
        p_default += stopping
        owed = owed_after
        alive = paying * (1 - prepay[month])
    return Expected(payments, fees, abandoned, p_default)


def yearly_return(expected: Expected, annual_rate: Array, costs: Assumptions) -> Array:
    """The effective yearly rate at which each loan's expected net cash is worth its price."""
    cash = net_cash(expected, costs)
    # The log of the value is convex and nearly straight in the log of the discount factor, so
    # Newton's method is safe here, and a fixed number of steps keeps loans independent.
    first_guess = annual_rate / 2
    log_discount = -np.log1p(first_guess / 12)
    for _ in range(NEWTON_STEPS):
        value, slope = _value_at_first_payment(cash, np.exp(log_discount))
        value = np.maximum(value, LEAST_VALUE)
        log_value_today = np.log(value) + log_discount
        log_discount = log_discount - log_value_today / (1 + slope / value)
        log_discount = np.clip(log_discount, -WIDEST_MONTHLY_LOG_RATE, WIDEST_MONTHLY_LOG_RATE)
    return np.expm1(-12 * log_discount)


def net_cash(expected: Expected, costs: Assumptions) -> Array:
    """Payments less fees, plus recoveries, which run on past the last payment."""
    # The delays count from the last payment made, a month before the first one missed.
    wait = max(costs.default_delay_months + costs.recovery_delay_months - 1, 0)
    months, loans = expected.payments.shape
    cash = np.zeros((months + wait, loans))
    cash[:months] = expected.payments - expected.fees
    cash[wait:] += costs.recovery_rate * expected.abandoned
    return cash


def _value_at_first_payment(cash: Array, discount: Array) -> tuple[Array, Array]:
    """The discounted cash by Horner's rule, and its slope in the log of the monthly discount."""
    value = np.zeros_like(discount)
    slope = np.zeros_like(discount)
    for row in cash[::-1]:
        slope = (slope + value) * discount
        value = value * discount + row
    return value, slope
