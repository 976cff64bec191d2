"""What each note received and is worth, where a pool has only the sums of groups."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from backtest.money import streams
from backtest.money.expected import Expected
from backtest.money.returns import DUST, WIPED_OUT_BELOW, irr
from backtest.money.streams import Runs, Tails
from backtest.months import Array
from backtest.portfolio.book import Book
from backtest.portfolio.groups import crossed
from backtest.portfolio.own_curves import Recovery
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.workers import in_threads, once

CHUNK_CELLS = 8_000_000  # of notes times the book's months
USUAL_YIELD = 0.8  # of a loan's rate: where the search for its IRR starts
Found = TypeVar("Found")


class Notes:
    """Some picks' cash in dollars, note by note. It adds up to that of their `Pool`."""

    def __init__(self, book: Book, picks: Picks, method: str | None = None) -> None:
        """`method` values the open loans; by default, as the book does."""
        self.book = book
        self.picks = picks
        self.count = len(picks.rows)
        self.issued = book.issued[picks.rows]
        self._pool = Pool(book, picks)
        self._projects = (method or book.method) == "projected" and book.projection is not None
        self._open = np.flatnonzero(self._pool.is_open)

    @once
    def _recovered(self) -> Runs:
        each = self._pool.each_recovery
        return Runs.single(each.pick, each.month - self.issued[each.pick], each.dollars)

    @once
    def _received(self) -> Runs:
        parts = [self._recovered]
        for paid in self.book.cash.runs_of(self.picks.rows):
            age = paid.month - self.book.origin - self.issued[paid.owner]
            dollars = (paid.cents - paid.fee) * self._pool.per_cent[paid.owner]
            parts.append(Runs(paid.owner, age, paid.months, dollars))
        return Runs.joined(parts)

    @once
    def _valued_at_once(self) -> Runs:
        """Open loans at par or written down; under a projection, the recoveries still awaited."""
        book = self.book
        rows = self.picks.rows
        if self._projects:
            awaited = self._pool.awaited_recoveries
            age = awaited.month - self.issued[awaited.pick]
            return Runs.single(awaited.pick, age, awaited.dollars)
        owner = self._open
        month = book.valued_in[rows[owner]]
        dollars = self._pool.owed[owner]
        if book.method == "write-down":
            dollars = dollars * (1 - book.write_down[rows[owner]])
        return Runs.single(owner, month - self.issued[owner], dollars)

    @once
    def runs(self) -> Runs:
        """All the cash that is received or valued, but for the `tails`."""
        return Runs.joined([self._received, self._valued_at_once])

    @once
    def kinds(self) -> tuple[Array, Array]:
        """The row of a loan for each kind of open loan, and each open note's kind."""
        rows = self.picks.rows[self._open]
        examples, kind = crossed(self.book.alike[rows])
        return rows[examples], kind

    @once
    def expected(self) -> Expected:
        """The projection of each kind of open loan."""
        return self.book.expect(self.kinds[0])

    @once
    def recovery(self) -> Recovery:
        """What would follow a default of each kind of open loan."""
        return self.book.recovery(self.kinds[0])

    @once
    def tails(self) -> Tails:
        """The projected cash of the open notes, with a shape for each kind."""
        if not (self._projects and len(self._open)):
            return Tails.none()
        return Tails(
            owner=self._open,
            age=self.book.unseen[self.picks.rows[self._open]] - self.issued[self._open],
            dollars=self._pool.owed[self._open],
            shape=self.kinds[1],
            shapes=self.recovery.net_cash(self.expected),
        )

    @once
    def received(self) -> Array:
        """Realised cash, after fees."""
        return self._received.total(self.count)

    @once
    def valued(self) -> Array:
        """What is still to come, by the valuation."""
        return self._valued_at_once.total(self.count) + self.tails.total(self.count)

    @once
    def net_losses(self) -> Array:
        """Principal charged off or expected to be, less recoveries, received and expected."""
        lost = self._pool.unpaid - self._recovered.total(self.count)
        lost -= self._valued_at_once.total(self.count)
        tails = self.tails
        if len(tails.owner):
            lost_share = self.recovery.net_loss(self.expected)
            lost[tails.owner] -= tails.dollars * (1 - lost_share[tails.shape])
        return lost

    def irrs(self) -> Array:
        """Each note's yearly rate. Where none fits: NaN, or -1 if next to nothing came back."""
        price = self.picks.dollars
        annual_rate = self.book.tape.listings["annual_rate"].to_numpy()[self.picks.rows]
        guess = np.log1p(USUAL_YIELD * annual_rate / 12)
        rates = np.expm1(12 * streams.log_rates(self.runs, self.tails, price, guess))
        unsolved = np.isnan(rates)
        if unsolved.any():
            rates[unsolved & (self.received + self.valued < WIPED_OUT_BELOW * price)] = -1
            self._solve_slowly(rates, np.flatnonzero(unsolved & self._pays_later()))
        return rates

    def _pays_later(self) -> Array:
        """Which notes get anything after their own month. No rate can fit the others."""
        runs = self.runs
        later = (runs.age + runs.months > 1) & (runs.dollars > DUST)
        pays = self.tails.total(self.count) > DUST
        pays[runs.owner[later]] = True
        return pays

    def _solve_slowly(self, rates: Array, places: Array) -> None:
        if len(places):
            pool = Pool(self.book, self.picks.take(places), np.arange(len(places)), len(places))
            rates[places] = np.array([irr(flows) for flows in pool.net], float)


def in_chunks(book: Book, picks: Picks, find: Callable[[Notes, slice], Found]) -> list[Found]:
    """What `find` gives for each chunk of the picks, which it is told the place of."""
    size = CHUNK_CELLS // book.width
    if len(picks.rows) <= size:
        return [find(Notes(book, picks), slice(None))]
    chunks = [slice(start, start + size) for start in range(0, len(picks.rows), size)]
    return in_threads(lambda own: find(Notes(book, picks.take(own)), own), chunks)
