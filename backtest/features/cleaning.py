"""Which columns a model uses and how they become numbers, learned from its training window.

Statistics are taken in numpy, on rows in canonical order, so that they repeat to the last bit.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from backtest.config import learning
from backtest.months import Array
from backtest.tables.cells import codes
from backtest.tape.layout import Layout

# Evenly spaced rows stand in for a large window. Ranking a category's values needs the most.
SAMPLE_ROWS = 5_000
CATEGORY_ROWS = 200_000
# A category is dropped unread if the smaller sample has this many times the values allowed.
HOPELESS_MULTIPLE = 3
PRIOR_LOANS = 50  # a value's default rate is shrunk as if this many average loans had it too
CAPPED_ONE_IN = 200  # at each end of a number's range: the outer 0.5%
LONG_TAIL = (
    3  # a number is logged if it reaches this many times further above its median than below
)
WIDEST_DEVIATIONS = 5
CORRELATION_NOISE = 1e-5  # of float32, so that a limit of 1 drops nothing


@dataclass(frozen=True)
class Column:
    """A kept column. A category is coded by its place in `levels`; an unseen one is missing.

    The fields from `median` on are the steps of `standardised`. Ledgers store the field names.
    """

    name: str
    levels: tuple[str, ...] = ()  # in their own order if they have one, else safest first
    commonest: int | None = None  # of levels without an order: the one that one-hot drops
    median: float = 0.0
    low: float = 0.0
    high: float = 0.0
    logged: bool = False
    mean: float = 0.0
    scale: float = 1.0

    @property
    def one_hot(self) -> bool:
        """Whether it is a category without an order, which linear models take level by level."""
        return self.commonest is not None

    @property
    def dummies(self) -> list[int]:
        """The codes of the levels that get a one-hot row of the design."""
        return [at for at in range(len(self.levels)) if at != self.commonest]

    def read(self, cells: pl.Series) -> Array:
        """The cells as float32 numbers or codes, with NaN for what is missing."""
        if not self.levels:
            return cells.cast(pl.Float32).to_numpy()
        distinct, index = codes(cells)
        place = {level: at for at, level in enumerate(self.levels)}
        places = [place.get(text.lower(), np.nan) for text in distinct.to_list()]
        table = np.array([*places, np.nan], np.float32)  # an empty cell reads the last
        if index.has_nulls():
            index = index.cast(pl.Int32).fill_null(-1)
        return table.take(index.to_numpy())

    def count_unseen(self, cells: pl.Series) -> int:
        """How many cells hold a category that is not among the levels."""
        if not self.levels:
            return 0
        return int(np.isnan(self.read(cells)).sum()) - cells.null_count()

    def standardised(self, values: Array) -> Array:
        """What `read` gave: imputed, capped, logged if long-tailed, then centred and scaled."""
        capped = np.minimum(np.maximum(values, self.low), self.high)
        capped[np.isnan(capped)] = self.median
        if self.logged:
            np.log1p(capped, out=capped)
        capped -= self.mean
        capped /= self.scale
        return capped

    def graded(self, values: Array) -> Array:
        """One number for each cell: as `standardised`, or a one-hot category's rank by risk."""
        if self.commonest is None:
            return self.standardised(values)
        return np.where(np.isnan(values), np.float32(self.commonest), values)


