"""A cash account, in whole cents. It buys picks in order, as far as its cash goes."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from backtest.config import strategy
from backtest.money.returns import irr
from backtest.months import Array
from backtest.portfolio.book import Book
from backtest.portfolio.picks import Picks, Shortlist
from backtest.portfolio.pool import Pool

CENT_DECIMALS = 5  # anything finer in a sum of cents is float noise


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
    last_month: int  # in which the cash is counted: that of the last real flow, or later

    @property
    def ending_value(self) -> float:
        """Cash plus valued notes, after the last flow."""
        return round(float((self.cash[-1] - self.unpaid_costs) / 100 + self.valued.sum()), 2)

    @property
    def irr(self) -> float | None:
        """The rate at which the deposits grow into the ending value.

        Open notes' value keeps its own dates: no one knows that it would have lain idle.
        """
        flows = self.valued - self.deposited / 100
        flows[self.last_month] += (self.cash[-1] - self.unpaid_costs) / 100
        return irr(flows)

    @property
    def irr_paid_out(self) -> float | None:
        """The rate if, after the last purchase and deposit, cash were taken out as it came."""
        last = int(np.flatnonzero(self.bought + self.deposited).max(initial=0))
        flows = self.valued - self.deposited / 100
        flows[last] += self.cash[last] / 100
        flows[last + 1 :] += self.received[last + 1 :] / 100
        return irr(flows)


def simulate(book: Book, wanted: Shortlist, months: range, account: strategy.Account) -> Statement:
    """Run the account over `months`, in which loans are on offer, and on to the last flow.

    A month's deposit comes on its first day. Its receipts are pooled, rounded once, and can be
    spent from the next month, or after the publication lag.
    """
    deposited, bought, received, balances = np.zeros((4, book.width), np.int64)
    deposited[months.start + 1 : months.stop] = round(account.monthly_deposit * 100)
    deposited[months.start] = round((account.starting_cash or 0) * 100)
    batches = defaultdict(list)
    for batch in wanted.batches:
        if len(batch.rows):
            batches[book.issued[batch.rows[0]]].append(batch)
    held: list[Picks] = []
    due = np.zeros(book.width)
    cash = 0
    owing = 0
    for month in range(months.start, book.width):
        cash += int(deposited[month])
        first_unseen = max(month - book.tape.lag_months, 0)
        unseen = max(int(received[first_unseen:month].sum()), 0)
        new = []
        for batch in batches[month]:
            new.append(wanted.pick(batch, cash - int(bought[month]) - unseen))
            bought[month] += round(new[-1].dollars.sum() * 100)
        if bought[month]:
            held.append(Picks.joined(new))
            due += Pool(book, held[-1]).received[0]
        cash -= int(bought[month])
        net = _whole_cents(due[month]) - owing
        received[month] = max(net, -cash)  # a loan's costs can exceed its cash: they then wait
        owing = int(received[month]) - net
        cash += int(received[month])
        balances[month] = cash
    picks = Picks.joined(held)
    last = int(np.flatnonzero(deposited | received).max(initial=0))
    valued = Pool(book, picks).valued()[0]
    return Statement(picks, deposited, bought, received, balances, valued, owing, last)


def _whole_cents(dollars: float) -> int:
    """Half a cent rounds up; the inner rounding keeps float noise from deciding that."""
    return int(np.floor(round(dollars * 100, CENT_DECIMALS) + 0.5))
