"""Works through histories a few whole loans at a time, so that working arrays stay small."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tape.core import ARREARS
from backtest.tape.monthly.histories import Histories

SLICE_ROWS = 200_000


@dataclass(frozen=True)
class Slice:
    """Some whole loans' rows, numbered from the slice's first."""

    own: slice  # of the loans
    span: slice  # of the rows
    starts: Array
    last: Array
    counts: Array

    @cached_property
    def loan(self) -> Array:
        """Each row's loan, as the histories number it."""
        return self.each_row(np.arange(self.own.start, self.own.stop, dtype=np.uint32))

    def each_row(self, values: Array) -> Array:
        """Each loan's value, for each of its rows."""
        return np.repeat(values, self.counts)

    def running_maximum(self, values: Array) -> Array:
        """The greatest value so far within each loan."""
        # Each loan is lifted above every 32-bit value of the one before, so one pass serves all.
        lift = self.each_row(np.arange(len(self.starts), dtype=np.int64) << 32)
        greatest: Array = np.maximum.accumulate(values + lift) - lift
        return greatest

    def running_total(self, values: Array) -> Array:
        """The sum so far within each loan."""
        total = np.cumsum(values)
        within: Array = total - self.each_row((total - values)[self.starts])
        return within

    def before(self, values: Array) -> Array:
        """Each row's value in the row before. A loan's first row keeps its own."""
        earlier = np.roll(values, 1)
        earlier[self.starts] = values[self.starts]
        return earlier

    def arrears(self, month: Array, months_late: Array, live: Array) -> pl.DataFrame:
        """These rows as `Tape.arrears`, with each `loan` as the histories number it.

        `months_late` has no unknowns. `live` marks the rows before the month in which a loan ends.
        A live loan that skips months gets a `missing` row in the first, and another on its return.
        """
        earlier = self.before(months_late)
        earlier[self.starts] = 0
        returns = month - self.before(month) > 1
        at = np.flatnonzero(((months_late != earlier) | returns) & live)
        before_gap = np.flatnonzero(returns[1:] & live[:-1])
        rows = np.concatenate([at, before_gap])
        missing = np.arange(len(rows)) >= len(at)
        changes = {
            "loan": self.loan[rows],
            "month": month[rows] + missing,
            "months_late": months_late[rows],
            "missing": missing,
        }
        return pl.DataFrame(changes).cast(ARREARS)[np.argsort(rows, kind="stable")]


def slices(history: Histories[Any], last_row: Array | None = None) -> Iterator[Slice]:
    """All the loans, in order. `last_row` is where each one ends, if it may have rows past that."""
    starts = history.starts
    last = starts[1:] - 1 if last_row is None else last_row
    edges = np.searchsorted(starts, np.arange(0, starts[-1], SLICE_ROWS))
    for first, stop in pairwise(np.union1d(edges, len(history.ids))):
        yield Slice(
            own=slice(first, stop),
            span=slice(starts[first], starts[stop]),
            starts=starts[first:stop] - starts[first],
            last=last[first:stop] - starts[first],
            counts=np.diff(starts[first : stop + 1]),
        )


def carried(values: Array, given: Array) -> Array:
    """Fill each gap, in place, with the last value given. Each loan's first row must be given."""
    gaps = np.flatnonzero(~given)
    opens_gap = np.diff(gaps, prepend=-2) > 1
    values[gaps] = values[np.maximum.accumulate(np.where(opens_gap, gaps - 1, 0))]
    return values
