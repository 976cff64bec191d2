"""From a ledger's forecasts to what a strategy and its yardsticks bought."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.config.strategy import FORECASTS, Selection
from backtest.errors import DataError
from backtest.features.derived import check_features
from backtest.months import Array, first_days
from backtest.portfolio import account
from backtest.portfolio.book import Book
from backtest.portfolio.picks import Picks, Shortlist
from backtest.portfolio.pool import Pool
from backtest.portfolio.selection import (
    BUY_ALL,
    HIGHEST_RATE,
    Offer,
    Rule,
    check_selection,
    on_offer,
    shortlist,
    shortlist_by_rule,
)
from backtest.study.setting import Setting
from backtest.tape.core import Tape
from backtest.walk.loop import PREDICTIONS


@dataclass(frozen=True)
class Holding:
    picks: Picks
    statement: account.Statement | None  # if there is an account


@dataclass(frozen=True, eq=False)
class Desk:
    """A market over a range of issue dates, and the book that prices what is bought in it."""

    config: Config
    offer: Offer
    book: Book
    predicts: bool

    @classmethod
    def of(
        cls,
        setting: Setting,
        forecasts: pl.DataFrame,
        rows: range,
        book: Book,
        rule: Rule | None = None,
    ) -> "Desk":
        config, tape = setting.config, book.tape
        listings = setting.tape_to_select_from(whole=rule is not None).listings.head(len(tape))
        if until := config.account.reinvest_until:
            rows = range(rows.start, min(rows.stop, tape.rows_between(None, until).stop))
        offered = on_offer(tape, rows, config.market, config.data.unfinished == "keep")
        if not len(offered):
            raise DataError(_why_none(tape, rows))
        forecasts = forecasts.head(len(tape))
        offer = Offer(
            replace(tape, listings=listings),
            forecasts,
            offered,
            config.account.note_size,
            config.market,
        )
        return cls(config, offer, book, setting.predicts)

    @cached_property
    def months(self) -> Array:
        """The book's months in which any loan was on offer."""
        return np.flatnonzero(np.bincount(self.book.issued[self.offer.rows]))

    @property
    def month_names(self) -> list[str]:
        return first_days(self.months + self.book.origin).cast(pl.String).to_list()

    @property
    def dates(self) -> tuple[date, date]:
        issued = self.book.tape.listings["issued"]
        return issued[int(self.offer.rows[0])], issued[int(self.offer.rows[-1])]

    def hold(self, selection: Selection, rule: Rule | None = None) -> Holding:
        if rule:
            wanted = shortlist_by_rule(self.offer, rule, selection, self.predicts)
        else:
            wanted = shortlist(self.offer, selection, self.predicts)
        if self.config.account.starting_cash is None:
            return Holding(wanted.picks(), None)
        statement = self.lasting_as_long(self._account(wanted), self.buy_all_account)
        return Holding(statement.picks, statement)

    def _account(self, wanted: Shortlist) -> account.Statement:
        months = range(int(self.months[0]), int(self.months[-1]) + 1)
        return account.simulate(self.book, wanted, months, self.config.account)

    @staticmethod
    def lasting_as_long(one: account.Statement, other: account.Statement) -> account.Statement:
        """Accounts are compared over one period, or the one that ends first would look better."""
        return replace(one, last_month=max(one.last_month, other.last_month))

    def _like_ours(self, selection: Selection) -> Shortlist:
        ours = self.config.selection
        return shortlist(
            self.offer, selection.model_copy(update={"weight": ours.weight, "seed": ours.seed})
        )

    @cached_property
    def buy_all(self) -> Picks:
        cents = self.offer.cents(self.offer.rows, self.config.selection.weight)
        return Picks(self.offer.rows, cents / 100).take(cents > 0)

    @cached_property
    def buy_all_account(self) -> account.Statement:
        return self._account(self._like_ours(BUY_ALL))

    @cached_property
    def highest_rate(self) -> Picks:
        return self._like_ours(HIGHEST_RATE).picks()

    def by_month(self, picks: Picks, months: list[str] | None = None) -> Array:
        """Net flows with a row for each issue month: by default, those of the offer."""
        return self.rows_of(Pool.by_issue_month(self.book, picks).net, months or self.month_names)

    def rows_of(self, flows: Array, months: list[str]) -> Array:
        numbers = np.array(months, "datetime64[M]").astype(int) - self.book.origin
        known = (numbers >= 0) & (numbers < len(flows))
        rows: Array = flows[numbers * known] * known[:, None]
        return rows


def book_for(setting: Setting, as_of: date | None = None) -> Book:
    """The book at the earlier of `as_of` and the config's own date, if the tape goes past it."""
    tape = setting.plain
    day = min(filter(None, [as_of, setting.config.data.as_of]), default=None)
    if day and (tape.published(tape.outcomes["seen"]) > day).any():
        return Book(tape.cut(day), day, setting.config.valuation.method)
    return Book(tape, None, setting.config.valuation.method)


def rows_forecast(setting: Setting, forecasts: pl.DataFrame) -> range:
    """The rows to price. Outside scores cover the dates from their first to their last."""
    rows = setting.scored
    if not setting.config.model.scores:
        return rows
    dated = setting.plain.listings["issued"][rows.start : rows.stop]
    dated = dated.filter(forecasts["p_default"][rows.start : rows.stop].is_not_null())
    if dated.is_empty():
        raise DataError(
            "No outside score is for a loan within walk.start, walk.end and data.as_of."
        )
    return setting.plain.rows_between(dated[0], dated[-1])


def no_forecasts(loans: int) -> pl.DataFrame:
    return pl.DataFrame(schema={name: PREDICTIONS[name] for name in FORECASTS}).clear(loans)


def check_pricing(setting: Setting) -> None:
    """Find a fault in the SQL or the market now, not after the walk."""
    config, tape, rows = setting.config, setting.tape_to_select_from(whole=False), setting.scored
    if not len(on_offer(tape, rows, config.market, config.data.unfinished == "keep")):
        raise DataError(_why_none(tape, rows))
    check_features(tape, config.features)
    everything = Offer(tape, no_forecasts(len(tape)), np.arange(len(tape)), 1, config.market)
    check_selection(everything, config.selection)
    _ = setting.yields


def _why_none(tape: Tape, rows: range) -> str:
    if rows and tape.outcomes["unfinished"][rows.start : rows.stop].all():
        return (
            "The file's open loans were removed, and every loan to buy was still within its term. "
            "Only those that ended early are left, so any return would be wrong. Get a copy that "
            "keeps its Current and Late loans or, if this one is whole, set "
            'data.unfinished = "keep".'
        )
    return "No loan is left to buy within these dates, under [market] and account.reinvest_until."
