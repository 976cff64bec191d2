"""Calendar months as whole numbers, so that ages and delays are plain subtraction.

Month 0 is January 1970, as in numpy's `datetime64[M]`.
"""

from datetime import date
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]
YEAR_OF_MONTH_0 = 1970
SLICE_ROWS = 1 << 17


def month_of(day: date) -> int:
    """The number of the month that a day falls in."""
    return (day.year - YEAR_OF_MONTH_0) * 12 + day.month - 1


def first_day(month: int) -> date:
    """The date on which the month with this number begins."""
    return date(YEAR_OF_MONTH_0 + month // 12, month % 12 + 1, 1)


def month_number(day: pl.Expr) -> pl.Expr:
    """`month_of` as an expression. A null stays null."""
    return (day.dt.year().cast(pl.Int32) - YEAR_OF_MONTH_0) * 12 + day.dt.month().cast(pl.Int32) - 1


def month_start(month: pl.Expr) -> pl.Expr:
    """`first_day` as an expression. A null stays null."""
    return pl.date(YEAR_OF_MONTH_0 + month // 12, month % 12 + 1, 1)


def months_of(days: pl.Series) -> Array:
    """The month of each date, with 0 for a missing one."""
    numbers = days.to_physical().fill_null(0).to_numpy()
    # Tapes repeat a few thousand dates millions of times, so convert each day once.
    first, last = int(numbers.min(initial=0)), int(numbers.max(initial=0))
    calendar = np.arange(first, last + 1).astype("datetime64[D]").astype("datetime64[M]")
    return _looked_up(calendar, numbers, first)


def years_of(months: Array) -> Array:
    """The calendar year, such as 2015, of each month."""
    return YEAR_OF_MONTH_0 + months // 12


def first_days(months: Array) -> pl.Series:
    """`first_day` for each of an array of months."""
    first, last = int(months.min(initial=0)), int(months.max(initial=0))
    calendar = np.arange(first, last + 1).astype("datetime64[M]").astype("datetime64[D]")
    return pl.Series(_looked_up(calendar, months, first)).cast(pl.Date)


def _looked_up(calendar: Array, numbers: Array, first: int) -> Array:
    """`calendar[numbers - first]` as Int32, in slices so that the indices stay in the cache."""
    table = calendar.astype(np.int32)
    found = np.empty(len(numbers), np.int32)
    for start in range(0, len(numbers), SLICE_ROWS):
        some = slice(start, start + SLICE_ROWS)
        table.take(np.subtract(numbers[some], first, dtype=np.intp), out=found[some], mode="clip")
    return found
