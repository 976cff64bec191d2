"""The principal that a portfolio holds, as its investor knew it on each day of buying.

Cash that was rebuilt from totals shows when a loan stopped paying long before anyone was told, so
it is never read here. Such a loan is held at its scheduled balance until its outcome is published.
A loan with real records is held at its last published balance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.money.speeds import scheduled_balance
from backtest.months import Array, first_days
from backtest.portfolio.groups import crossed
from backtest.tape.core import DEFAULTED, Tape
from backtest.tape.partitions import Runs
from backtest.tape.storing import Columns, InMemory, Store
from backtest.workers import once

NEVER = np.iinfo(np.int32).max  # as a day or a month


class Balances:
    """What could be known of each loan's balance. Days and months are numbered from 1970."""

    def __init__(self, tape: Tape) -> None:
        self.tape = tape

    @once
    def is_recorded(self) -> Array:
        """Which loans have real payment records."""
        return ~self.tape.outcomes["rebuilt"].to_numpy()

    @once
    def gone_on(self) -> Array:
        """The day on which each loan was known to have ended."""
        tape = self.tape
        known = _day_numbers(tape.published(tape.outcomes["known"]))
        # A recorded loan may be labelled a default while it goes on paying.
        labelled = np.flatnonzero(self.is_recorded & (tape.status == DEFAULTED))
        closed = tape.outcomes["closed"].gather(labelled)
        shown = _day_numbers(first_days(closed.fill_null(0).to_numpy() + 1 + tape.lag_months))
        shown[closed.is_null().to_numpy()] = NEVER
        known[labelled] = np.maximum(known[labelled], shown)
        return known

    def scheduled(self, rows: Array, unseen_month: int) -> Array:
        """The share of each loan that is still owed if it paid on time before this month."""
        examples, kind_of = self._kinds
        kind = kind_of[rows]
        first = int(kind.min(initial=len(examples)))
        near = examples[first : int(kind.max(initial=0)) + 1]
        if len(near) >= len(rows):
            return self._scheduled(rows, unseen_month)
        return self._scheduled(near, unseen_month)[kind - first]

    def _scheduled(self, rows: Array, unseen_month: int) -> Array:
        paid = np.maximum(unseen_month - 1 - self.tape.issue_months[rows], 0)
        return scheduled_balance(self.tape.terms.take(rows), paid)

    @once
    def _kinds(self) -> tuple[Array, Array]:
        """A loan for each month of issue and schedule, the earliest first, and each loan's kind."""
        terms = self.tape.terms
        rate = pl.Series(terms.annual_rate).rank("dense").to_numpy()
        shape = terms.term_months, terms.age_months, terms.repayment
        return crossed(self.tape.issue_months, *shape, rate)

    @once
    def records(self) -> list["_Records"]:
        """The real payments of each partition, by month. They last a month each."""
        store = Store()
        found = self.tape.cash.map(_by_month, rows=np.flatnonzero(self.is_recorded))
        return [_Records(month, starts, store.keep(own)) for _, (month, starts, own) in found]


@dataclass(frozen=True)
class _Records:
    """Each payment's `loan` and `principal`, in order of month."""

    month: Array  # each that has payments
    starts: Array  # where each month's begin, and where the last month's end
    columns: Columns

    def add_to(self, repaid: Array, first: int, stop: int) -> None:
        """Add what each loan repaid in the months from `first`, and before `stop`."""
        own = slice(*self.starts[np.searchsorted(self.month, [first, stop])])
        if own.start < own.stop:
            principal = self.columns.read("principal", own).astype(np.int64)
            np.add.at(repaid, self.columns.read("loan", own), principal)


def _by_month(runs: Runs) -> tuple[Array, Array, InMemory]:
    order = np.argsort(runs.month, kind="stable")
    month, counts = np.unique(runs.month, return_counts=True)
    columns = {"loan": runs.loan[order].astype(np.int32), "principal": runs.principal[order]}
    return month, np.append(0, np.cumsum(counts)), InMemory(columns)


