"""A cash account, in whole cents. It buys picks in order, as far as its cash goes."""

from collections import defaultdict

import numpy as np

from backtest.config import strategy
from backtest.months import Array
from backtest.portfolio.book import Book
from backtest.portfolio.buyer import Buyer
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.statement import Statement

CENT_DECIMALS = 5  # anything finer in a sum of cents is float noise


def simulate(book: Book, buyer: Buyer, months: range, account: strategy.Account) -> Statement:
    """Run the account over `months`, in which loans are on offer, and on to the last flow.

    A month's deposit comes on its first day. Its receipts are pooled, rounded once, and can be
    spent from the next month, or after the publication lag.
    """
    deposited, bought, received, balances = np.zeros((4, book.width), np.int64)
    deposited[months.start + 1 : months.stop] = round(account.monthly_deposit * 100)
    deposited[months.start] = round((account.starting_cash or 0) * 100)
    batches = defaultdict(list)
    for batch in buyer.wanted.batches:
        if len(batch.rows):
            batches[book.issued[batch.rows[0]]].append(batch)
    held: list[Picks] = []
    due = np.zeros(book.width)
    booked_early = np.zeros(book.width)
    cash = 0
    owing = 0
    for month in range(months.start, book.width):
        cash += int(deposited[month])
        first_unseen = max(month - book.tape.lag_months, 0)
        unseen = max(int(received[first_unseen:month].sum()), 0)
        if first_unseen:
            unseen += max(_whole_cents(booked_early[first_unseen - 1]), 0)
        new = []
        for batch in batches[month]:
            new.append(buyer.pick(batch, cash - int(bought[month]) - unseen))
            bought[month] += round(new[-1].dollars.sum() * 100)
        if bought[month]:
            held.append(Picks.joined(new))
            due += Pool(book, held[-1]).received[0]
            booked_early += _placed_by_age(book, held[-1])
        cash -= int(bought[month])
        net = _whole_cents(due[month]) - owing
        received[month] = max(net, -cash)  # a loan's costs can exceed its cash: they then wait
        owing = int(received[month]) - net
        cash += int(received[month])
        balances[month] = cash
    return Statement(
        pool=Pool.by_issue_month(book, Picks.joined(held)),
        deposited=deposited,
        bought=bought,
        received=received,
        cash=balances,
        unpaid_costs=owing,
        offer_ends=months.stop,
        last_month=int(np.flatnonzero(deposited | received).max(initial=0)),
    )


def _placed_by_age(book: Book, picks: Picks) -> Array | float:
    """The receipts that may be booked a month before they came, and so must wait a month more."""
    if "by_age" not in book.tape.outcomes.columns:
        return 0.0
    own = book.tape.outcomes["by_age"].to_numpy()[picks.rows]
    return Pool(book, picks.take(own)).received[0] if own.any() else 0.0


def _whole_cents(dollars: float) -> int:
    """Half a cent rounds up; the inner rounding keeps float noise from deciding that."""
    return int(np.floor(round(dollars * 100, CENT_DECIMALS) + 0.5))
