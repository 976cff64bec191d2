"""How a pool's principal ran off, and is projected to: all that shocks and debt are priced from.

A default is dated by its first missed payment, since that is when its cash stops.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from backtest.config.scenarios import Curves
from backtest.money.expected import Expected
from backtest.months import Array
from backtest.portfolio.book import CELLS, Book
from backtest.portfolio.groups import crossed
from backtest.portfolio.pool import ROUNDING_NOISE, Pool, Recoveries
from backtest.portfolio.spreading import spread
from backtest.tape.partitions import Runs
from backtest.workers import once


@dataclass(frozen=True)
class Runoff:
    """Dollars with a column for each month, and a row for each month of purchase."""

    cash: Array  # payments after fees, and the value of any loans that are not projected
    performing: Array  # principal at the month's end, less that of loans that never pay again
    paused: Array  # the part of it that has missed two payments in a row
    stopped: Array  # principal that missed the first of all its remaining payments
    written_off: Array  # the part of that which was charged off in the same month
    prepaid: Array  # principal paid off early
    prepaid_cash: Array  # what that brought, after fees
    other_losses: Array  # forgiven or written down
    recoveries: Array  # here a row is the month in which the loan stopped

    @classmethod
    def empty(cls, book: Book) -> Self:
        """Zeros, to add to."""
        by_purchase = np.zeros((len(fields(cls)) - 1, book.issue_month_count, book.width))
        return cls(*by_purchase, recoveries=np.zeros((book.width, book.width)))  # type: ignore[misc]

    def __add__(self, other: Self) -> Self:
        """The sum, as wide as the wider."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(_padded_sum(*pair) for pair in pairs))


def _padded_sum(one: Array, other: Array) -> Array:
    total = np.zeros(np.maximum(one.shape, other.shape))
    for part in (one, other):
        total[: part.shape[0], : part.shape[1]] += part
    return total


def _add(table: Array, row: Array, month: Array, dollars: Array) -> None:
    place = row * table.shape[1] + month
    table += np.bincount(place.ravel(), dollars.ravel(), table.size).reshape(table.shape)


def _add_between(table: Array, row: Array, first: Array, stop: Array, dollars: Array) -> None:
    """Add the same dollars in each month from `first` to the one before `stop`."""
    changes = np.zeros_like(table)
    _add(changes, row, np.minimum(first, stop), dollars)
    _add(changes, row, stop, -dollars)
    table += _running_sums(changes)


def _running_sums(changes: Array) -> Array:
    sums = np.cumsum(changes, axis=1)
    sums[np.abs(sums) <= ROUNDING_NOISE * np.abs(changes).max(axis=1, keepdims=True)] = 0
    return sums


@dataclass(frozen=True)
class _OpenCells:
    """Open picks that share a projection, a month of purchase and a first missed payment."""

    rows: Array  # a loan of each cell
    owed: Array
    missed_from: Array  # no later than its first unseen month


class Runoffs:
    """A pool's runoff under any curves. Its real history is pooled only once."""

    def __init__(self, pool: Pool) -> None:
        """`pool` has a group for each month of issue."""
        self.pool = pool
        self.book = pool.book
        self._found: dict[Curves, Runoff] = {}

    def under(self, own: Curves | None = None) -> Runoff:
        """By the book's valuation, or with a scenario's curves in its place."""
        valuation = self.book.valuation.under(own or Curves())
        if valuation not in self._found:
            projects = valuation.method == "projected"
            rest = self._projected(self.book.valued_by(valuation)) if projects else self._valued()
            self._found[valuation] = self._history + rest
        return self._found[valuation]

    @once
    def _history(self) -> Runoff:
        """All that is real. Open loans leave it in their first unseen month."""
        pool = self.pool
        book = self.book
        conduct = book.conduct
        rows = pool.rows
        runoff = Runoff.empty(book)
        runoff.cash[:] = pool.payments - pool.fees

        early = np.flatnonzero(pool.of_picks(conduct.prepaid) != 0)
        loans = rows[early]
        per_cent = pool.per_cent[early]
        when = pool.group[early], conduct.last_paid[loans]
        _add(runoff.prepaid, *when, conduct.prepaid[loans] * per_cent)
        kept = per_cent * (1 - book.tape.economics.service_fee)
        _add(runoff.prepaid_cash, *when, conduct.prepaid_cash[loans] * kept)

        lost = np.flatnonzero(~pool.is_open & pool.of_picks(book.unpaid != 0))
        loans = rows[lost]
        unpaid = book.unpaid[loans] * pool.per_cent[lost]
        stopped_in = self._stopped_in(loans)
        _add(runoff.stopped, pool.group[lost], stopped_in, unpaid)
        at_once = np.where(stopped_in == book.closed[loans], unpaid, 0)
        _add(runoff.written_off, pool.group[lost], stopped_in, at_once)
        self._add_recoveries(runoff, pool.each_recovery)

        held = np.flatnonzero(pool.is_open & pool.of_picks(book.unpaid != book.owed))
        loans = rows[held]
        forgiven = (book.unpaid[loans] - book.owed[loans]) * pool.per_cent[held]
        _add(runoff.other_losses, pool.group[held], book.valued_in[loans], forgiven)

        changes = -self._principal_repaid() - runoff.stopped - runoff.other_losses
        changes[np.diag_indices(pool.groups)] += pool.total(pool.principal)
        cells = self._cells
        _add(changes, book.issued[cells.rows], book.unseen[cells.rows], -cells.owed)
        runoff.performing[:] = _running_sums(changes)
        self._add_pauses(runoff)
        return runoff

    def _stopped_in(self, rows: Array) -> Array:
        book = self.book
        latest = np.where(book.is_open[rows], book.unseen[rows], book.closed[rows])
        return np.minimum(book.conduct.missed_from[rows], latest)

    def _add_recoveries(self, runoff: Runoff, each: Recoveries) -> None:
        stopped_in = self._stopped_in(self.pool.rows[each.pick])
        _add(runoff.recoveries, stopped_in, each.month, each.dollars)

    def _add_pauses(self, runoff: Runoff) -> None:
        pauses = self.book.conduct.pauses
        if len(pauses.loan):
            per_cent = np.bincount(self.pool.rows, self.pool.per_cent, len(self.book.tape))
            dollars = pauses.owed * per_cent[pauses.loan]
            bought = self.book.issued[pauses.loan]
            _add_between(runoff.paused, bought, pauses.missed_from + 1, pauses.resumed, dollars)

    def _principal_repaid(self) -> Array:
        pool = self.pool
        book = self.book
        repaid = np.zeros((pool.groups, book.width))
        rate = pool.of_picks(book.tape.terms.annual_rate)
        by_loan = pool.group + book.origin, rate, pool.per_cent
        for _, (first, flows) in book.tape.cash.map(_principal, *by_loan, rows=pool.rows):
            row = first - book.origin + np.arange(len(flows))[:, None]
            _add(repaid, row, np.minimum(row + np.arange(flows.shape[1]), book.width - 1), flows)
        return repaid

    @once
    def _cells(self) -> _OpenCells:
        held = self.pool.open_picks
        rows = held.rows
        missed_from = self._stopped_in(rows)
        behind = self.book.unseen[rows] - missed_from
        examples, cell = crossed(self.book.alike[rows], behind)
        owed = np.bincount(cell, held.owed, len(examples))
        return _OpenCells(rows[examples], owed, missed_from[examples])

    def _valued(self) -> Runoff:
        """Open loans at par or written down: as if sold in the last month seen."""
        book = self.book
        cells = self._cells
        runoff = Runoff.empty(book)
        runoff.cash[:] = self.pool.valued()
        runoff.other_losses[:] = self.pool.valued("par") - runoff.cash
        runoff.performing[:] = -self.pool.valued("par")
        paused = cells.missed_from + 1, book.valued_in[cells.rows]
        _add_between(runoff.paused, book.issued[cells.rows], *paused, cells.owed)
        return runoff

    def _projected(self, book: Book) -> Runoff:
        runoff = Runoff.empty(book)
        if book.projection is None:
            return runoff
        self._add_recoveries(runoff, self.pool.awaited_recoveries)
        cells = self._cells
        size = CELLS // book.width
        for start in range(0, len(cells.rows), size):
            own = slice(start, start + size)
            _add_projected(runoff, book, cells.rows[own], cells.owed[own], cells.missed_from[own])
        return runoff