class Outstanding:
    """Principal in cents: in all, and in each group of each grouping. Days must not go back.

    Every sum is taken in the order of the tape, so its last bits cannot depend on later loans.
    """

    def __init__(self, balances: Balances, groupings: Sequence[Array]) -> None:
        """A grouping has a number for each of the tape's loans."""
        self.total = 0.0
        self.by_group = [np.zeros(int(groups.max(initial=0)) + 1) for groups in groupings]
        self._balances = balances
        self._groupings = groupings
        self._month: int | None = None
        self._unread_month = -NEVER
        self._rows = [np.empty(0, np.int64)]
        self._bought = [np.empty(0)]
        self._ending_rows = np.empty(0, np.int64)  # the loans that will be gone within the month
        self._ending_cents = np.empty(0)
        self._loans_bought = 0
        self._cents_bought = 0.0

    @property
    def mean_loan(self) -> float:
        """The mean principal of all the purchases so far."""
        return self._cents_bought / max(self._loans_bought, 1)

    def move_to(self, day: np.datetime64) -> None:
        """Take in all that was published by this day."""
        month = int(day.astype("datetime64[M]").astype(int))
        if month != self._month:
            self._revalue(month)
        gone = self._balances.gone_on[self._ending_rows] <= day.astype(int)
        if gone.any():
            self._count(self._ending_rows[gone], -self._ending_cents[gone])
            self._ending_rows = self._ending_rows[~gone]
            self._ending_cents = self._ending_cents[~gone]

    def add(self, rows: Array, cents: Array) -> None:
        """Hold so much principal of each of these loans."""
        order = np.argsort(rows)  # each month's revaluing then reads the tape from front to back
        rows, cents = rows[order], cents[order]
        self._loans_bought += len(rows)
        self._cents_bought += float(cents.sum())
        self._rows.append(rows)
        self._bought.append(cents)
        self._hold(rows, cents)

    def _revalue(self, month: int) -> None:
        self._month = month
        rows = np.concatenate(self._rows)
        kept = np.flatnonzero(self._balances.gone_on[rows] > _first_day_number(month))
        rows = rows[kept]
        bought = np.concatenate(self._bought)[kept]
        self._rows = [rows]
        self._bought = [bought]
        self.total = 0.0
        for held in self.by_group:
            held[:] = 0
        self._ending_rows = rows[:0]
        self._ending_cents = bought[:0]
        self._hold(rows, bought * self._owed(rows, month - self._balances.tape.lag_months))

    def _hold(self, rows: Array, cents: Array) -> None:
        assert self._month is not None
        self._count(rows, cents)
        ending = np.flatnonzero(self._balances.gone_on[rows] < _first_day_number(self._month + 1))
        self._ending_rows = np.append(self._ending_rows, rows[ending])
        self._ending_cents = np.append(self._ending_cents, cents[ending])

    def _count(self, rows: Array, cents: Array) -> None:
        self.total += float(cents.sum())
        for groups, held in zip(self._groupings, self.by_group, strict=True):
            held += np.bincount(groups[rows], cents, len(held))

    def _owed(self, rows: Array, unseen_month: int) -> Array:
        """The share of each loan that was owed, going by the months before this one."""
        is_recorded = self._balances.is_recorded[rows]
        if not is_recorded.any():
            return self._balances.scheduled(rows, unseen_month)
        owed = np.empty(len(rows))
        owed[~is_recorded] = self._balances.scheduled(rows[~is_recorded], unseen_month)
        owed[is_recorded] = self._recorded(rows[is_recorded], unseen_month)
        return owed

    def _recorded(self, rows: Array, unseen_month: int) -> Array:
        """Read on through the records, from where the last month's reading stopped."""
        repaid = self._repaid
        for records in self._balances.records:
            records.add_to(repaid, self._unread_month, unseen_month)
        self._unread_month = unseen_month
        funded = self._balances.tape.outcomes["funded"].to_numpy()
        owed: Array = np.maximum(1 - repaid[rows] / funded[rows], 0)
        return owed

    @once
    def _repaid(self) -> Array:
        """Each loan's principal in the records that have been read."""
        return np.zeros(len(self._balances.tape), np.int64)


def _day_numbers(days: pl.Series) -> Array:
    return days.to_physical().fill_null(NEVER).to_numpy(writable=True)


def _first_day_number(month: int) -> int:
    return int(np.datetime64(month, "M").astype("datetime64[D]").astype(int))