@dataclass(frozen=True)
class Cleaning:
    """The columns that a model uses. Its arrays have a column for each loan."""

    columns: tuple[Column, ...]
    dropped: dict[str, str]  # the reason for each

    @property
    def names(self) -> list[str]:
        """The kept columns' names, in the order of the matrix's rows."""
        return [column.name for column in self.columns]

    def matrix(self, listings: pl.DataFrame, rows: Array | None = None) -> Array:
        """A float32 row for each column, with NaN where it is missing: what trees take."""
        if not self.columns:
            return np.empty((0, len(listings if rows is None else rows)), np.float32)
        cells = _cells(listings, self.names, rows)
        # One conversion for all columns: a call for each costs more than a day's loans do.
        ready = []
        for column, values in zip(self.columns, cells, strict=True):
            if column.levels or values.dtype != pl.Float32:
                values = pl.Series(column.name, column.read(values))
            ready.append(values)
        return pl.DataFrame(ready).to_numpy(order="fortran", writable=True).T

    def design(self, matrix: Array, spare_rows: int = 0) -> Array:
        """Imputed, capped and scaled numbers and one-hot categories: what linear models take.

        It is float32, and ends in `spare_rows` for the caller to fill.
        """
        design = np.empty((len(self.owners) + spare_rows, matrix.shape[1]), np.float32)
        for column, values, own in zip(self.columns, matrix, self._design_places, strict=True):
            if column.one_hot:
                design[own] = values == np.array(column.dummies, np.float32)[:, None]
            else:
                design[own] = column.standardised(values)
        return design

    def terms(self, matrix: Array, weights: Array) -> Iterator[tuple[int, Array]]:
        """Each weighted column's place, and its part in some linear scores, without a design.

        `weights` has a row for each score, and a column for each row of the design.
        """
        for at, (column, own) in enumerate(zip(self.columns, self._design_places, strict=True)):
            if not weights[:, own].any():
                continue
            if column.one_hot:
                by_code = np.zeros((len(weights), len(column.levels) + 1))  # the last is for a gap
                by_code[:, column.dummies] = weights[:, own]
                code = np.fmin(matrix[at], len(column.levels)).astype(np.intp)
                yield at, by_code.take(code, axis=1)
            else:
                yield at, weights[:, own].astype(np.float32) * column.standardised(matrix[at])

    def ordered_place(self, name: str) -> Array:
        """The matrix's row for a column, as an array: empty if it was dropped or has no order."""
        return np.flatnonzero([each.name == name and not each.one_hot for each in self.columns])

    @cached_property
    def _design_places(self) -> list[slice]:
        edges = np.searchsorted(self.owners, np.arange(len(self.columns) + 1)).tolist()
        return [slice(start, stop) for start, stop in pairwise(edges)]

    @cached_property
    def owners(self) -> Array:
        """The column that each row of the design comes from."""
        widths = [len(column.dummies) if column.one_hot else 1 for column in self.columns]
        return np.repeat(np.arange(len(widths)), widths)

    def only(self, kept: Sequence[int]) -> "Cleaning":
        """The cleaning of the columns at these places alone, in this order."""
        return replace(self, columns=tuple(self.columns[at] for at in kept))


def learn(
    listings: pl.DataFrame,
    rows: Array,
    defaulted: Array,
    layout: Layout,
    limits: learning.CleaningSettings,
) -> Cleaning:
    """Judge each feature on the training rows. Of columns that move together, the first stays."""
    few_rows = _evenly_spaced(rows, SAMPLE_ROWS)
    many_rows = pl.Series(_evenly_spaced(rows, CATEGORY_ROWS), dtype=pl.UInt32)
    many_defaulted = _evenly_spaced(defaulted, CATEGORY_ROWS)
    kept: list[Column] = []
    dropped = {"loan_id": "an identifier"}
    # A row for each kept column. Two rows' product is their correlation; a one-hot's row is zero.
    units = np.zeros((len(layout.features), len(few_rows)))
    for cells in _cells(listings, layout.features, few_rows):
        name = cells.name
        try:
            _check_usable(cells, limits)
            column = Column(name)
            if not cells.dtype.is_numeric():
                many = listings.get_column(name).gather(many_rows)
                column = _category(many, many_defaulted, layout, limits)
            if not column.one_hot:
                values = column.read(cells)
                column = _scaled(column, values)
                unit = _unit_vector(column.standardised(values))
                _check_unlike(kept, units[: len(kept)] @ unit, limits)
                units[len(kept)] = unit
        except _Dropped as reason:
            dropped[name] = str(reason)
        else:
            kept.append(column)
    return Cleaning(tuple(kept), dropped)


class _Dropped(Exception):
    """A column is of no use to a model. The message says why."""


