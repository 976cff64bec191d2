"""A market over a range of issue dates: what is on offer, and what the yardsticks buy of it."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from backtest.config.specs import Strategy
from backtest.config.strategy import Selection
from backtest.errors import DataError
from backtest.months import Array, first_days
from backtest.portfolio import account
from backtest.portfolio.book import Book
from backtest.portfolio.buyer import AverageBuyer, Buyer, Shortlist
from backtest.portfolio.estimating import estimate
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.purchase import at_price
from backtest.portfolio.runoff import Runoffs
from backtest.portfolio.selection import (
    Offer,
    Rule,
    on_offer,
    shortlist,
    shortlist_by_rule,
)
from backtest.portfolio.statement import Statement
from backtest.portfolio.turns import Batch
from backtest.portfolio.uncertainty import Estimate
from backtest.tape.core import Tape
from backtest.walk.forecasts import Forecasts
from backtest.workers import once


@dataclass(frozen=True, eq=False)
class Desk:
    """The loans on offer, and the book that prices whatever is bought of them."""

    tape: Tape  # whole, where the book's may be cut at `as_of`
    market: Strategy  # buy-all, under the account, the market and the limits
    forecasts: Forecasts
    offer: Offer
    book: Book

    @classmethod
    def of(cls, tape: Tape, book: Book, forecasts: Forecasts, market: Strategy) -> "Desk":
        """The desk for the loans that were forecast, as far as the book goes."""
        rows = rows_on_offer(book.tape, forecasts.rows, market)
        by_loan = at_price(forecasts.by_loan.head(len(book.tape)), book.price, book.tape)
        offer = Offer(book.tape, by_loan, rows, market.account.note_size, market.market, book.price)
        return cls(tape, market, forecasts, replace(offer, limits=market.limits), book)

    @once
    def months(self) -> Array:
        """The book's months in which any loan was on offer."""
        return np.flatnonzero(np.bincount(self.book.issued[self.offer.rows]))

    @property
    def month_names(self) -> list[str]:
        """The same months, each as its first day."""
        return first_days(self.months + self.book.origin).cast(pl.String).to_list()

    @property
    def dates(self) -> tuple[date, date]:
        """The first and the last issue date on offer."""
        issued = self.book.tape.listings["issued"]
        return issued[int(self.offer.rows[0])], issued[int(self.offer.rows[-1])]

    def buyer(self, selection: Selection, rule: Rule | None = None) -> Buyer:
        """One who has yet to buy by the selection, or by the rule."""
        if rule:
            return Buyer(shortlist_by_rule(self.offer, rule, selection, self.forecasts.predicts))
        return Buyer(shortlist(self.offer, selection, self.forecasts.predicts))

    def serve(self, buyer: Buyer) -> tuple[Picks, Statement | None]:
        """The buyer's picks, and the account's statement if its cash limits them."""
        if self.market.account.starting_cash is None:
            return buyer.picks(), None
        statement = self.lasting_as_long(self._account(buyer), self.buy_all_account)
        return statement.picks, statement

    def buy(self, selection: Selection, rule: Rule | None = None) -> tuple[Picks, Statement | None]:
        """As `serve`, for a new buyer."""
        return self.serve(self.buyer(selection, rule))

    @staticmethod
    def lasting_as_long(one: Statement, other: Statement) -> Statement:
        """Accounts are compared over one period, or the one that ends first would look better."""
        return replace(one, last_month=max(one.last_month, other.last_month))

    @once
    def every_loan(self) -> Picks:
        """Every loan on offer, whatever the cash and the limits."""
        cents = self.offer.cents(self.offer.rows, self.market.selection.weight)
        every = Picks(self.offer.rows, cents / 100)
        return every if cents.all() else every.take(cents > 0)

    @once
    def buy_all(self) -> Picks:
        """Every loan that the limits allow, taken in a seeded random order. Cash is no object."""
        if not self.offer.limits:
            return self.every_loan
        picks = Buyer(self._at_random).picks()
        return picks.take(np.argsort(picks.rows))

    @once
    def buy_all_pool(self) -> Pool:
        """Buy-all's monthly cash, with a row for each month of issue."""
        return Pool.by_issue_month(self.book, self.buy_all)

    @once
    def buy_all_runoffs(self) -> Runoffs:
        """How buy-all's principal ran off, for scenarios and debt."""
        return Runoffs(self.buy_all_pool)

    @once
    def buy_all_estimate(self) -> Estimate | None:
        """Buy-all's IRR, with how far it could be off."""
        return estimate(self.buy_all_pool)

    @once
    def buy_all_account(self) -> Statement:
        """The mean of the accounts that buy at random, as far as their cash goes."""
        return self._account(AverageBuyer(self._at_random))

    @property
    def _at_random(self) -> Shortlist:
        offer = self.offer
        selection = self.market.selection
        in_order = offer.shuffled(selection.seed) if offer.limits else offer.batches
        batches = [Batch(rows, offer.cents(rows, selection.weight), len(rows)) for rows in in_order]
        return Shortlist(batches, offer.bounds)

    def profit_by_month(self, pool: Pool, months: list[str] | None = None) -> list[float]:
        """The whole-life profit of the loans of these issue months: by default, the offer's."""
        numbers = np.array(months or self.month_names, "datetime64[M]").astype(int)
        profit = dict(enumerate(pool.net.sum(axis=1).round(2).tolist(), start=self.book.origin))
        return [profit.get(number, 0.0) for number in numbers]

    def _account(self, buyer: Buyer) -> Statement:
        months = range(int(self.months[0]), int(self.months[-1]) + 1)
        return account.simulate(self.book, buyer, months, self.market.account)


def rows_on_offer(tape: Tape, within: range, strategy: Strategy) -> Array:
    """The rows in a range that a strategy could buy. Refused if there is none."""
    last = tape.rows_between(None, strategy.account.reinvest_until).stop
    within = range(within.start, min(within.stop, last))
    rows = on_offer(tape, within, strategy.market, strategy.keeps_unfinished)
    if len(rows):
        return rows
    if within and tape.outcomes["unfinished"][within.start : within.stop].all():
        raise DataError(
            "The file's open loans were removed, and every loan to buy was still within its term. "
            "Only those that ended early are left, so any return would be wrong. Get a copy that "
            "keeps its Current and Late loans or, if this one is whole, set "
            'data.unfinished = "keep".'
        )
    raise DataError(
        "No loan is left to buy within these dates, under [market] and account.reinvest_until."
    )
