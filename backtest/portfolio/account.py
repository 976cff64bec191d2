"""A cash account, in whole cents. It buys picks in order, as far as its cash goes."""

from dataclasses import dataclass

import numpy as np

from backtest.config import strategy
from backtest.money.returns import irr
from backtest.months import Array, month_of
from backtest.portfolio.book import Book
from backtest.portfolio.pool import Pool
from backtest.portfolio.selection import Picks


@dataclass(frozen=True)
class Statement:
    """What was bought, and cents for each of the book's months."""

    picks: Picks
    deposited: Array
    bought: Array
    received: Array
    cash: Array  # at the month's end
    valued: Array  # the open notes' worth, in dollars
    unpaid_costs: int  # costs of loans that the account never had the cash to meet

    @property
    def last_month(self) -> int:
        moved = (self.deposited != 0) | (self.received != 0) | (self.valued != 0)
        return int(np.flatnonzero(moved).max(initial=0))

    @property
    def ending_value(self) -> float:
        """Cash plus valued notes, after the last flow."""
        return round(float((self.cash[-1] - self.unpaid_costs) / 100 + self.valued.sum()), 2)

    @property
    def irr(self) -> float | None:
        """The rate at which the deposits grow into the ending value."""
        flows = -self.deposited / 100
        flows[self.last_month] += self.ending_value
        return irr(flows)

    @property
    def irr_paid_out(self) -> float | None:
        """The rate if, after the last purchase and deposit, cash were taken out as it came."""
        last = int(np.flatnonzero(self.bought + self.deposited).max(initial=0))
        flows = self.valued - self.deposited / 100
        flows[last] += self.cash[last] / 100
        flows[last + 1 :] += self.received[last + 1 :] / 100
        return irr(flows)


def simulate(book: Book, wanted: Picks, months: range, account: strategy.Account) -> Statement:
    """Run the account over `months`, in which loans are on offer, and on to the last flow.

    A month's deposit comes on its first day. Its receipts are pooled, rounded once, and can be
    spent from the next month, or after the publication lag.
    """
    if account.reinvest_until:
        wanted = wanted.take(
            book.tape.issue_days[wanted.rows] <= np.datetime64(account.reinvest_until)
        )
        months = range(
            months.start, min(months.stop, month_of(account.reinvest_until) + 1 - book.origin)
        )
    deposited, bought, received, balances = np.zeros((4, book.width), np.int64)
    deposited[months.start + 1 : months.stop] = round(account.monthly_deposit * 100)
    deposited[months.start] = round((account.starting_cash or 0) * 100)
    edges = np.searchsorted(book.issued[wanted.rows], np.arange(book.width + 1))
    prices, held = np.rint(wanted.dollars * 100).astype(np.int64), np.zeros(len(wanted.rows), bool)
    due, cash, owing = np.zeros(book.width), 0, 0
    for month in range(months.start, book.width):
        cash += int(deposited[month])
        unseen = max(int(received[max(month - book.tape.lag_months, 0) : month].sum()), 0)
        offered = prices[edges[month] : edges[month + 1]]
        if len(new := edges[month] + _affordable(offered, cash - unseen)):
            held[new], bought[month] = True, prices[new].sum()
            due += Pool(book, wanted.take(new)).received[0]
        cash -= int(bought[month])
        # Half a cent rounds up; the inner rounding keeps float noise from deciding that.
        net = int(np.floor(round(due[month] * 100, 5) + 0.5)) - owing
        received[month] = max(net, -cash)  # a loan's costs can exceed its cash: they then wait
        owing, cash = int(received[month]) - net, cash + int(received[month])
        balances[month] = cash
    picks = wanted.take(held)
    return Statement(
        picks, deposited, bought, received, balances, Pool(book, picks).valued()[0], owing
    )


def _affordable(prices: Array, cash: int) -> Array:
    """Go down the list, passing over whatever costs more than is left."""
    waiting, taken = np.arange(len(prices)), [np.empty(0, np.int64)]
    while len(waiting := waiting[prices[waiting] <= cash]):
        count = np.searchsorted(np.cumsum(prices[waiting]), cash, "right")
        taken.append(waiting[:count])
        cash, waiting = cash - int(prices[waiting[:count]].sum()), waiting[count:]
    return np.concatenate(taken)
