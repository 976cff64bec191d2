"""What an account did, what it is worth on the valuation day, and its rate of return."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from backtest.money.returns import irr, monthly_log_rate
from backtest.months import Array
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool

FASTEST_DISCOUNT = 0.5  # as a monthly log rate; a faster one could overflow


@dataclass(frozen=True, kw_only=True)
class Statement:
    """What was bought, and cents for each of the book's months. Figures are in dollars."""

    pool: Pool  # with a row for each issue month
    deposited: Array
    bought: Array
    received: Array
    cash: Array  # at the month's end
    unpaid_costs: int  # costs of loans that the account never had the cash to meet
    offer_ends: int  # the first month after the last with loans on offer
    last_month: int  # to which `irr` leaves cash idle: that of the last real flow, or later

    @property
    def picks(self) -> Picks:
        """All that the account bought."""
        return Picks(self.pool.rows, self.pool.dollars)

    @cached_property
    def valued_in(self) -> int:
        """The month of the valuation day: the last in which a loan was valued or cash moved."""
        book = self.pool.book
        last_flow = np.flatnonzero(self.deposited | self.bought | self.received).max(initial=0)
        return int(book.dated_to[book.is_open].max(initial=max(last_flow, self.offer_ends - 1)))

    @cached_property
    def _discount_rate(self) -> float:
        """The notes' own IRR, as a monthly log rate. Cash to come is never worth more than face."""
        rate = monthly_log_rate(self.pool.net.sum(axis=0))
        return float(np.clip(rate or 0, 0, FASTEST_DISCOUNT))

    @cached_property
    def _value_by_issue_month(self) -> Array:
        months_ahead = np.arange(len(self.cash)) - self.valued_in
        value: Array = self.pool.valued() @ np.exp(-self._discount_rate * months_ahead)
        return value

    @property
    def loans_value(self) -> float:
        """What the open notes are worth on the day: their valued cash, discounted to it."""
        return round(float(self._value_by_issue_month.sum()), 2)

    @property
    def final_cash(self) -> float:
        """Cash on the day, less any costs still owed."""
        return float((self.cash[-1] - self.unpaid_costs) / 100)

    @property
    def value(self) -> float:
        """The account on the day: its cash, and its loans' value."""
        return round(self.final_cash + self.loans_value, 2)

    @property
    def loans_values(self) -> Array:
        """At each month's end up to the day: the later cash of the notes then held, discounted."""
        issue_months = np.arange(self.pool.groups)
        worth = self._value_by_issue_month
        values = np.zeros(self.valued_in + 1)
        for month in range(self.valued_in, -1, -1):
            values[month] = worth[issue_months <= month].sum()
            worth = (worth + self.pool.received[:, month]) * np.exp(-self._discount_rate)
        return values

    @property
    def active_irr(self) -> float | None:
        """The headline. Cash is idle only while loans are on offer, and is then taken out."""
        emptied = min(self.offer_ends, self.valued_in)
        flows = -self.deposited / 100
        flows[emptied] += self.cash[emptied] / 100
        flows[emptied + 1 :] += self.received[emptied + 1 :] / 100
        flows[self.valued_in] += self.loans_value - self.unpaid_costs / 100
        return irr(flows)

    @cached_property
    def _valued(self) -> Array:
        return self.pool.valued().sum(axis=0)

    @property
    def ending_value(self) -> float:
        """The cash that there would be once every note had ended."""
        return round(self.final_cash + float(self._valued.sum()), 2)

    @property
    def irr(self) -> float | None:
        """The rate if cash were never taken out, and lay idle until the last real flow."""
        flows = self._valued - self.deposited / 100
        flows[self.last_month] += self.final_cash
        return irr(flows)

    @property
    def irr_paid_out(self) -> float | None:
        """The rate if, after the last purchase and deposit, cash were taken out as it came."""
        last = int(np.flatnonzero(self.bought + self.deposited).max(initial=0))
        flows = self._valued - self.deposited / 100
        flows[last] += self.cash[last] / 100
        flows[last + 1 :] += self.received[last + 1 :] / 100
        return irr(flows)
