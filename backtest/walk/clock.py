"""The simulated clock. It ticks on the calendar, so its steps do not depend on the tape."""

import numpy as np

from backtest.months import Array

FIRST_MONDAY = 4  # days after 1 January 1970


def _length(period: str) -> tuple[str, int, int]:
    """The numpy unit, how many of them make the period, and where the count starts."""
    unit = period.lstrip("0123456789")
    count = int(period.removesuffix(unit))
    return {
        "d": ("datetime64[D]", count, 0),
        "w": ("datetime64[D]", 7 * count, FIRST_MONDAY),
        "mo": ("datetime64[M]", count, 0),
        "y": ("datetime64[M]", 12 * count, 0),
    }[unit]


def period_number(days: Array, period: str) -> Array:
    unit, length, origin = _length(period)
    numbers: Array = (days.astype(unit).astype(np.int64) - origin) // length
    return numbers


def ticks(days: Array, period: str) -> Array:
    """The steps that cover these ordered days, and the one after. Weeks start on Mondays."""
    unit, length, origin = _length(period)
    first, last = period_number(days[[0, -1]], period)
    steps: Array = (np.arange(first, last + 2) * length + origin).astype(unit)
    return steps.astype("datetime64[D]")
