"""When a dated event can be used. Each date is judged alone: the 1st stands for its whole month."""

import polars as pl

from backtest.months import Array, first_days, months_of


def usable_from(days: pl.Series) -> pl.Series:
    """Rule 1: the first of the next month for a month, and the next day for a day."""
    next_month = first_days(months_of(days) + 1)
    next_day = (days.to_physical() + 1).cast(pl.Date)
    return next_month.zip_with(is_month(days), next_day)


def is_month(days: pl.Series) -> pl.Series:
    """Which dates may be no more than a month."""
    return (days == first_days(months_of(days))).fill_null(False)


def plus_months(days: pl.Series, months: Array) -> pl.Series:
    """The same day of a later month, or that month's last day if it is shorter."""
    month = months_of(days)
    days_in = days.to_physical() - first_days(month).to_physical()
    start = first_days(month + months).to_physical()
    last = first_days(month + months + 1).to_physical() - 1
    return (start + days_in).clip(None, last).cast(pl.Date)
