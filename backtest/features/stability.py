"""The population stability index (PSI): how far a column's values have moved from a reference's."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tables.cells import codes

BINS = 10
ENDS = np.array([-np.inf, np.inf], np.float32)
HALF_LOAN = 0.5  # added to each bin's count, so that an empty bin has a logarithm


@dataclass(frozen=True)
class Shift:
    """A PSI, and the mean PSI of two samples of the same sizes from one population."""

    psi: float
    by_chance: float


@dataclass(frozen=True)
class Sampled:
    """A column as numbers, with NaN for an empty cell. A category's numbers are codes."""

    values: Array
    is_category: bool

    @classmethod
    def of(cls, cells: pl.Series) -> "Sampled":
        """Text and truth values are categories, and dates are numbers."""
        is_category = not (cells.dtype.is_numeric() or cells.dtype.is_temporal())
        numbers = codes(cells)[1] if is_category else cells.to_physical()
        return cls(numbers.cast(pl.Float32).to_numpy(), is_category)

    def shift(self, reference: Array, compared: Array, max_missing: float) -> Shift | None:
        """From the cells at some places to those at others, in bins learned on the first.

        Empty cells have a bin of their own. None if too much of the reference is empty.
        """
        before = _given(self.values[reference])
        if not len(before) or 1 - len(before) / len(reference) > max_missing:
            return None
        after = _given(self.values[compared])
        counts = (_by_level if self.is_category else _by_decile)(before, after)
        empty = len(reference) - len(before), len(compared) - len(after)
        return _shift(np.column_stack([counts, empty]))


def _given(values: Array) -> Array:
    """In order, without the NaNs."""
    ordered = np.sort(values)
    return ordered[: ordered.searchsorted(np.float32("nan"))]


def _by_decile(before: Array, after: Array) -> Array:
    """Both samples' counts in bins that end at the first's deciles.

    A value that fills a decile, such as a term of 36 months, has a bin to itself.
    """
    marks = before[(len(before) - 1) * np.arange(BINS + 1) // BINS]
    repeated = marks[1:][marks[1:] == marks[:-1]]
    just_below = np.nextafter(repeated, ENDS[0])
    edges = np.sort(np.concatenate([marks[1:-1], just_below, ENDS]))
    up_to = np.array([each.searchsorted(edges, "right") for each in (before, after)])
    return up_to[:, 1:] - up_to[:, :-1]


def _by_level(before: Array, after: Array) -> Array:
    """Both samples' counts of the first's commonest levels, and of all the others together."""
    levels, loans = np.unique(before, return_counts=True)
    commonest = np.argsort(-loans, kind="stable")[:BINS]
    kept = levels[commonest]
    counts = np.array(
        [loans[commonest], after.searchsorted(kept, "right") - after.searchsorted(kept)]
    )
    return np.column_stack([counts, [len(before), len(after)] - counts.sum(axis=1)])


def _shift(counts: Array) -> Shift:
    """The sum over bins of (after - before) x ln(after / before), of the two samples' shares."""
    counts = counts[:, counts.any(axis=0)]
    smoothed = counts + HALF_LOAN
    before, after = smoothed / smoothed.sum(axis=1, keepdims=True)
    psi = ((after - before) * np.log(after / before)).sum()
    by_chance = (len(before) - 1) * (1 / counts.sum(axis=1)).sum()
    return Shift(float(psi), float(by_chance))
