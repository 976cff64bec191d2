"""Which columns a model uses and how they become numbers, learned from its training window.

Statistics are taken in numpy, on rows in canonical order, so that they repeat to the last bit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from backtest.config import learning
from backtest.months import Array
from backtest.tables.cells import codes
from backtest.tape.core import Terms

# Evenly spaced rows stand in for a large window. Ranking a category's values needs the most.
SAMPLE_ROWS, CATEGORY_ROWS = 5_000, 200_000
WIDEST_DEVIATIONS = 5
PRIOR_LOANS = 50  # a value's default rate is shrunk as if this many average loans had it too


@dataclass(frozen=True)
class Column:
    """A kept column. A category is coded by its place in `levels`; an unseen one is missing."""

    name: str
    levels: tuple[str, ...] = ()  # in their own order if they have one, else safest first
    commonest: int | None = None  # of levels without an order: the one that one-hot drops
    median: float = 0.0
    low: float = 0.0
    high: float = 0.0
    logged: bool = False
    mean: float = 0.0
    scale: float = 1.0

    def read(self, cells: pl.Series) -> Array:
        if not self.levels:
            return cells.cast(pl.Float32).to_numpy()
        distinct, index = codes(cells)
        place = {level: at for at, level in enumerate(self.levels)}
        table = np.array(
            [*(place.get(text.lower(), np.nan) for text in distinct.to_list()), np.nan], np.float32
        )
        return table[np.nan_to_num(index.to_numpy(), nan=-1).astype(np.intp)]

    def standardised(self, values: Array) -> Array:
        values = np.clip(
            np.where(np.isnan(values), np.float32(self.median), values), self.low, self.high
        )
        scaled: Array = ((np.log1p(values) if self.logged else values) - self.mean) / self.scale
        return scaled

    @property
    def dummies(self) -> list[int]:
        return [at for at in range(len(self.levels)) if at != self.commonest]


@dataclass(frozen=True)
class Cleaning:
    columns: tuple[Column, ...]
    dropped: dict[str, str]  # the reason for each

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def matrix(self, listings: pl.DataFrame, rows: Array | None = None) -> Array:
        """A float32 row for each column, with NaN where it is missing: what trees take."""
        if not self.columns:
            return np.empty((0, len(listings if rows is None else rows)), np.float32)
        cells = pl.DataFrame([listings.get_column(name) for name in self.names])
        cells = cells if rows is None else cells[pl.Series(rows, dtype=pl.UInt32)]
        # One conversion for all columns: a call for each costs more than a day's loans do.
        ready = (
            pl.Series(column.name, column.read(values))
            if column.levels or values.dtype != pl.Float32
            else values
            for column, values in zip(self.columns, cells.get_columns(), strict=True)
        )
        return pl.DataFrame(list(ready)).to_numpy(order="fortran", writable=True).T

    def design_rows(self, matrix: Array) -> Iterator[Array]:
        """Imputed, capped and scaled numbers and one-hot categories: what linear models take."""
        for column, values in zip(self.columns, matrix, strict=True):
            if column.commonest is None:
                yield column.standardised(values)
            else:
                yield from (values == level for level in column.dummies)

    def design(self, matrix: Array) -> Array:
        design = np.empty((len(self.owners), matrix.shape[1]), np.float32)
        for at, row in enumerate(self.design_rows(matrix)):
            design[at] = row
        return design

    @property
    def owners(self) -> Array:
        """The column that each row of the design comes from."""
        widths = [1 if column.commonest is None else len(column.dummies) for column in self.columns]
        return np.repeat(np.arange(len(widths)), widths)

    def only(self, kept: Sequence[int]) -> "Cleaning":
        return replace(self, columns=tuple(self.columns[at] for at in kept))


def learn(
    listings: pl.DataFrame, rows: Array, defaulted: Array, terms: Terms, limits: learning.Cleaning
) -> Cleaning:
    """Judge each feature on the training rows. Of columns that move together, the first stays."""
    few, many = (slice(None, None, -(-len(rows) // most)) for most in (SAMPLE_ROWS, CATEGORY_ROWS))
    few_rows, many_rows = (pl.Series(rows[sample], dtype=pl.UInt32) for sample in (few, many))
    columns: list[Column] = []
    dropped, directions = (
        {"loan_id": "an identifier"},
        np.zeros((len(terms.features), len(few_rows))),
    )
    for name in terms.features:
        whole = listings.get_column(name)
        cells = whole.gather(few_rows)
        missing = cells.null_count() / len(cells)
        column: Column | str = Column(name)
        if missing > limits.max_missing or missing == 1:
            column = f"{missing:.0%} empty"
        elif not cells.dtype.is_numeric():
            if (count := cells.drop_nulls().n_unique()) > 3 * limits.max_categories:
                column = "an identifier" if count == len(cells) else "too many distinct values"
            else:
                column = _category(whole.gather(many_rows), defaulted[many], terms, limits)
        if isinstance(column, Column) and column.commonest is None:
            column = _scaled(column, values := column.read(cells))
            if isinstance(column, Column):
                unit = column.standardised(values).astype(np.float64)
                unit /= np.sqrt((unit * unit).sum())
                alike = np.abs(directions[: len(columns)] @ unit)
                if alike.max(initial=0) > limits.max_correlation + 1e-5:
                    column = f"correlated with {columns[alike.argmax()].name} ({alike.max():.2f})"
                else:
                    directions[len(columns)] = unit
        if isinstance(column, Column):
            columns.append(column)
        else:
            dropped[name] = column
    return Cleaning(tuple(columns), dropped)


def _category(
    cells: pl.Series, defaulted: Array, terms: Terms, limits: learning.Cleaning
) -> Column | str:
    distinct, index = codes(cells)
    words, word_of = np.unique([text.lower() for text in distinct], return_inverse=True)
    given = index.is_not_null().to_numpy()
    word = word_of[index.drop_nulls().to_numpy()]
    loans = np.bincount(word, minlength=len(words))
    seen = np.flatnonzero(loans)
    if len(seen) < 2:
        return "constant"
    if len(seen) > limits.max_categories:
        return "too many distinct values"
    if cells.name in terms.orders:
        return Column(cells.name, tuple(level.lower() for level in terms.orders[cells.name]))
    defaults = np.bincount(word, defaulted[given], len(words))
    rate = (defaults + PRIOR_LOANS * defaulted.mean()) / (loans + PRIOR_LOANS)
    order = seen[np.argsort(rate[seen], kind="stable")]
    return Column(cells.name, tuple(map(str, words[order])), int(loans[order].argmax()))


def _scaled(column: Column, values: Array) -> Column | str:
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered) or ordered[0] == ordered[-1]:
        return "constant"
    tail = len(ordered) // 200
    low, high = (ordered[tail], ordered[-1 - tail])
    low, high = (low, high) if low < high else (ordered[0], ordered[-1])
    if column.levels:  # a rare grade is no outlier, and its rate is not capped either
        low, high = 0, len(column.levels) - 1
    median = (float(ordered[len(ordered) // 2]) + float(ordered[(len(ordered) - 1) // 2])) / 2
    # Amounts and counts have long tails, which would otherwise set a linear model's slope.
    logged = bool(low >= 0 and high - median > 3 * (median - low) and not column.levels)
    column = replace(column, median=median, low=float(low), high=float(high), logged=logged)
    unscaled = column.standardised(values).astype(np.float64)
    if not unscaled.std():
        return "constant"
    # A rare value, such as a new term's first loans, must not lie dozens of deviations out.
    scale = max(unscaled.std(), np.ptp(unscaled) / WIDEST_DEVIATIONS)
    return replace(column, mean=float(unscaled.mean()), scale=float(scale))
