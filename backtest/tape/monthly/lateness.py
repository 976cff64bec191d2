"""Whole months late, from what servicers record."""

import numpy as np

from backtest.months import Array
from backtest.tape.core import LATE_FROM_DAYS, Late
from backtest.tape.monthly.slices import Slice

DAYS_IN_A_MONTH = 30
MOST_MONTHS_LATE = 99
MONTHS_IN_120_DAYS = 4


def months_from_days(days_late: Array) -> Array:
    """One month is 30 to 59 days."""
    months: Array = np.minimum(days_late // DAYS_IN_A_MONTH, MOST_MONTHS_LATE).astype(np.int8)
    return months


def bands_from_days(days_late: Array) -> Array:
    """The Late of loans that are so many days behind."""
    bands: Array = np.digitize(days_late, LATE_FROM_DAYS).astype(np.int8)
    return bands


def months_from_bands(rows: Slice, late: Array) -> Array:
    """From each row's Late. Within a wide band, a loan falls a month further behind each month."""
    behind = late >= Late.DAYS_31_120
    place = np.arange(len(late))
    last_caught_up = np.where(behind, rows.each_row(rows.starts - 1), place)
    months = place - np.maximum.accumulate(last_caught_up)
    over_120 = np.clip(months, MONTHS_IN_120_DAYS, MOST_MONTHS_LATE)
    within_120 = np.minimum(months, MONTHS_IN_120_DAYS - 1)
    return np.where(late == Late.OVER_120, over_120, within_120).astype(np.int8)
