"""Notes pooled into monthly flows, in dollars: a row for each group and a column for each month."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from backtest.months import Array
from backtest.portfolio.book import Book
from backtest.portfolio.groups import crossed
from backtest.portfolio.picks import Picks

CELLS, SLICE_PICKS = 300_000, 40_000


@dataclass(frozen=True)
class Projected:
    payments: Array
    fees: Array
    charged_off: Array
    recoveries: Array
    defaults: Array  # the number expected in each group

    @property
    def net(self) -> Array:
        net: Array = self.payments - self.fees + self.recoveries
        return net


class Pool:
    """A note is an unrounded fraction of a loan's cents, and fees are not rounded."""

    def __init__(
        self, book: Book, picks: Picks, group: Array | None = None, groups: int = 1
    ) -> None:
        """`group` numbers each pick's group."""
        self.book, self.rows, self.dollars, self.groups = book, picks.rows, picks.dollars, groups
        self.group = np.zeros(len(self.rows), np.int64) if group is None else group.astype(np.int64)
        self.per_cent = picks.dollars / book.funded[self.rows]

    @classmethod
    def by_issue_month(cls, book: Book, picks: Picks) -> "Pool":
        return cls(book, picks, book.issued[picks.rows], int(book.issued[-1]) + 1)

    def total(self, values: Array | None = None) -> Array:
        """The sum in each group of a value for each pick; by default, the number of picks."""
        return np.bincount(self.group, values, self.groups)

    def _dated(self, group: Array, month: Array, dollars: Array) -> Array:
        width = self.book.width
        flows = np.bincount((group * width + month).ravel(), dollars.ravel(), self.groups * width)
        return flows.astype(np.float64, copy=False).reshape(self.groups, width)

    @cached_property
    def _paid(self) -> Array:
        """Payments and fees. A run switches its payment on and off, so needs no row a month."""
        book, size = self.book, self.groups * self.book.width
        changes = np.zeros((2, size))
        for start in range(0, len(self.rows), SLICE_PICKS):
            own = slice(start, start + SLICE_PICKS)
            runs = book.runs_of(self.rows[own])
            first = np.repeat(self.group[own] * book.width, runs.counts) + runs.start
            stop, per_cent = first + runs.months, np.repeat(self.per_cent[own], runs.counts)
            for total, cents in zip(changes, (runs.cents, runs.fee), strict=True):
                dollars = cents * per_cent
                total += np.bincount(first, dollars, size) - np.bincount(stop, dollars, size)
        flows = np.cumsum(changes.reshape(2, self.groups, -1), axis=2)
        flows[np.abs(flows) <= 1e-11 * np.abs(flows).max(axis=2, keepdims=True)] = 0
        return flows

    @cached_property
    def invested(self) -> Array:
        return self._dated(self.group, self.book.issued[self.rows], self.dollars)

    @property
    def payments(self) -> Array:
        return self._paid[0]

    @property
    def fees(self) -> Array:
        return self._paid[1]

    @cached_property
    def recoveries(self) -> Array:
        """Net of collection fees."""
        table, book = self.book.tape.recoveries, self.book
        loan = table["loan"].to_numpy()
        first, stop = self.rows.min(initial=len(book.tape)), self.rows.max(initial=0) + 1
        near = slice(*np.searchsorted(loan, [first, stop]))
        pick = np.full(max(stop - first, 0), -1)
        pick[self.rows - first] = np.arange(len(self.rows))
        pick, table = pick[loan[near] - first], table[near]
        held = pick >= 0
        cents, month = (
            (table["cents"] - table["fee"]).to_numpy()[held],
            table["month"].to_numpy()[held],
        )
        return self._dated(
            self.group[pick[held]], month - book.origin, cents * self.per_cent[pick[held]]
        )

    @cached_property
    def unpaid(self) -> Array:
        """Each pick's principal that has not come back: still owed, or charged off."""
        unpaid: Array = self.book.unpaid[self.rows] * self.per_cent
        return unpaid

    @cached_property
    def owed(self) -> Array:
        """What each open pick still owes. The rest of `unpaid` was charged off or forgiven."""
        owed: Array = self.book.owed[self.rows] * self.per_cent
        return owed

    @cached_property
    def is_open(self) -> Array:
        return self.book.is_open[self.rows]

    @cached_property
    def charged_off(self) -> Array:
        month = np.where(self.is_open, self.book.valued_in[self.rows], self.book.closed[self.rows])
        return self._dated(self.group, month, self.unpaid - self.owed)

    @cached_property
    def received(self) -> Array:
        received: Array = self.payments - self.fees + self.recoveries
        return received

    @cached_property
    def projected(self) -> Projected:
        book, terms = self.book, self.book.tape.terms
        flows, defaults = np.zeros((4, self.groups, book.width)), np.zeros(self.groups)
        rows, group = self.rows[self.is_open], self.group[self.is_open]
        if book.projection and len(rows):
            example, cell = crossed(book.alike[rows], group)
            owed, loans = np.bincount(cell, self.owed[self.is_open]), np.bincount(cell)
            size = CELLS // book.width
            for own in (slice(start, start + size) for start in range(0, len(example), size)):
                row, at = rows[example[own]], group[example[own]]
                age = book.unseen[row] - 1 - book.issued[row]
                rate = book.standing.annual_rate[row]
                expected = book.projection.expect(row, age, rate, book.deferred_share[row])
                month = book.unseen[row] + np.arange(len(expected.payments))[:, None]
                flows[0] += self._dated(at, month, expected.payments * owed[own])
                flows[1] += self._dated(at, month, expected.fees * owed[own])
                lost_in = month + max(terms.default_delay_months - 1, 0)
                flows[2] += self._dated(at, lost_in, expected.abandoned * owed[own])
                defaults += np.bincount(at, expected.p_default * loans[own], self.groups)
        if book.projection:
            waiting = self.unpaid * book.awaits_recovery[self.rows]
            lost = flows[2] + self._dated(self.group, book.closed[self.rows], waiting)
            flows[3] = terms.recovery_rate * np.roll(lost, terms.recovery_delay_months, axis=1)
        return Projected(flows[0], flows[1], flows[2], flows[3], defaults)

    def valued(self, method: str | None = None) -> Array:
        """Projected cash falls in its own month; a par or written-down value, on the as-of date."""
        method, book = method or self.book.method, self.book
        if method == "projected":
            return self.projected.net
        worth = self.owed * (1 - book.write_down[self.rows] * (method != "par"))
        return self._dated(self.group, book.valued_in[self.rows], worth)

    @cached_property
    def net(self) -> Array:
        net: Array = self.received + self.valued() - self.invested
        return net

    @cached_property
    def losses(self) -> Array:
        """Principal charged off, and that which the valuation expects to lose."""
        if self.book.method == "projected":
            losses: Array = self.charged_off + self.projected.charged_off
        else:
            losses = self.charged_off + self.valued("par") - self.valued()
        return losses

    def with_projected(self, name: str) -> Array:
        """Realised `fees` or `recoveries`, plus those projected if the valuation counts them."""
        flows: Array = getattr(self, name)
        return flows + getattr(self.projected, name) if self.book.method == "projected" else flows
