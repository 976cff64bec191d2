"""What loans of each shape are to pay, counted in their own periods: months, weeks or days."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from backtest.money.amortisation import balance_after, instalment
from backtest.money.terms import Repayment
from backtest.months import Array, months_of
from backtest.tape.terms import PAYMENT_DAYS, TERM_COLUMNS, TERM_DAYS, terms_of

YEAR_DAYS = 365
WEEKLY_YEAR_DAYS = 364  # a week bears a 52nd of the yearly rate
MONTH_DAYS = YEAR_DAYS / 12


def day_numbers(days: pl.Series) -> Array:
    """Dates as whole days, with 0 for a missing one."""
    return days.to_physical().fill_null(0).to_numpy()


def dates_of(day_numbers: Array) -> pl.Series:
    """The reverse of `day_numbers`."""
    return pl.Series(np.rint(day_numbers).astype(np.int32)).cast(pl.Date)


@dataclass(frozen=True)
class Contracts:
    """Each loan's schedule. A bullet's period is the unit of its term, and its instalment is 0."""

    listings: pl.DataFrame

    def take(self, rows: Array) -> "Contracts":
        """Some of the loans."""
        names = ("issued", *TERM_COLUMNS)
        return Contracts(self.listings.select(pl.selectors.by_name(names, require_all=False))[rows])

    @cached_property
    def repayment(self) -> Array:
        """Each loan's Repayment."""
        return terms_of(self.listings).repayment

    @cached_property
    def is_level(self) -> Array:
        """Which loans repay their principal in equal instalments."""
        return np.asarray(self.repayment == Repayment.LEVEL)

    @cached_property
    def is_bullet(self) -> Array:
        """Which loans pay nothing until they end."""
        return np.asarray(self.repayment == Repayment.BULLET)

    @cached_property
    def term_days(self) -> Array:
        """The term in days, or 0 where it is counted in months."""
        return self._days(TERM_DAYS)

    @cached_property
    def period_days(self) -> Array:
        """The days in a period, or 0 where it is a calendar month."""
        return np.where(self.is_bullet, self.term_days > 0, self._days(PAYMENT_DAYS))

    @cached_property
    def by_day(self) -> Array:
        """Which loans keep to days, and not to calendar months."""
        return self.period_days > 0

    @cached_property
    def periods(self) -> Array:
        """How many periods the term has."""
        by_day = np.maximum(np.rint(self.term_days / np.maximum(self.period_days, 1)), 1)
        months = self.listings["term_months"].to_numpy()
        return np.where(self.by_day, by_day.astype(np.int16), months)

    @cached_property
    def rate_scale(self) -> Array | float:
        """A period's interest as a share of a month's."""
        if not self.by_day.any():
            return 1.0
        year_days = np.where(self.is_bullet, YEAR_DAYS, WEEKLY_YEAR_DAYS)
        return np.where(self.by_day, 12 * self.period_days / year_days, 1)

    @cached_property
    def rate(self) -> Array:
        """Twelve periods' interest, with which the monthly formulas hold for any period."""
        return self.listings["annual_rate"].to_numpy() * self.rate_scale

    @cached_property
    def risk_scale(self) -> Array:
        """What each loan's chance of default is multiplied by, where its cash is forecast.

        Forecasts go by whole months, so a 14-day bullet earns a month's interest in them. It must
        then bear a month's risk too. At this multiple it breaks even just where it really does.
        """
        by_days = self.is_bullet & self.by_day
        months_as_days = self.listings["term_months"].to_numpy() * MONTH_DAYS
        days = np.where(by_days, self.term_days, months_as_days)
        daily_rate = self.listings["annual_rate"].to_numpy() / YEAR_DAYS
        return months_as_days / days * (1 + daily_rate * days) / (1 + daily_rate * months_as_days)

    @cached_property
    def issue_day(self) -> Array:
        """The issue date, as in `day_numbers`."""
        return day_numbers(self.listings["issued"])

    @cached_property
    def issue_month(self) -> Array:
        """The month of issue."""
        return months_of(self.listings["issued"])

    def _days(self, name: str) -> Array:
        if name not in self.listings.columns:
            return np.zeros(len(self.listings), np.int16)
        return self.listings[name].fill_null(0).to_numpy()

    def instalment(self, amount: Array, more_rate: Array | float = 0.0) -> Array:
        """The regular payment, at the loan's yearly rate or at so much more."""
        rate = self.rate + more_rate * self.rate_scale
        level = instalment(amount, rate, self.periods)
        if self.is_level.all():
            return level
        return np.select([self.is_level, self.is_bullet], [level, 0], amount * rate / 12)

    @cached_property
    def _level_share(self) -> Array:
        return instalment(1.0, self.rate, self.periods)

    def interest(self, amount: Array, periods: Array) -> Array:
        """The interest of the first periods, on schedule and up to the term."""
        made = np.clip(periods, 0, self.periods)
        level = amount * self._level_share
        if_level = level * made + balance_after(amount, self.rate, level, made) - amount
        return np.where(self.is_level, if_level, amount * self.rate / 12 * made)

    def periods_until(self, days: pl.Series) -> Array:
        """From issue to these dates: calendar months, or the nearest number of other periods."""
        months = months_of(days) - self.issue_month
        if not self.by_day.any():
            return months
        elapsed = np.maximum(day_numbers(days) - self.issue_day, 0)
        others = np.rint(elapsed / np.maximum(self.period_days, 1)).astype(np.int32)
        return np.where(self.by_day, others, months)

    def month_after(self, periods: Array) -> Array:
        """The month in which so many periods have passed."""
        if not self.by_day.any():
            return self.issue_month + periods
        day = self.issue_day + periods.astype(np.int32) * self.period_days
        return np.where(self.by_day, months_of(dates_of(day)), self.issue_month + periods)

    def described(self, at: int) -> str:
        """One loan's term and shape, to follow 'over'."""
        term = f"{self.periods[at]} months"
        if self.by_day[at]:
            term = f"{self.term_days[at]} days"
        if self.is_bullet[at]:
            return f"{term} as a bullet"
        if self.by_day[at]:
            term += f" in {self.periods[at]} payments"
        return term if self.is_level[at] else f"{term}, interest-only"
