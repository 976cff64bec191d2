"""Economic series, joined as they had been published by each loan's decision date."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import polars as pl

from backtest.config.learning import Features, Series
from backtest.errors import ConfigError, DataError
from backtest.features.sql import column
from backtest.months import month_of
from backtest.tables.series import read_series
from backtest.tape.core import Tape, Terms

# A month's rate comes out about three weeks after it ends, too late for the 1st of the next.
UNEMPLOYMENT_DELAY_MONTHS = 1
STALE_AFTER_MONTHS = 12


@dataclass(frozen=True)
class Published:
    settings: Series
    values: pl.DataFrame  # key, month, value

    @property
    def usable(self) -> pl.Expr:
        """The first month in which a value could be used."""
        return pl.col("month") + 1 + self.settings.delay_months

    def known_on(self, day: date) -> Self:
        return replace(self, values=self.values.filter(self.usable <= month_of(day)))

    def rewritten_after(self, day: date) -> Self:
        value = (
            pl.when(self.usable > month_of(day)).then(3 - 2 * pl.col("value")).otherwise("value")
        )
        return replace(self, values=self.values.with_columns(value=value))


def load(features: Features, terms: Terms) -> list[Published]:
    wanted = list(features.series)
    if features.unemployment:
        if terms.state is None:
            raise ConfigError("features.unemployment needs a state column, and this tape has none.")
        delay = UNEMPLOYMENT_DELAY_MONTHS
        wanted.append(
            Series(
                name="unemployment_rate",
                path=features.unemployment,
                on=terms.state,
                delay_months=delay,
            )
        )
    return [Published(series, read_series(series.path, series.on is not None)) for series in wanted]


def check_covers(series: Published, tape: Tape) -> None:
    """A series that matches no loan is a mistake, which an empty feature would hide."""
    if join(series, tape).null_count() == len(tape):
        raise DataError(
            f"{series.settings.path} has no value for any loan. Check its months and its keys."
        )


def join(series: Published, tape: Tape) -> pl.Series:
    """The latest value that was public in each loan's issue month."""
    on, name = series.settings.on, series.settings.name
    cells = column(on, f"The series '{name}'", tape.listings, tape.terms) if on else ""
    key = pl.lit(cells).cast(pl.String).str.to_uppercase()
    loans = pl.DataFrame({"usable": tape.issue_months}).with_columns(key=key)
    values = series.values.select("key", "value", usable=series.usable.cast(pl.Int32))
    joined = loans.join_asof(
        values, on="usable", by="key", tolerance=STALE_AFTER_MONTHS, check_sortedness=False
    )
    return joined["value"].cast(pl.Float32).alias(name)
