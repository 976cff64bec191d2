"""Notes pooled into monthly flows, in dollars: a row for each group and a column for each month."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from backtest.months import Array
from backtest.portfolio.book import CELLS, Book
from backtest.portfolio.groups import crossed
from backtest.portfolio.picks import Picks

ROUNDING_NOISE = 1e-11  # what a running sum leaves behind, as a share of its largest value


@dataclass(frozen=True)
class Projected:
    """What open loans have still to pay and to lose."""

    payments: Array
    fees: Array
    charged_off: Array
    recoveries: Array
    defaults: Array  # the number expected in each group

    @property
    def net(self) -> Array:
        """The cash that is expected, after fees."""
        return self.payments - self.fees + self.recoveries


@dataclass(frozen=True)
class Recoveries:
    """Amounts recovered, each with its month and the place of its pick."""

    pick: Array
    month: Array
    dollars: Array


class Pool:
    """A note is an unrounded fraction of a loan's cents, and fees are not rounded."""

    def __init__(
        self, book: Book, picks: Picks, group: Array | None = None, groups: int = 1
    ) -> None:
        """`group` numbers each pick's group."""
        self.book = book
        self.rows = picks.rows
        self.dollars = picks.dollars
        self.groups = groups
        self.group = np.zeros(len(self.rows), np.int64) if group is None else group.astype(np.int64)
        self.per_cent = picks.dollars / book.cost[self.rows]  # dollars for each cent of its loan

    @classmethod
    def by_issue_month(
        cls, book: Book, picks: Picks, group: Array | None = None, groups: int = 1
    ) -> "Pool":
        """A pool with a row for each of the book's months of issue, within each group given."""
        months = book.issue_month_count
        row = book.issued[picks.rows]
        if group is not None:
            row = row + months * group.astype(np.int64)
        return cls(book, picks, row, groups * months)

    def total(self, values: Array | None = None) -> Array:
        """The sum in each group of a value for each pick; by default, the number of picks."""
        return np.bincount(self.group, values, self.groups)

    def _dated(self, group: Array, month: Array, dollars: Array) -> Array:
        """Flows from amounts that each have a group and a month."""
        width = self.book.width
        flows = np.bincount((group * width + month).ravel(), dollars.ravel(), self.groups * width)
        return flows.astype(np.float64, copy=False).reshape(self.groups, width)

    @cached_property
    def _paid(self) -> Array:
        """Payments and fees, summed over the partitions of the tape.

        A run switches its payment on in its first month and off after its last. A running sum of
        those changes gives the flows, with no row for each loan and month.
        """
        book = self.book
        offset = self.group * book.width - book.origin
        changes = book.cash.changes(self.rows, offset, self.per_cent, self.groups * book.width)
        flows = np.cumsum(changes.reshape(2, self.groups, -1), axis=2)
        flows[np.abs(flows) <= ROUNDING_NOISE * np.abs(flows).max(axis=2, keepdims=True)] = 0
        return flows

    @cached_property
    def invested(self) -> Array:
        """What was paid for the picks, in their months of issue."""
        return self._dated(self.group, self.book.issued[self.rows], self.dollars)

    @property
    def payments(self) -> Array:
        """What borrowers paid, before fees."""
        return self._paid[0]

    @property
    def fees(self) -> Array:
        """Service fees on those payments."""
        return self._paid[1]

    @cached_property
    def recoveries(self) -> Array:
        """What came back after charge-offs, net of collection fees."""
        each = self.each_recovery
        return self._dated(self.group[each.pick], each.month, each.dollars)

    @cached_property
    def each_recovery(self) -> Recoveries:
        """The same, one by one."""
        table = self.book.tape.recoveries
        loan = table["loan"].to_numpy()
        # An account pools one month's picks at a time, so look only among the picks' own rows.
        first = self.rows.min(initial=len(self.book.tape))
        stop = self.rows.max(initial=0) + 1
        near = slice(*np.searchsorted(loan, [first, stop]))
        pick_in_row = np.full(max(stop - first, 0), -1)
        pick_in_row[self.rows - first] = np.arange(len(self.rows))
        pick = pick_in_row[loan[near] - first]
        held = table[near].filter(pick >= 0)
        pick = pick[pick >= 0]
        cents = (held["cents"] - held["fee"]).to_numpy()
        month = held["month"].to_numpy() - self.book.origin
        return Recoveries(pick, month, cents * self.per_cent[pick])

    @cached_property
    def principal(self) -> Array:
        """The principal that each pick bought, where `dollars` is what was paid for it."""
        return self.dollars * (self.book.funded[self.rows] / self.book.cost[self.rows])

    @cached_property
    def unpaid(self) -> Array:
        """Each pick's principal that has not come back: still owed, or charged off."""
        return self.book.unpaid[self.rows] * self.per_cent

    @cached_property
    def owed(self) -> Array:
        """What each open pick still owes. The rest of `unpaid` was charged off or forgiven."""
        return self.book.owed[self.rows] * self.per_cent

    @cached_property
    def is_open(self) -> Array:
        """Which picks are still to be valued."""
        return self.book.is_open[self.rows]

    @cached_property
    def charged_off(self) -> Array:
        """Principal lost, in the month that its loan closed or was valued."""
        month = np.where(self.is_open, self.book.valued_in[self.rows], self.book.closed[self.rows])
        return self._dated(self.group, month, self.unpaid - self.owed)

    @cached_property
    def received(self) -> Array:
        """Realised cash, after fees."""
        return self.payments - self.fees + self.recoveries

    @cached_property
    def projected(self) -> Projected:
        """The open picks' cash by the book's curves, and the recoveries still awaited."""
        book = self.book
        economics = book.tape.economics
        payments, fees, charged_off, recoveries = np.zeros((4, self.groups, book.width))
        defaults = np.zeros(self.groups)
        if book.projection is None:
            return Projected(payments, fees, charged_off, recoveries, defaults)

        # Picks that are alike and in one group make a cell, which is projected once.
        rows = self.rows[self.is_open]
        groups = self.group[self.is_open]
        examples, cell = crossed(book.alike[rows], groups)
        owed = np.bincount(cell, self.owed[self.is_open])
        loans = np.bincount(cell)
        size = CELLS // book.width
        for start in range(0, len(examples), size):
            own = slice(start, start + size)
            row = rows[examples[own]]
            group = groups[examples[own]]
            expected = book.expect(row)
            month = book.unseen[row] + np.arange(len(expected.payments))[:, None]
            lost_in = month + max(economics.default_delay_months - 1, 0)
            payments += self._dated(group, month, expected.payments * owed[own])
            fees += self._dated(group, month, expected.fees * owed[own])
            charged_off += self._dated(group, lost_in, expected.abandoned * owed[own])
            recovery = book.recovery(row)
            recovered = recovery.rate * expected.abandoned * owed[own]
            recoveries += self._dated(group, month + recovery.wait, recovered)
            defaults += np.bincount(group, expected.p_default * loans[own], self.groups)

        awaited = self.awaited_recoveries
        recoveries += self._dated(self.group[awaited.pick], awaited.month, awaited.dollars)
        return Projected(payments, fees, charged_off, recoveries, defaults)

    @property
    def awaited_recoveries(self) -> Recoveries:
        """What a projection still expects of the picks that were lately charged off."""
        economics = self.book.tape.economics
        pick = np.flatnonzero(self.book.awaits_recovery[self.rows])
        month = self.book.closed[self.rows[pick]] + economics.recovery_delay_months
        return Recoveries(pick, month, self.unpaid[pick] * economics.recovery_rate)

    def valued(self, method: str | None = None) -> Array:
        """Projected cash falls in its own month; a par or written-down value, in the last seen."""
        method = method or self.book.method
        if method == "projected":
            return self.projected.net
        worth = self.owed
        if method == "write-down":
            worth = worth * (1 - self.book.write_down[self.rows])
        return self._dated(self.group, self.book.valued_in[self.rows], worth)

    @cached_property
    def net(self) -> Array:
        """All that came back or is valued, less all that was invested."""
        return self.received + self.valued() - self.invested

    @cached_property
    def losses(self) -> Array:
        """Principal charged off, and that which the valuation expects to lose."""
        if self.book.method == "projected":
            return self.charged_off + self.projected.charged_off
        return self.charged_off + self.valued("par") - self.valued()

    @cached_property
    def net_losses(self) -> Array:
        """Each group's `losses` in all, less its recoveries, received and expected."""
        return self.losses.sum(axis=1) - self.with_projected("recoveries").sum(axis=1)

    def with_projected(self, name: Literal["fees", "recoveries"]) -> Array:
        """Realised fees or recoveries, plus those projected if the valuation counts them."""
        flows: Array = getattr(self, name)
        return flows + getattr(self.projected, name) if self.book.method == "projected" else flows
