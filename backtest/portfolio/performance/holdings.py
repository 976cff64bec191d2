"""A pool's loans, each followed from its purchase until it leaves the performing balance."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from backtest.money.terms import Terms
from backtest.months import Array
from backtest.portfolio.pool import Pool
from backtest.tape.core import REMOVED
from backtest.tape.partitions import Runs
from backtest.tape.spans import begins_a_loan, ends_a_loan

NOT_HELD = -1
Found = TypeVar("Found")


class Exit(IntEnum):
    """How a loan leaves the performing balance."""

    PAID = 0
    DEFAULTED = 1
    REMOVED = 2
    UNSEEN = 3  # it is still open where its file ends


@dataclass(frozen=True)
class ByPick:
    """Values that each have the place of a pick, in rising order, and a month."""

    pick: Array
    month: Array
    cents: Array  # or whatever else is counted

    def take(self, places: Array) -> "ByPick":
        """Those of some picks, which are numbered by their places here."""
        firsts = np.searchsorted(self.pick, places)
        counts = np.searchsorted(self.pick, places, side="right") - firsts
        at = np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        return ByPick(np.repeat(np.arange(len(places)), counts), self.month[at], self.cents[at])

    @classmethod
    def sorted(cls, pick: Array, month: Array, cents: Array) -> "ByPick":
        """From values in any order of picks. Those of loans that are NOT_HELD are left out."""
        order = np.argsort(pick, kind="stable")
        order = order[pick[order] != NOT_HELD]
        return cls(pick[order].astype(np.intp), month[order].astype(np.intp), cents[order])


@dataclass(frozen=True)
class Repaid:
    """The principal in some whole loans' runs of payments: each loan's together, and in order."""

    pick: Array
    month: Array
    cents: Array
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
        if which.dtype == bool:
            if which.all():
                return self
            which = np.flatnonzero(which)
        return Repaid(self.pick[which], self.month[which], self.cents[which], self.months[which])


@dataclass(frozen=True, kw_only=True, eq=False)
class Held:
    """Some picks. Months are counted as in the book, and amounts are whole loans' cents.

    For each pick:
        bought, funded      its month of purchase, and the principal then
        left, exit          the month in which it left the performing balance, and its Exit
        leftover            the principal that was neither repaid nor forgiven by then
        deferred            the principal that bears no interest
        by_age              whether its cash is booked by its age, and not by the calendar
    """

    origin: int
    width: int
    last_month: int
    terms: Terms
    forgiven: ByPick
    per_cent: Array
    bought: Array
    funded: Array
    left: Array
    exit: Array
    leftover: Array
    deferred: Array
    rebuilt: Array
    by_age: Array

    def __len__(self) -> int:
        return len(self.bought)

    def take(self, places: Array) -> "Held":
        """Some of them, with nothing of the others: it may be sent to another machine."""
        values = {field.name: getattr(self, field.name) for field in fields(Held)}
        by_pick = {name: each for name, each in values.items() if not isinstance(each, int)}
        return Held(**values | {name: each.take(places) for name, each in by_pick.items()})

    def by_month(self, pick: Array, month: Array, cents: Array) -> Array:
        """The pool's dollars in each of the book's months."""
        dollars = np.bincount(month, cents * self.per_cent[pick], self.width)
        return dollars.astype(np.float64, copy=False)


class Holdings(Held):
    """All of a pool's picks."""

    def __init__(self, pool: Pool) -> None:
        book = pool.book
        self.pool = pool
        self.book = book
        self.seen_to = book.seen_to[pool.rows]
        self._pick_in_row = np.full(len(book.tape), NOT_HELD, np.int32)
        self._pick_in_row[pool.rows] = np.arange(len(pool.rows))
        last_month = int(book.seen_to.max())
        rebuilt = self._outcome("rebuilt").to_numpy()
        by_age = np.zeros_like(rebuilt)
        if "by_age" in book.tape.outcomes.columns:
            by_age = self._outcome("by_age").fill_null(False).to_numpy()
        left, exit = self._exits(rebuilt, last_month)
        forgiven = self._forgiven()
        all_forgiven = np.bincount(forgiven.pick, forgiven.cents, len(pool.rows))
        super().__init__(
            origin=book.origin,
            width=book.width,
            last_month=last_month,
            terms=book.tape.terms.take(pool.rows),
            forgiven=forgiven,
            per_cent=pool.per_cent,
            bought=book.issued[pool.rows],
            funded=book.funded[pool.rows],
            left=left,
            exit=exit,
            leftover=book.unpaid[pool.rows] - all_forgiven,
            deferred=book.standing.deferred[pool.rows],
            rebuilt=rebuilt,
            by_age=by_age,
        )

    def _outcome(self, name: str) -> pl.Series:
        return self.book.tape.outcomes[name].gather(self.pool.rows)

    def _exits(self, rebuilt: Array, last_month: int) -> tuple[Array, Array]:
        """They follow the money, whatever `data.default` counts as a default for a model."""
        book = self.book
        is_open = self.pool.is_open
        left = np.where(is_open, self.seen_to + 1, book.closed[self.pool.rows])
        exit = np.where(is_open, Exit.UNSEEN, Exit.PAID).astype(np.int8)

        removed = book.tape.status[self.pool.rows] == REMOVED
        if "ending" in book.tape.outcomes.columns:
            ends_so = (self._outcome("ending") == "removed").to_numpy()
            has_vanished = self.seen_to < last_month
            removed = ends_so & (removed | has_vanished | ~is_open)
        exit[removed] = Exit.REMOVED
        undated = np.flatnonzero(removed & is_open & rebuilt)  # totals never close these
        left[undated] = book.tape.ending_months[self.pool.rows[undated]] - book.origin

        # An open loan whose rebuilt payments have stopped is a default only in hindsight.
        stopped = self._outcome("stopped")
        defaulted = stopped.is_not_null().to_numpy() & ~(is_open & rebuilt) & ~removed
        exit[defaulted] = Exit.DEFAULTED
        left[defaulted] = stopped.filter(defaulted).to_numpy() - book.origin
        return np.maximum(left, book.issued[self.pool.rows] + 1), exit

    def _forgiven(self) -> ByPick:
        outcomes = self.book.tape.outcomes
        if "changes" not in outcomes.columns:
            return ByPick(*np.zeros((3, 0), np.int64))
        changes = outcomes.select("changes", pick=self._pick_in_row).drop_nulls()
        changes = changes.filter(pl.col("pick") != NOT_HELD).explode("changes").unnest("changes")
        so_far = pl.col("forgiven")
        changes = changes.with_columns(cents=so_far - so_far.shift(fill_value=0).over("pick"))
        changes = changes.filter(pl.col("cents") != 0)
        pick = changes["pick"].to_numpy()
        month = changes["month"].to_numpy() - self.book.origin
        seen = month <= self.seen_to[pick]
        return ByPick.sorted(pick[seen], month[seen], changes["cents"].to_numpy()[seen])

    def picks_of(self, rows: Array) -> Array:
        """The place of the pick in each of these rows of the tape, or NOT_HELD."""
        return self._pick_in_row[rows]

    def map(self, work: Callable[..., Found], *by_pick: Any) -> Iterator[tuple[Array, Found]]:
        """`work(held, repaid, *by_pick)` for the picks in each partition, with their places."""
        cash = self.book.tape.cash
        return cash.map(partial(_with_repaid, work), self, *by_pick, rows=self.pool.rows)


def _with_repaid(work: Callable[..., Found], runs: Runs, held: Held, *by_pick: Any) -> Found:
    """What a loan repays in its month of purchase counts in the next, its first in the pool."""
    month = np.maximum(runs.month - held.origin, runs.each_run(held.bought.astype(np.intp) + 1))
    repaid = Repaid(runs.owner, month, runs.principal.astype(np.float64), runs.months)
    return work(held, repaid, *by_pick)


def running_sums(values: Array, is_first: Array) -> Array:
    """Cumulative sums that start again at each loan's first value."""
    sums = np.cumsum(values)
    firsts = np.flatnonzero(is_first)
    before = sums[firsts] - values[firsts]
    return sums - np.repeat(before, np.diff(firsts, append=len(values)))
