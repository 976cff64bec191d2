"""Calendar months as whole numbers, so that ages and delays are plain subtraction.

Month 0 is January 1970, as in numpy's `datetime64[M]`.
"""

from datetime import date
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]


def month_of(day: date) -> int:
    return (day.year - 1970) * 12 + day.month - 1


def first_day(month: int) -> date:
    return date(1970 + month // 12, month % 12 + 1, 1)


def month_number(day: pl.Expr) -> pl.Expr:
    return (day.dt.year().cast(pl.Int32) - 1970) * 12 + day.dt.month().cast(pl.Int32) - 1


def month_start(month: pl.Expr) -> pl.Expr:
    return pl.date(1970 + month // 12, month % 12 + 1, 1)


def months_of(days: pl.Series) -> Array:
    """The month of each date, with 0 for a missing one."""
    numbers = days.to_physical().fill_null(0).to_numpy()
    # Tapes repeat a few thousand dates millions of times, so convert each day once.
    first, last = int(numbers.min(initial=0)), int(numbers.max(initial=0))
    calendar = np.arange(first, last + 1).astype("datetime64[D]").astype("datetime64[M]")
    months: Array = calendar.astype(np.int32)[numbers - first]
    return months


def first_days(months: Array) -> pl.Series:
    return pl.Series(months.astype("datetime64[M]").astype("datetime64[D]"))
