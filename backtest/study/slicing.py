"""Breaks a run's picks down by columns or expressions that the user names."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from backtest.config.learning import Features
from backtest.config.strategy import FORECASTS
from backtest.errors import ConfigError
from backtest.features import sql
from backtest.features.derived import with_features_for
from backtest.features.sql.numbers import widened
from backtest.portfolio.slices import Slices, sliced
from backtest.results.slice_tables import MEASURES, slice_tables
from backtest.study.workings import Workings
from backtest.tables.base import plain
from backtest.tape.core import Tape
from backtest.workers import thread_limits

MOST_COLUMNS = 2
MOST_PAIRS = 1000  # beyond this, two columns keep fewer of their rare values
VINTAGE = "vintage"


def check_columns(columns: Sequence[str]) -> None:
    """Refuse what could not name a table's first columns."""
    named = all(isinstance(column, str) and column.strip() for column in columns)
    if not (named and 1 <= len(columns) == len(set(columns)) <= MOST_COLUMNS):
        raise ConfigError(
            "Slice by one column or SQL expression, or by two different ones, as in "
            f'by("grade", "dti > 20"). These were given: {list(columns)!r:.200}.'
        )
    for column in columns:
        if column in MEASURES:
            raise ConfigError(f"A table of slices has a column '{column}'. Slice by '({column})'.")


def returns_by(workings: Workings, features: Features, columns: Sequence[str]) -> pl.DataFrame:
    """The labels under the names given, and then MEASURES."""
    rows = pl.Series(workings.priced.desk.every_loan.rows)
    values = [_value(column, workings, features) for column in columns]
    cells = [
        value.cells.gather(rows).alias(name) for value, name in zip(values, columns, strict=True)
    ]
    orders = [value.order for value in values]
    slicings = list(map(sliced, cells, orders))
    slices = _crossed(slicings)
    if len(slices) > MOST_PAIRS:
        most = [math.isqrt(MOST_PAIRS)] * len(cells)
        slices = _crossed(list(map(sliced, cells, orders, most)))
    with thread_limits.held():
        (table,) = slice_tables(workings.priced, [slices])
    return slices.labels.hstack(table)


def _crossed(slicings: list[Slices]) -> Slices:
    first, *others = slicings
    return first.crossed_with(others[0]) if others else first


def _value(column: str, workings: Workings, features: Features) -> sql.Value:
    """For each loan. Features take time to derive, so they are derived only if they are needed."""
    predicts = workings.priced.desk.forecasts.predicts
    at_price = workings.priced.desk.offer.forecasts
    # The offer ends at `data.as_of`, where the tape may go on.
    by_loan = pl.concat([at_price, at_price.clear(len(workings.tape) - len(at_price))])
    try:
        return read_column(column, _beside(workings.tape, by_loan), predicts)
    except ConfigError:
        tape = with_features_for(_words(column), workings.tape, features)
        return read_column(column, _beside(tape, by_loan), predicts)


def _words(column: str) -> set[str]:
    return {plain(word) for word in re.findall(r"\w+", column)}


def _beside(tape: Tape, forecasts: pl.DataFrame) -> Tape:
    listings = tape.listings.with_columns(forecasts)
    if VINTAGE not in listings.columns:
        listings = listings.with_columns(pl.col("issued").dt.year().alias(VINTAGE))
    return replace(tape, listings=listings)


def name_in(column: str, tape: Tape) -> str | None:
    """The listing column that some text names, unless it is an expression."""
    as_in_a_header = plain(column) if re.fullmatch(r"[\w ]+", column) else column
    return next((name for name in (column, as_in_a_header) if name in tape.listings.columns), None)


def read_column(column: str, tape: Tape, predicts: bool) -> sql.Value:
    """A column or an expression to slice by, on a tape that has the forecasts beside it."""
    if not predicts and (named := sorted(_words(column).intersection(FORECASTS))):
        raise ConfigError(f'by = "{column}" reads {named[0]}, but this strategy has no model.')
    if name := name_in(column, tape):
        return sql.Value(tape.listings[name], order=tape.layout.orders.get(name, ()))
    value = sql.evaluate(column, "by", tape, check_values=True)
    kind = value.cells.dtype
    if kind.is_nested() or kind in (pl.Binary, pl.Time):
        raise ConfigError(f'by = "{column}" must give a number, date, truth value or text.')
    return replace(value, cells=widened(value.cells))
