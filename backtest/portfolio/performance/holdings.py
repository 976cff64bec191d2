"""A pool's loans, each followed from its purchase until it leaves the performing balance."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.portfolio.pool import Pool
from backtest.tape.core import REMOVED
from backtest.tape.spans import begins_a_loan, ends_a_loan

NOT_HELD = -1


class Exit(IntEnum):
    """How a loan leaves the performing balance."""

    PAID = 0
    DEFAULTED = 1
    REMOVED = 2
    UNSEEN = 3  # it is still open where its file ends


@dataclass(frozen=True)
class Amounts:
    """Cents of whole loans, each with the place of its pick and its month."""

    pick: Array
    month: Array
    cents: Array


@dataclass(frozen=True)
class Repaid(Amounts):
    """The principal in some whole loans' runs of payments: each loan's together, and in order."""

    months: Array

    @property
    def is_first(self) -> Array:
        """Which runs begin a loan's."""
        return begins_a_loan(self.pick)

    @property
    def is_last(self) -> Array:
        """Which runs end a loan's."""
        return ends_a_loan(self.pick)

    def take(self, which: Array) -> "Repaid":
        """The runs in a mask, or at some places."""
        return Repaid(self.pick[which], self.month[which], self.cents[which], self.months[which])


class Holdings:
    """Months are counted as in the book, and amounts are whole loans' cents.

    For each pick:
        bought, funded      its month of purchase, and the principal then
        left, exit          the month in which it left the performing balance, and its Exit
        leftover            the principal that was neither repaid nor forgiven by then
    """

    def __init__(self, pool: Pool) -> None:
        book = pool.book
        self.pool = pool
        self.book = book
        self.per_cent = pool.per_cent
        self.terms = book.tape.terms.take(pool.rows)
        self.months_left = self.terms.months_left
        self.bought = book.issued[pool.rows]
        self.funded = book.funded[pool.rows]
        self.seen_to = book.seen_to[pool.rows]
        self.last_month = int(book.seen_to.max())
        self.rebuilt = self._outcome("rebuilt").to_numpy()
        self.left, self.exit = self._exits()
        self._pick_in_row = np.full(len(book.tape), NOT_HELD, np.int32)
        self._pick_in_row[pool.rows] = np.arange(len(pool.rows))
        self.forgiven = self._forgiven()
        forgiven = np.bincount(self.forgiven.pick, self.forgiven.cents, len(pool.rows))
        self.leftover = book.unpaid[pool.rows] - forgiven

    def __len__(self) -> int:
        return len(self.bought)

    def _outcome(self, name: str) -> pl.Series:
        return self.book.tape.outcomes[name].gather(self.pool.rows)

    def _exits(self) -> tuple[Array, Array]:
        """They follow the money, whatever `data.default` counts as a default for a model."""
        book = self.book
        is_open = self.pool.is_open
        left = np.where(is_open, self.seen_to + 1, book.closed[self.pool.rows])
        exit = np.where(is_open, Exit.UNSEEN, Exit.PAID).astype(np.int8)

        removed = book.tape.status[self.pool.rows] == REMOVED
        if "ending" in book.tape.outcomes.columns:
            ends_so = (self._outcome("ending") == "removed").to_numpy()
            has_vanished = self.seen_to < self.last_month
            removed = ends_so & (removed | has_vanished | ~is_open)
        exit[removed] = Exit.REMOVED
        undated = np.flatnonzero(removed & is_open & self.rebuilt)  # totals never close these
        left[undated] = book.tape.ending_months[self.pool.rows[undated]] - book.origin

        # An open loan whose rebuilt payments have stopped is a default only in hindsight.
        stopped = self._outcome("stopped")
        defaulted = stopped.is_not_null().to_numpy() & ~(is_open & self.rebuilt) & ~removed
        exit[defaulted] = Exit.DEFAULTED
        left[defaulted] = stopped.filter(defaulted).to_numpy() - book.origin
        return np.maximum(left, self.bought + 1), exit

    def _forgiven(self) -> Amounts:
        outcomes = self.book.tape.outcomes
        if "changes" not in outcomes.columns:
            return Amounts(*np.zeros((3, 0), np.int64))
        changes = outcomes.select("changes", pick=self._pick_in_row).drop_nulls()
        changes = changes.filter(pl.col("pick") != NOT_HELD).explode("changes").unnest("changes")
        so_far = pl.col("forgiven")
        changes = changes.with_columns(cents=so_far - so_far.shift(fill_value=0).over("pick"))
        changes = changes.filter(pl.col("cents") != 0)
        pick = changes["pick"].to_numpy()
        month = changes["month"].to_numpy() - self.book.origin
        seen = month <= self.seen_to[pick]
        return Amounts(pick[seen], month[seen], changes["cents"].to_numpy()[seen])

    def picks_of(self, rows: Array) -> Array:
        """The place of the pick in each of these rows of the tape, or NOT_HELD."""
        return self._pick_in_row[rows]

    def by_month(self, pick: Array, month: Array, cents: Array) -> Array:
        """The pool's dollars in each of the book's months."""
        dollars = np.bincount(month, cents * self.per_cent[pick], self.book.width)
        return dollars.astype(np.float64, copy=False)

    def repaid(self) -> Iterator[Repaid]:
        """The picks' principal, a few whole loans at a time, so that memory is bounded.

        What a loan repays in its month of purchase counts in the next, its first in the pool.
        """
        for places, runs in self.book.tape.cash.find(self.pool.rows):
            month = runs.month.astype(np.intp) - self.book.origin
            yield Repaid(
                pick=runs.each_run(places),
                month=np.maximum(month, runs.each_run(self.bought[places] + 1)),
                cents=runs.principal.astype(np.float64),
                months=runs.months,
            )


def running_sums(values: Array, is_first: Array) -> Array:
    """Cumulative sums that start again at each loan's first value."""
    sums = np.cumsum(values)
    firsts = np.flatnonzero(is_first)
    before = sums[firsts] - values[firsts]
    return sums - np.repeat(before, np.diff(firsts, append=len(values)))
