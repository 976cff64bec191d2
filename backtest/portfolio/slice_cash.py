"""Some picks' cash, summed by several ways of slicing them in one pass over their payments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from backtest.money.row_returns import monthly_log_rates
from backtest.money.streams import Runs
from backtest.months import Array
from backtest.portfolio.book import Book
from backtest.portfolio.notes import Notes, in_chunks
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import ROUNDING_NOISE, Pool
from backtest.portfolio.slices import Slices
from backtest.workers import once


@dataclass(frozen=True)
class SliceCash:
    """Dollars with a row for each slice. `net` has a column for each of the book's months."""

    loans: Array
    invested: Array
    principal: Array
    net_losses: Array
    net: Array

    @once
    def irr(self) -> Array:
        """Each slice's yearly rate, or NaN."""
        return np.expm1(12 * monthly_log_rates(self.net))


def slice_cash(book: Book, picks: Picks, slicings: Sequence[Slices]) -> list[SliceCash]:
    """For each slicing, whose `of_loan` has an entry for each of the picks."""

    def of_chunk(notes: Notes, own: slice) -> list[Array]:
        dated = _Dated(notes)
        return [dated.summed(each.of_loan[own].astype(np.int64), len(each)) for each in slicings]

    found = []
    for parts in zip(*in_chunks(book, picks, of_chunk), strict=True):
        sums = reduce(np.add, parts)
        loans, invested, principal, net_losses = sums[:, :4].T
        net = sums[:, 4:]
        net[np.abs(net) <= ROUNDING_NOISE * np.abs(net).max(axis=1, keepdims=True)] = 0
        found.append(SliceCash(loans.astype(np.int64), invested, principal, net_losses, net))
    return found


class _Dated:
    """Notes' cash in the book's months."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._principal = Pool(notes.book, notes.picks).principal
        self._width = notes.book.width
        self._month = notes.runs.age + notes.issued[notes.runs.owner]
        tails = notes.tails
        months, kinds = tails.shapes.shape
        first = np.zeros(kinds, np.int64)
        first[tails.shape] = tails.age + notes.issued[tails.owner]
        self._shapes = np.zeros((kinds, self._width))
        month = first + np.arange(months)[:, None]
        self._shapes[np.arange(kinds), month] = tails.shapes

    def summed(self, group: Array, groups: int) -> Array:
        """For each group: its loans, money paid, principal, net losses, and net cash by month."""
        notes = self._notes
        runs = notes.runs
        tails = notes.tails
        width = self._width
        dollars = notes.picks.dollars
        net = Runs(group[runs.owner], self._month, runs.months, runs.dollars).laid_out(
            groups, width
        )
        net -= _table(group, notes.issued, dollars, (groups, width))
        owed = _table(group[tails.owner], tails.shape, tails.dollars, (groups, len(self._shapes)))
        net += owed @ self._shapes
        amounts = None, dollars, self._principal, notes.net_losses
        totals = [np.bincount(group, each, groups) for each in amounts]
        return np.column_stack([*totals, net])


def _table(row: Array, column: Array, dollars: Array, shape: tuple[int, int]) -> Array:
    rows, columns = shape
    return np.bincount(row * columns + column, dollars, rows * columns).reshape(shape)
