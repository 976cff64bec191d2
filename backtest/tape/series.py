"""An economic series that goes with a tape, and when each of its values became public."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import polars as pl

from backtest.config.learning import Series
from backtest.months import month_of


@dataclass(frozen=True)
class Published:
    """A monthly series, under the settings that say how late it comes out."""

    settings: Series
    values: pl.DataFrame  # key, month, value
    january_extra_months: int = 0

    @property
    def usable(self) -> pl.Expr:
        """The first month in which a value could be used."""
        month = pl.col("month")
        extra = pl.when(month % 12 == 0).then(self.january_extra_months).otherwise(0)
        return month + 1 + self.settings.delay_months + extra

    def known_on(self, day: date) -> Self:
        """The series as it had been published by a day."""
        return replace(self, values=self.values.filter(self.usable <= month_of(day)))

    def rewritten_after(self, day: date) -> Self:
        """The series with other values for all that was published after a day."""
        other = 3 - 2 * pl.col("value")  # any line would do that changes the level and the order
        value = pl.when(self.usable > month_of(day)).then(other).otherwise("value")
        return replace(self, values=self.values.with_columns(value=value))
