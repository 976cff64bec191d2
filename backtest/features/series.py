"""Economic series, joined as they had been published by each loan's decision date."""

from dataclasses import replace

import polars as pl

from backtest.config.learning import Features, Series
from backtest.errors import ConfigError, DataError
from backtest.features.sql import column
from backtest.tables.series import read_series
from backtest.tape.core import Tape
from backtest.tape.series import Published

# A month's rate comes out about three weeks after it ends, too late for the 1st of the next.
UNEMPLOYMENT_DELAY_MONTHS = 1
# January's waits for the yearly revision, and comes out in mid-March.
JANUARY_EXTRA_MONTHS = 1
STALE_AFTER_MONTHS = 12


def with_series(tape: Tape, features: Features) -> Tape:
    """The tape with each series that a config names."""
    layout = tape.layout
    published = [
        Published(series, read_series(series.path, keyed=series.on is not None))
        for series in features.series
    ]
    if features.unemployment:
        if layout.state is None:
            raise ConfigError("features.unemployment needs a state column, and this tape has none.")
        settings = Series(
            name="unemployment_rate",
            path=features.unemployment,
            on=layout.state,
            delay_months=UNEMPLOYMENT_DELAY_MONTHS,
        )
        rates = read_series(settings.path, keyed=True)
        published.append(Published(settings, rates, JANUARY_EXTRA_MONTHS))
    return replace(tape, series=tuple(published))


def check_covers(series: Published, tape: Tape) -> None:
    """A series that matches no loan is a mistake, which an empty feature would hide."""
    if join(series, tape).null_count() == len(tape):
        raise DataError(
            f"{series.settings.path} has no value for any loan. Check its months and its keys."
        )


def join(series: Published, tape: Tape) -> pl.Series:
    """The latest value that was public in each loan's issue month."""
    name = series.settings.name
    on = series.settings.on
    cells = column(on, f"The series '{name}'", tape).cells if on else ""
    key = pl.lit(cells).cast(pl.String).str.to_uppercase()
    loans = pl.DataFrame({"usable": tape.issue_months}).with_columns(key=key)
    values = series.values.select("key", "value", usable=series.usable.cast(pl.Int32))
    joined = loans.join_asof(
        values, on="usable", by="key", tolerance=STALE_AFTER_MONTHS, check_sortedness=False
    )
    return joined["value"].cast(pl.Float32).alias(name)