def _principal(runs: Runs, bought: Array, rate: Array, per_cent: Array) -> tuple[int, Array]:
    """The first month of purchase, and for each from then on the principal repaid at each age."""
    first = int(bought.min())
    bought = runs.each_run(bought)
    dollars = runs.principal * runs.each_run(per_cent)
    age = runs.month - bought
    return first, spread(bought - first, age, runs.months, dollars, runs.each_run(rate))


def _add_projected(
    runoff: Runoff, book: Book, rows: Array, owed: Array, missed_from: Array
) -> None:
    expected = book.expect(rows)
    bought = book.issued[rows]
    unseen = book.unseen[rows]
    month = unseen + np.arange(len(expected.payments))[:, None]
    performing, prepaid, prepaid_cash = _balances(book, rows, expected)
    kept = 1 - book.tape.economics.service_fee
    _add(runoff.cash, bought, month, (expected.payments - expected.fees) * owed)
    _add(runoff.performing, bought, month, performing * owed)
    _add(runoff.prepaid, bought, month, prepaid * owed)
    _add(runoff.prepaid_cash, bought, month, prepaid_cash * owed * kept)

    # A late loan that is to default at once had stopped already, and the rest of it had paused.
    stopped = expected.abandoned * owed
    stopped_in = np.vstack([missed_from, month[1:]])
    _add(runoff.stopped, bought, stopped_in, stopped)
    _add_between(runoff.performing, bought, missed_from, unseen, -stopped[0])
    _add_between(runoff.paused, bought, missed_from + 1, unseen, owed - stopped[0])
    recovery = book.recovery(rows)
    _add(runoff.recoveries, stopped_in, month + recovery.wait, stopped * recovery.rate)


def _balances(book: Book, rows: Array, expected: Expected) -> Array:
    """For each dollar owed, by month: the closing principal, the principal prepaid and its cash.

    Whatever is expected beyond the scheduled payments is that of loans that pay off.
    """
    terms = book.terms_now(rows)
    deferred = book.deferred_share[rows]
    bearing = 1 - deferred
    months_left = terms.months_left
    found = np.zeros((3, *expected.payments.shape))
    performing, prepaid, prepaid_cash = found
    alive = np.ones(len(rows))
    for month, due in enumerate(terms.schedule(len(expected.payments))):
        goes_on = month < months_left - 1
        owed = np.where(goes_on, bearing * due.owed + deferred, 1)
        payoff = np.where(goes_on, bearing * due.payoff + deferred, 1)
        paying = np.where(goes_on, alive - expected.abandoned[month] / owed, 0)
        early = expected.payments[month] - paying * bearing * due.payment
        pays_off = np.clip(early / payoff, 0, np.maximum(paying, 0))
        alive = paying - pays_off
        owed_after = np.minimum(payoff, 1)  # the rest is a bullet's interest
        performing[month] = alive * owed_after
        prepaid[month] = pays_off * owed_after
        prepaid_cash[month] = pays_off * payoff
    return found
