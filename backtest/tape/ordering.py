"""Canonical order: loans by issue date and then id, and columns by name after the first few."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from backtest import memory
from backtest.months import Array
from backtest.tables.cells import codes
from backtest.tables.narrowing import gathered
from backtest.tape.core import FIRST_COLUMNS
from backtest.workers import replace_each

FEW_ROWS = 100_000  # threads would spend longer taking turns than working
COLUMNS_BETWEEN_RELEASES = 24


def canonical_order(listings: pl.DataFrame) -> Array:
    """The rows by issue date and id. Those that tie keep their order."""
    issued, loan = pl.col("issued"), pl.col("loan_id")
    follows = (issued > issued.shift()) | ((issued == issued.shift()) & (loan >= loan.shift()))
    keys = listings[["issued", "loan_id"]].rechunk()
    if keys.select(follows.slice(1).fill_null(False).all()).item():
        return np.arange(len(listings))
    # Sorting each date's ids by themselves takes a tenth of the time of one sort by both.
    dates = keys.with_row_index().group_by(issued)
    rows = dates.agg(pl.col("index").sort_by(loan, maintain_order=True)).sort(issued)["index"]
    return rows.explode().to_numpy()


def take(listings: pl.DataFrame, rows: Array) -> pl.DataFrame:
    """These rows, with columns in order and each category's values fixed. Empties `listings`."""
    names = [*FIRST_COLUMNS, *sorted(set(listings.columns) - set(FIRST_COLUMNS))]
    return take_columns(listings, rows, names)


def take_columns(frame: pl.DataFrame, rows: Array, names: Sequence[str] = ()) -> pl.DataFrame:
    """These rows of the columns so named, or of all. Empties `frame`."""
    places = rows.astype(np.intp, copy=False)
    stay_put = np.array_equal(places, np.arange(len(frame)))

    def taken(column: pl.Series) -> pl.Series:
        if column.dtype == pl.Categorical:
            levels, index = codes(column)
            column = levels.cast(pl.Enum(levels)).alias(column.name).gather(index)
        return column.rechunk() if stay_put else gathered(column, places)

    return with_each_column(frame, taken, names)


def with_each_column(
    frame: pl.DataFrame, work: Callable[[pl.Series], pl.Series], names: Sequence[str] = ()
) -> pl.DataFrame:
    """What `work` makes of each column. Empties `frame` as it goes, so nothing is held twice."""
    rows = len(frame)
    columns = [frame.drop_in_place(name) for name in names or frame.columns]
    if rows < FEW_ROWS:
        return pl.DataFrame(list(map(work, columns)))
    done: list[pl.Series] = []
    while columns:
        some = columns[:COLUMNS_BETWEEN_RELEASES]
        del columns[:COLUMNS_BETWEEN_RELEASES]
        done += replace_each(some, work)
        memory.release(rows)
    return pl.DataFrame(done)
