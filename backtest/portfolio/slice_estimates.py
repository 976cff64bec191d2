"""The picks' cash in each slice, with each slice's IRR and how far that could be off."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from backtest.months import Array
from backtest.portfolio.book import Book
from backtest.portfolio.estimating import estimates
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.slice_cash import SliceCash
from backtest.portfolio.slices import Slices
from backtest.portfolio.uncertainty import Interval, interval_of
from backtest.workers import in_threads, once

MOST_CELLS = 2_000_000  # of slices, times issue months, times months of cash, held at once
PART_PICKS = 40_000


class _InParts(Pool):
    """`Pool.by_issue_month` for picks in the tape's order, pooled a few issue months at a time.

    Each step of a pool costs as much as its whole table, and here that table is large.
    """

    def __init__(self, book: Book, picks: Picks, group: Array, groups: int) -> None:
        months = book.issue_month_count
        issued = book.issued[picks.rows]
        super().__init__(book, picks, group * months + issued, groups * months)
        self._slices = groups
        self._parts = []
        for first, stop in pairwise(np.unique([0, *issued[PART_PICKS::PART_PICKS], months])):
            own = slice(*np.searchsorted(issued, [first, stop]))
            row = group[own] * (stop - first) + issued[own] - first
            self._parts.append(Pool(book, picks.take(own), row, groups * int(stop - first)))

    def _stacked(self, of_part: Callable[[Pool], Array]) -> Array:
        if len(self._parts) == 1:
            return of_part(self._parts[0])
        found = in_threads(of_part, self._parts)
        by_slice = [each.reshape(self._slices, -1) for each in found]
        return np.hstack(by_slice).reshape(self.groups, *found[0].shape[1:])

    @once
    def net(self) -> Array:
        return self._stacked(lambda part: part.net)

    @once
    def net_losses(self) -> Array:
        return self._stacked(lambda part: part.net_losses)

    def valued(self, method: str | None = None) -> Array:
        return self._stacked(lambda part: part.valued(method))


def slice_estimates(book: Book, picks: Picks, slices: Slices) -> tuple[SliceCash, list[Interval]]:
    """For picks in the tape's order. `slices.of_loan` has an entry for each."""
    group = slices.of_loan.astype(np.int64)
    count = len(slices)
    net = np.zeros((count, book.width))
    net_losses = np.zeros(count)
    intervals: list[Interval] = []
    at_once = max(MOST_CELLS // (book.issue_month_count * book.width), 1)
    for first in range(0, count, at_once):
        size = min(at_once, count - first)
        own = (group >= first) & (group < first + size)
        pool = _InParts(book, picks.take(own), group[own] - first, size)
        net[first : first + size] = pool.net.reshape(size, -1, book.width).sum(axis=1)
        net_losses[first : first + size] = pool.net_losses.reshape(size, -1).sum(axis=1)
        intervals += map(interval_of, estimates(pool))
    loans = np.bincount(group, minlength=count)
    invested = np.bincount(group, picks.dollars, count).astype(np.float64)
    principal = np.bincount(group, Pool(book, picks).principal, count).astype(np.float64)
    return SliceCash(loans, invested, principal, net_losses, net), intervals
