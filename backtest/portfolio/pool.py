"""Notes pooled into monthly flows, in dollars: a row for each group and a column for each month."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from backtest.months import Array
from backtest.portfolio.book import Book
from backtest.portfolio.picks import Picks
from backtest.portfolio.prospects import Projected
from backtest.workers import once

ROUNDING_NOISE = 1e-11  # what a running sum leaves behind, as a share of its largest value
RECOVERY_COLUMNS = ("cents", "fee", "month")


@dataclass(frozen=True)
class Recoveries:
    """Amounts recovered, each with its month and the place of its pick."""

    pick: Array
    month: Array
    dollars: Array


@dataclass(frozen=True)
class OpenPicks:
    """Picks that are still to be valued, with the dollars that each owes."""

    rows: Array
    group: Array
    owed: Array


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
        if group is None:
            group = np.zeros(len(self.rows), np.int64)
        self.group = group.astype(np.int64, copy=False)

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

    def of_picks(self, by_loan: Array) -> Array:
        """The picks' entries in an array that has one for each of the book's loans. Read only."""
        return by_loan[self._where]

    @once
    def _where(self) -> Array | slice:
        """Buy-all's rows are often a range, and a slice copies nothing."""
        rows = self.rows
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all():
            return slice(rows[0], rows[-1] + 1)
        return rows

    @once
    def per_cent(self) -> Array:
        """Each pick's dollars for a cent of its loan."""
        return self.dollars / self.of_picks(self.book.cost)

    def total(self, values: Array | None = None) -> Array:
        """The sum in each group of a value for each pick; by default, the number of picks."""
        return np.bincount(self.group, values, self.groups)

    def _dated(self, group: Array, month: Array, dollars: Array) -> Array:
        """Flows from amounts that each have a group and a month."""
        width = self.book.width
        flows = np.bincount((group * width + month).ravel(), dollars.ravel(), self.groups * width)
        return flows.astype(np.float64, copy=False).reshape(self.groups, width)

    @once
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

    @once
    def invested(self) -> Array:
        """What was paid for the picks, in their months of issue."""
        return self._dated(self.group, self.of_picks(self.book.issued), self.dollars)

    @property
    def payments(self) -> Array:
        """What borrowers paid, before fees."""
        return self._paid[0]

    @property
    def fees(self) -> Array:
        """Service fees on those payments."""
        return self._paid[1]

    @once
    def recoveries(self) -> Array:
        """What came back after charge-offs, net of collection fees."""
        each = self.each_recovery
        return self._dated(self.group[each.pick], each.month, each.dollars)

    @once
    def each_recovery(self) -> Recoveries:
        """The same, one by one."""
        table = self.book.tape.recoveries
        loan = table["loan"].to_numpy()
        # An account pools one month's picks at a time, so look only among the picks' own rows.
        first = self.rows.min(initial=len(self.book.tape))
        stop = self.rows.max(initial=0) + 1
        near = slice(*np.searchsorted(loan, np.array([first, stop], loan.dtype)))
        pick_in_row = np.full(max(stop - first, 0), -1, np.int32)
        pick_in_row[self.rows - first] = np.arange(len(self.rows), dtype=np.int32)
        pick = pick_in_row[loan[near] - first]
        held = np.flatnonzero(pick >= 0)
        pick = pick[held].astype(np.intp)
        cents, fee, month = (table[name].to_numpy()[near][held] for name in RECOVERY_COLUMNS)
        cents = cents - fee
        month = month - self.book.origin
        return Recoveries(pick, month, cents * self.per_cent[pick])

    @once
    def principal(self) -> Array:
        """The principal that each pick bought, where `dollars` is what was paid for it."""
        return self.dollars * (self.of_picks(self.book.funded) / self.of_picks(self.book.cost))

    @property
    def unpaid(self) -> Array:
        """Each pick's principal that has not come back: still owed, or charged off."""
        return self.of_picks(self.book.unpaid) * self.per_cent

    @property
    def owed(self) -> Array:
        """What each open pick still owes. The rest of `unpaid` was charged off or forgiven."""
        return self.of_picks(self.book.owed) * self.per_cent

    @once
    def is_open(self) -> Array:
        """Which picks are still to be valued."""
        return self.of_picks(self.book.is_open)

    @property
    def open_picks(self) -> OpenPicks:
        """Those picks alone."""
        at = np.flatnonzero(self.is_open)
        rows = self.rows[at]
        return OpenPicks(rows, self.group[at], self.book.owed[rows] * self.per_cent[at])

    @once
    def charged_off(self) -> Array:
        """Principal lost, in the month that its loan closed or was valued."""
        book = self.book
        lost = np.flatnonzero(self.of_picks(book.unpaid) != self.of_picks(book.owed))
        rows = self.rows[lost]
        month = np.where(book.is_open[rows], book.valued_in[rows], book.closed[rows])
        cents = book.unpaid[rows] - book.owed[rows]
        return self._dated(self.group[lost], month, cents * self.per_cent[lost])

    @once
    def received(self) -> Array:
        """Realised cash, after fees."""
        return self.payments - self.fees + self.recoveries

    @once
    def projected(self) -> Projected:
        """The open picks' cash by the book's curves, and the recoveries still awaited."""
        book = self.book
        if book.projection is None:
            return Projected.zeros(self.groups, book.width)
        held = self.open_picks
        projected = book.project(held.rows, held.owed, held.group, self.groups)
        awaited = self.awaited_recoveries
        if len(awaited.pick):
            group = self.group[awaited.pick]
            projected.recoveries[:] += self._dated(group, awaited.month, awaited.dollars)
        return projected

    @property
    def awaited_recoveries(self) -> Recoveries:
        """What a projection still expects of the picks that were lately charged off."""
        economics = self.book.tape.economics
        pick = np.flatnonzero(self.of_picks(self.book.awaits_recovery))
        month = self.book.closed[self.rows[pick]] + economics.recovery_delay_months
        unpaid = self.book.unpaid[self.rows[pick]] * self.per_cent[pick]
        return Recoveries(pick, month, unpaid * economics.recovery_rate)

    def valued(self, method: str | None = None) -> Array:
        """Projected cash falls in its own month; a par or written-down value, in the last seen."""
        method = method or self.book.method
        if method == "projected":
            return self.projected.net
        return self._written_down if method == "write-down" else self._at_par

    @once
    def _at_par(self) -> Array:
        held = self.open_picks
        return self._dated(held.group, self.book.valued_in[held.rows], held.owed)

    @once
    def _written_down(self) -> Array:
        held = self.open_picks
        worth = held.owed * (1 - self.book.write_down[held.rows])
        return self._dated(held.group, self.book.valued_in[held.rows], worth)

    @once
    def net(self) -> Array:
        """All that came back or is valued, less all that was invested."""
        return self.received + self.valued() - self.invested

    @once
    def losses(self) -> Array:
        """Principal charged off, and that which the valuation expects to lose."""
        if self.book.method == "projected":
            return self.charged_off + self.projected.charged_off
        return self.charged_off + self.valued("par") - self.valued()

    @once
    def net_losses(self) -> Array:
        """Each group's `losses` in all, less its recoveries, received and expected."""
        return self.losses.sum(axis=1) - self.with_projected("recoveries").sum(axis=1)

    def with_projected(self, name: Literal["fees", "recoveries"]) -> Array:
        """Realised fees or recoveries, plus those projected if the valuation counts them."""
        flows: Array = getattr(self, name)
        return flows + getattr(self.projected, name) if self.book.method == "projected" else flows
