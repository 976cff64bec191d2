"""The cash to expect from loans that may stop paying or repay early.

Matrices have a row for each month to come and a column for each loan. A loan's figures never
depend on the other columns, to the last bit.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from backtest.money.terms import Terms
from backtest.months import Array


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
    terms: Terms,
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
    months_left = terms.months_left
    monthly_fee = costs.annual_fee / 12
    longest_cap = np.max(capped_months)

    alive = np.ones(len(terms))  # the chance that a loan has kept to its schedule
    p_default = np.zeros(len(terms))
    for month, due in enumerate(terms.schedule(len(stop))):
        alive[months_left <= month] = 0
        stopping = alive * stop[month]
        paying = alive - stopping
        payments[month] = paying * (due.payment + prepay[month] * due.payoff)
        charged = payments[month]
        if month < longest_cap:
            charged = np.where(month < capped_months, paying * due.payment, charged)
        fees[month] = charged * costs.service_fee + paying * due.owed * monthly_fee
        abandoned[month] = stopping * due.owed
        p_default += stopping
        alive = paying * (1 - prepay[month])
    return Expected(payments, fees, abandoned, p_default)


def net_cash(expected: Expected, costs: Assumptions) -> Array:
    """Payments less fees, plus recoveries, which run on past the last payment."""
    # The delays count from the last payment made, a month before the first one missed.
    wait = max(costs.default_delay_months + costs.recovery_delay_months - 1, 0)
    months, loans = expected.payments.shape
    cash = np.zeros((months + wait, loans))
    cash[:months] = expected.payments - expected.fees
    cash[wait:] += costs.recovery_rate * expected.abandoned
    return cash
