"""Which columns a model uses and how they become numbers, learned from its training window.

Statistics are taken in numpy, on rows in canonical order, so that they repeat to the last bit.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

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
        return table[np.nan_to_num(index.to_numpy(), nan=-1).astype(np.intp)]

    def count_unseen(self, cells: pl.Series) -> int:
        """How many cells hold a category that is not among the levels."""
        if not self.levels:
            return 0
        return int(np.isnan(self.read(cells)).sum()) - cells.null_count()

    def standardised(self, values: Array) -> Array:
        """What `read` gave: imputed, capped, logged if long-tailed, then centred and scaled."""
        values = np.where(np.isnan(values), np.float32(self.median), values)
        values = np.clip(values, self.low, self.high)
        if self.logged:
            values = np.log1p(values)
        return (values - self.mean) / self.scale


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
        cells = pl.DataFrame([listings.get_column(name) for name in self.names])
        if rows is not None:
            cells = cells[pl.Series(rows, dtype=pl.UInt32)]
        # One conversion for all columns: a call for each costs more than a day's loans do.
        ready = []
        for column, values in zip(self.columns, cells.get_columns(), strict=True):
            if column.levels or values.dtype != pl.Float32:
                values = pl.Series(column.name, column.read(values))
            ready.append(values)
        return pl.DataFrame(ready).to_numpy(order="fortran", writable=True).T

    def design_rows(self, matrix: Array) -> Iterator[Array]:
        """Imputed, capped and scaled numbers and one-hot categories: what linear models take."""
        for column, values in zip(self.columns, matrix, strict=True):
            if column.one_hot:
                yield from (values == level for level in column.dummies)
            else:
                yield column.standardised(values)

    def design(self, matrix: Array) -> Array:
        """All of `design_rows` as one float32 array."""
        design = np.empty((len(self.owners), matrix.shape[1]), np.float32)
        for at, row in enumerate(self.design_rows(matrix)):
            design[at] = row
        return design

    @property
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
    few_rows = pl.Series(_evenly_spaced(rows, SAMPLE_ROWS), dtype=pl.UInt32)
    many_rows = pl.Series(_evenly_spaced(rows, CATEGORY_ROWS), dtype=pl.UInt32)
    many_defaulted = _evenly_spaced(defaulted, CATEGORY_ROWS)
    kept: list[Column] = []
    dropped = {"loan_id": "an identifier"}
    # A row for each kept column. Two rows' product is their correlation; a one-hot's row is zero.
    units = np.zeros((len(layout.features), len(few_rows)))
    for name in layout.features:
        whole = listings.get_column(name)
        cells = whole.gather(few_rows)
        try:
            _check_usable(cells, limits)
            column = Column(name)
            if not cells.dtype.is_numeric():
                column = _category(whole.gather(many_rows), many_defaulted, layout, limits)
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
