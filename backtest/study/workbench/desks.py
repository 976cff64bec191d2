"""Prices one strategy after another on the same loans, and keeps what they share."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.config.fields import words_in
from backtest.config.purchase import Purchase
from backtest.config.specs import Strategy
from backtest.config.strategy import FORECASTS
from backtest.disk import digest
from backtest.errors import BacktestError, DataError
from backtest.features.derived import with_features
from backtest.portfolio import measures
from backtest.portfolio.book import Book
from backtest.portfolio.desk import Desk
from backtest.portfolio.limits import met
from backtest.portfolio.picks import Limit
from backtest.portfolio.pricing import Priced, price_at
from backtest.portfolio.purchase import prices, refuse_free_interest
from backtest.portfolio.selection import Offer, rank_of
from backtest.portfolio.uncertainty import Estimate, gap
from backtest.results.account_summary import summarise_account
from backtest.study import screening
from backtest.study.workbench.idea import blaming
from backtest.tables.base import plain
from backtest.tape.core import Tape
from backtest.walk import outside
from backtest.walk.forecasts import OUTSIDE_SCORES, Forecasts, no_forecasts, scored_span

KEPT = 3  # of each thing that is as large as the tape


@dataclass(frozen=True, kw_only=True)
class Measured:
    """What is kept of a priced strategy: all that its figures and its verdict need."""

    key: str | None  # the same for the same picks at the same price; None for no picks
    brief: measures.Brief
    estimate: Estimate | None
    lift: Estimate | None
    buy_all_irr: float | None
    account_irr: float | None
    months: int
    dates: tuple[date, date]

    @classmethod
    def of(cls, priced: Priced) -> "Measured":
        """By the code that a run's summary uses."""
        desk = priced.desk
        account = summarise_account(priced)
        return cls(
            key=_key(priced),
            brief=measures.brief(priced.pool),
            estimate=priced.estimate,
            lift=gap(priced.estimate, desk.buy_all_estimate),
            buy_all_irr=measures.headline(desk.buy_all_pool).irr,
            account_irr=account.headline_irr if account else None,
            months=len(desk.months),
            dates=desk.dates,
        )


def _key(priced: Priced) -> str | None:
    """By the loans' ids, so that it outlasts a later download."""
    book = priced.desk.book
    picks = priced.picks.take(np.argsort(priced.picks.rows))
    if not len(picks.rows):
        return None
    ids = book.tape.outcomes["key"].to_numpy()[picks.rows]
    return digest(b"".join(each.tobytes() for each in (ids, book.cost[picks.rows], picks.dollars)))


class Desks:
    """The desks of configs that differ from a run's only as an Idea can make them."""

    def __init__(self, tape: Tape, forecasts: Forecasts, run: Config) -> None:
        """`tape` has no derived features yet."""
        self.tape = tape
        self.forecasts = forecasts
        self._run = run
        self._featured = with_features(tape, run.features)
        self._screened: set[str] = set()
        self._book_at = lru_cache(KEPT)(self._new_book)
        self._desk_at = lru_cache(KEPT)(self._new_desk)
        self.priced = lru_cache(KEPT)(self._priced)

    def desk(self, config: Config) -> Desk:
        """At a config's price and dates."""
        return self._desk_at(config.strategy.buying_all, self._rows(config))

    def _priced(self, config: Config) -> Priced:
        desk = self.desk(config)
        self._check(config)
        try:
            return price_at(desk, config.strategy)
        except BacktestError as error:  # SQL that fails on only some loans
            error.key = "rank" if str(error).startswith(Limit.RANK) else "filter"
            raise

    def _rows(self, config: Config) -> range:
        """As the forecast stage would give them."""
        spec = config.walk_spec
        forecast = self.forecasts.rows
        dated = self.tape.rows_between(spec.walk.start, spec.last_day)
        rows = range(max(forecast.start, dated.start), min(forecast.stop, dated.stop))
        if rows and self.forecasts.kind == OUTSIDE_SCORES:
            rows = scored_span(self.tape, rows, self.forecasts.by_loan)
        if rows:
            return rows
        issued = self.tape.listings["issued"]
        with blaming("end" if dated.stop <= forecast.start else "start"):
            raise DataError(
                f"No loan is on offer within these dates. Choose some from "
                f"{issued[forecast[0]]} to {issued[forecast[-1]]}."
            )

    def _new_desk(self, market: Strategy, rows: range) -> Desk:
        with blaming("price"):
            book = self._book_at(market.purchase)
        with blaming("start"):
            return Desk.of(self._featured, book, replace(self.forecasts, rows=rows), market)

    @cached_property
    def _book_at_par(self) -> Book:
        book = Book.of(self._featured, self._run.data.as_of, self._run.valuation)
        _ = book.risks, book.alike  # made now, so that the books at other prices share them
        return book

    def _new_book(self, purchase: Purchase) -> Book:
        book = self._book_at_par
        self._screen(purchase.words)
        refuse_free_interest(self._featured, purchase)
        return book.at_price(prices(book.tape, purchase, check_values=True))

    @cached_property
    def _specimens(self) -> Tape:
        """A few loans that have every category's every value: enough to check SQL on."""
        listings = self._featured.listings
        categories = listings.select(pl.selectors.enum() | pl.selectors.categorical())
        rows = np.unique(np.concatenate([[0], *(each.arg_unique() for each in categories)]))
        forecasts = no_forecasts(len(rows)).select(FORECASTS)
        return replace(self._featured, listings=listings[rows].with_columns(forecasts))

    def _check(self, config: Config) -> None:
        """Refuse what a run would."""
        selection = config.selection
        with blaming("filter"):
            if selection.filter:
                met(selection.filter, Limit.FILTER, self._specimens, check_values=True)
                self._screen(words_in(selection.filter))
        with blaming("rank"):
            if selection.rank:
                listings = self._specimens.listings
                offer = Offer(
                    self._specimens, listings.select(FORECASTS), np.arange(0), 1, config.market
                )
                rank_of(offer, selection, check_values=True)
                self._screen(words_in(selection.rank))
        with blaming("filter" if "expected_return" in (selection.filter or "") else "rank"):
            has_returns = self.forecasts.by_loan["expected_return"].count() > 0
            if config.walk_spec.needs_given_returns and not has_returns:
                outside.check(config.walk_spec)

    def _screen(self, words: set[str]) -> None:
        """Put the columns through the leak screen, as a run that read them would."""
        names = columns_named(words, self._featured) - self._screened
        if names:
            sql = self._run.features.sql
            screening.refuse(screening.leaks_in_columns(self._featured, names, sql))
            self._screened |= names


def columns_named(words: set[str], tape: Tape) -> set[str]:
    """Our names for the listing columns and forecasts among some words."""
    spellings = {*words, *map(plain, words)}
    names = {tape.layout.aliases.get(word, word) for word in spellings}
    return names.intersection([*tape.listings.columns, *FORECASTS])
