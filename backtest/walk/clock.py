"""The simulated clock. It ticks on the calendar, so its steps do not depend on the tape."""

from dataclasses import dataclass

import numpy as np

from backtest.months import Array

FIRST_MONDAY = 4  # days after 1 January 1970


@dataclass(frozen=True)
class _Period:
    unit: str  # numpy's type for days or for months
    length: int  # in that unit
    origin: int = 0  # where the first period starts, in that unit


def _parsed(period: str) -> _Period:
    suffix = period.lstrip("0123456789")
    count = int(period.removesuffix(suffix))
    return {
        "d": _Period("datetime64[D]", count),
        "w": _Period("datetime64[D]", 7 * count, FIRST_MONDAY),
        "mo": _Period("datetime64[M]", count),
        "y": _Period("datetime64[M]", 12 * count),
    }[suffix]


def period_number(days: Array, period: str) -> Array:
    """Which period, such as "3mo", each day falls in, counted from the start of 1970."""
    each = _parsed(period)
    return (days.astype(each.unit).astype(np.int64) - each.origin) // each.length


def ticks(days: Array, period: str) -> Array:
    """The steps that cover these ordered days, and the one after. Weeks start on Mondays."""
    each = _parsed(period)
    first, last = period_number(days[[0, -1]], period)
    starts = np.arange(first, last + 2) * each.length + each.origin
    return starts.astype(each.unit).astype("datetime64[D]")
