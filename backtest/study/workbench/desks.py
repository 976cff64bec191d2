"""Prices one strategy after another on the same loans, and keeps what they share."""

from copy import copy
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, lru_cache

import numpy as np

from backtest.config import Config
from backtest.config.fields import words_in
from backtest.config.purchase import Purchase
from backtest.config.specs import Strategy
from backtest.config.strategy import FORECASTS
from backtest.disk import digest
from backtest.errors import DataError
from backtest.features.derived import with_features
from backtest.portfolio import measures
from backtest.portfolio.book import Book
from backtest.portfolio.desk import Desk
from backtest.portfolio.limits import met
from backtest.portfolio.picks import Limit
from backtest.portfolio.pricing import Priced, price_at
from backtest.portfolio.purchase import prices, refuse_free_interest
from backtest.portfolio.selection import rank_of
from backtest.portfolio.uncertainty import Estimate, gap
from backtest.results.account_summary import summarise_account
from backtest.study import screening
from backtest.study.reworking import scored_span
from backtest.study.workbench.idea import blaming
from backtest.tables.base import plain
from backtest.tape.core import Tape
from backtest.walk import outside
from backtest.walk.forecasts import OUTSIDE_SCORES, Forecasts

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
        self._sound: set[tuple[str, str | None]] = set()
        self._book_at = lru_cache(KEPT)(self._new_book)
        self._desk_at = lru_cache(KEPT)(self._new_desk)
        self.priced = lru_cache(KEPT)(self._priced)

    def desk(self, config: Config) -> Desk:
        """At a config's price and dates."""
        return self._desk_at(config.strategy.buying_all, self._rows(config))

    def _priced(self, config: Config) -> Priced:
        desk = self.desk(config)
        self._check(config, desk)
        return price_at(desk, config.strategy)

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
        book = copy(self._book_at_par)
        self._screen(purchase.words)
        refuse_free_interest(self._featured, purchase)
        book.price = prices(book.tape, purchase, check_values=True)
        book.cost = np.rint(book.funded * book.price)
        return book

    def _check(self, config: Config, desk: Desk) -> None:
        """Refuse what a run would. Each expression is checked once."""
        selection = config.selection
        for name, sql in (("filter", selection.filter), ("rank", selection.rank)):
            if sql is None or (name, sql) in self._sound:
                continue
            with blaming(name):
                if name == "filter":
                    met(sql, Limit.FILTER, desk.offer.forecast_tape, check_values=True)
                else:
                    rank_of(desk.offer, selection, check_values=True)
                self._screen(words_in(sql))
                if "expected_return" in words_in(sql) and config.walk_spec.needs_given_returns:
                    outside.check(config.walk_spec)
            self._sound.add((name, sql))

    def _screen(self, words: set[str]) -> None:
        """Put the columns through the leak screen, as a run that read them would."""
        names = columns_named(words, self._featured) - self._screened
        if names:
            screening.refuse(screening._in_columns(self._featured, names, self._run.features.sql))
            self._screened |= names


def columns_named(words: set[str], tape: Tape) -> set[str]:
    """Our names for the listing columns and forecasts among some words."""
    spellings = {*words, *map(plain, words)}
    names = {tape.layout.aliases.get(word, word) for word in spellings}
    return names.intersection([*tape.listings.columns, *FORECASTS])
