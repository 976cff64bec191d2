"""The price stage: choose a strategy's picks in date order, and pool their cash."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from backtest.config.specs import Strategy
from backtest.portfolio.book import Book
from backtest.portfolio.desk import Desk
from backtest.portfolio.estimating import estimate
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.purchase import at_price
from backtest.portfolio.record import NO_RECORD, Record, record_of
from backtest.portfolio.runoff import Runoffs
from backtest.portfolio.selection import Rule
from backtest.portfolio.statement import Statement
from backtest.portfolio.uncertainty import Estimate
from backtest.tape.core import Tape
from backtest.walk.forecasts import Forecasts
from backtest.workers import once


@dataclass(frozen=True, kw_only=True, eq=False)
class Priced:
    """What a strategy bought. Its `desk` has the book that prices picks, and the yardsticks."""

    desk: Desk
    picks: Picks
    statement: Statement | None  # if there is an account
    by_rule: bool  # whether a Python function picked
    shuffled_picks: Picks | None  # what it would have bought, had its model seen the future
    record: Record = NO_RECORD  # of what stood in its way

    @once
    def pool(self) -> Pool:
        """The picks' monthly cash, with a row for each month of issue."""
        if self.statement:
            return self.statement.pool
        return Pool.by_issue_month(self.desk.book, self.picks)

    @once
    def runoffs(self) -> Runoffs:
        """How the picks' principal ran off, for scenarios and debt."""
        return Runoffs(self.pool)

    @once
    def estimate(self) -> Estimate | None:
        """The picks' IRR, with how far it could be off."""
        return estimate(self.pool)


def price(tape: Tape, forecasts: Forecasts, strategy: Strategy, rule: Rule | None = None) -> Priced:
    """Buy by the strategy's selection, or by `rule`. The tape has the columns that they read."""
    (desk,) = desks_for(tape, forecasts, [strategy])
    return price_at(desk, strategy, rule)


def desks_for(tape: Tape, forecasts: Forecasts, strategies: Sequence[Strategy]) -> list[Desk]:
    """A desk for each strategy. Those with the same market share one, and so their yardsticks."""
    books = {}
    desks = {}
    for market in dict.fromkeys(strategy.buying_all for strategy in strategies):
        valuation = market.as_of, market.valuation, market.purchase
        if valuation not in books:
            books[valuation] = Book.of(tape, *valuation)
        desks[market] = Desk.of(tape, books[valuation], forecasts, market)
    return [desks[strategy.buying_all] for strategy in strategies]


def price_at(desk: Desk, strategy: Strategy, rule: Rule | None = None) -> Priced:
    """As `price`, at a desk from `desks_for`."""
    buyer = desk.buyer(strategy.selection, rule)
    picks, statement = desk.serve(buyer)
    shuffled_picks = None
    shuffled = desk.forecasts.shuffled
    if shuffled is not None:
        shuffled = shuffled.head(len(desk.book.tape))
        offer = replace(desk.offer, forecasts=at_price(shuffled, desk.book.price, desk.book.tape))
        shuffled_picks, _ = replace(desk, offer=offer).buy(strategy.selection, rule)
    return Priced(
        desk=desk,
        picks=picks,
        statement=statement,
        by_rule=rule is not None,
        shuffled_picks=shuffled_picks,
        record=record_of(desk, buyer, None if rule else strategy.selection),
    )