def _cells(listings: pl.DataFrame, names: Sequence[str], rows: Array | None) -> list[pl.Series]:
    """Some rows of some columns. One gather for them all costs far less than one for each."""
    cells = pl.DataFrame([listings.get_column(name) for name in names])
    if rows is not None and names:
        cells = cells[pl.Series(rows, dtype=pl.UInt32)]
    return cells.get_columns()


def _evenly_spaced(values: Array, most: int) -> Array:
    return values[:: math.ceil(len(values) / most)]


def _unit_vector(values: Array) -> Array:
    values = values.astype(np.float64)
    return values / np.sqrt((values * values).sum())


def _check_usable(cells: pl.Series, limits: learning.CleaningSettings) -> None:
    """Drop a column that is too empty, or text that has far too many values."""
    missing = cells.null_count() / len(cells)
    if missing > limits.max_missing or missing == 1:
        raise _Dropped(f"{missing:.0%} empty")
    if not cells.dtype.is_numeric():
        count = cells.drop_nulls().n_unique()
        if count > HOPELESS_MULTIPLE * limits.max_categories:
            raise _Dropped("an identifier" if count == len(cells) else "too many distinct values")


def _check_unlike(
    kept: list[Column], correlations: Array, limits: learning.CleaningSettings
) -> None:
    """Drop a column that moves with one that is already kept."""
    alike = np.abs(correlations)
    if alike.max(initial=0) > limits.max_correlation + CORRELATION_NOISE:
        raise _Dropped(f"correlated with {kept[alike.argmax()].name} ({alike.max():.2f})")


def _category(
    cells: pl.Series, defaulted: Array, layout: Layout, limits: learning.CleaningSettings
) -> Column:
    """A text column's levels: in the publisher's order, or else by their default rates."""
    distinct, index = codes(cells)
    words, word_of = np.unique([text.lower() for text in distinct], return_inverse=True)
    given = index.is_not_null().to_numpy()
    word = word_of[index.drop_nulls().to_numpy()]
    loans = np.bincount(word, minlength=len(words))
    seen = np.flatnonzero(loans)
    if len(seen) < 2:
        raise _Dropped("constant")
    if len(seen) > limits.max_categories:
        raise _Dropped("too many distinct values")
    if cells.name in layout.orders:
        return Column(cells.name, tuple(level.lower() for level in layout.orders[cells.name]))
    defaults = np.bincount(word, defaulted[given], len(words))
    rate = (defaults + PRIOR_LOANS * defaulted.mean()) / (loans + PRIOR_LOANS)
    order = seen[np.argsort(rate[seen], kind="stable")]
    levels = tuple(map(str, words[order]))
    return Column(cells.name, levels, commonest=int(loans[order].argmax()))


def _scaled(column: Column, values: Array) -> Column:
    """The column with the statistics that standardise these values."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered) or ordered[0] == ordered[-1]:
        raise _Dropped("constant")
    tail = len(ordered) // CAPPED_ONE_IN
    if column.levels:  # a rare grade is no outlier, and its rate is not capped either
        low, high = 0, len(column.levels) - 1
    elif ordered[tail] < ordered[-1 - tail]:
        low, high = ordered[tail], ordered[-1 - tail]
    else:  # capping would leave one value
        low, high = ordered[0], ordered[-1]
    median = (float(ordered[len(ordered) // 2]) + float(ordered[(len(ordered) - 1) // 2])) / 2
    # Amounts and counts have long tails, which would otherwise set a linear model's slope.
    logged = bool(low >= 0 and high - median > LONG_TAIL * (median - low) and not column.levels)
    column = replace(column, median=median, low=float(low), high=float(high), logged=logged)
    unscaled = column.standardised(values).astype(np.float64)
    if not unscaled.std():
        raise _Dropped("constant")
    # A rare value, such as a new term's first loans, must not lie dozens of deviations out.
    scale = max(unscaled.std(), np.ptp(unscaled) / WIDEST_DEVIATIONS)
    return replace(column, mean=float(unscaled.mean()), scale=float(scale))
