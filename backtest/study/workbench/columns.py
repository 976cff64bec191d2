"""The columns that a strategy can read, their values, and its returns by any of them."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from backtest.config.fields import Day
from backtest.config.strategy import FORECASTS
from backtest.errors import ConfigError, did_you_mean
from backtest.portfolio.desk import Desk
from backtest.portfolio.pricing import Priced
from backtest.portfolio.slices import Slices, in_bands, sliced
from backtest.results.slice_tables import as_rows, slice_tables
from backtest.study.slicing import VINTAGE, name_in, read_column
from backtest.study.workbench import conditions
from backtest.study.workbench.values import Bar, Bin, Column, Kind, Spread

BINS = 30  # at most, in a histogram
TAIL = 0.005  # of the loans at either end, which share its first or its last bin
YEARS_FROM_MONTHS = 25  # of issue; fewer are charted by quarter
ROUND_WIDTHS = (1, 2, 5, 10)  # times a power of ten


def columns_at(desk: Desk) -> tuple[Column, ...]:
    """The forecasts, if there is a model, and then each listing column that any loan has."""
    frame = desk.offer.frame
    names = [*FORECASTS] if desk.forecasts.predicts else []
    names += [name for name in desk.offer.tape.listings.columns if name != "loan_id"]
    return tuple(
        Column(name, _kind(frame[name].dtype), name in FORECASTS)
        for name in names
        if frame[name].count()
    )


def _kind(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "date"
    return "text" if dtype == pl.String else "category"


def named(name: str, columns: Sequence[Column]) -> Column:
    """The column of that name."""
    by_name = {column.name: column for column in columns}
    if name not in by_name:
        raise ConfigError(f"There is no column {name!r:.60}.{did_you_mean(name, by_name)}")
    return by_name[name]


def spread_at(desk: Desk, column: Column) -> Spread:
    """A column's values on the loans on offer."""
    values = desk.offer.frame[column.name].gather(desk.offer.rows)
    slices = sliced(values, desk.offer.tape.layout.orders.get(column.name, ()))
    labels = slices.labels.to_series().drop_nulls()
    lows = highs = [None] * len(labels)
    if column.kind == "number" and slices.edges:
        slices = in_bands(values, _even_edges(values) or slices.edges)
        labels = slices.labels.to_series().drop_nulls()
        edges: list[Any] = list(map(float, slices.edges))
        lows = [None, *edges]
        highs = [*edges, None]
    elif column.kind == "number":
        lows = highs = labels.to_list()
    loans = np.bincount(slices.of_loan, minlength=len(labels) + 1).tolist()
    tests = conditions.of_slices(conditions.quoted(column.name), values, slices)
    bins = map(Bin, map(str, labels), loans, tests, lows, highs)
    return Spread(column, tuple(bins), missing=loans[len(labels)])


def _even_edges(values: pl.Series) -> tuple[Decimal, ...]:
    """Round numbers at equal steps across all but the outliers."""
    numbers = values.to_numpy()
    low, high = np.quantile(numbers[np.isfinite(numbers)].astype(float), [TAIL, 1 - TAIL])
    if low == high:
        return ()
    least = Decimal(max((high - low) / BINS, 1 if values.dtype.is_integer() else 0))
    widths = (Decimal(width).scaleb(least.adjusted()) for width in ROUND_WIDTHS)
    width = next(each for each in widths if each >= least)
    steps = range(math.floor(Decimal(low) / width) + 1, math.floor(Decimal(high) / width) + 1)
    return tuple((step * width).normalize() for step in steps)


def condition_on(
    column: Column, desk: Desk, values: Sequence[Any] | None, low: Any, below: Any
) -> str:
    """SQL for some values of a column, or for a range that ends as a histogram's bins do."""
    subject = conditions.quoted(column.name)
    if values is None:
        return conditions.between(subject, _typed(low, column), _typed(below, column))
    values = [values] if isinstance(values, str) else values
    if not values:
        raise ConfigError(f"Choose at least one value of {column.name}.")
    if desk.offer.frame[column.name].dtype == pl.Boolean:
        return conditions.among(subject, [str(value).lower() in ("true", "1") for value in values])
    return conditions.among(subject, [_typed(value, column) for value in values])


def _typed(value: Any, column: Column) -> Any:
    """A value as a form or a `Bin` gives it, in the column's own type."""
    if value is None or (value == "" and column.kind in ("number", "date")):
        return None
    try:
        if column.kind == "number":
            return TypeAdapter(FiniteFloat).validate_python(value)
        if column.kind == "date":
            return TypeAdapter(Day).validate_python(value)
    except ValidationError:
        example = "12.5" if column.kind == "number" else "2010-01-31"
        raise ConfigError(
            f"{column.name} takes a {column.kind}, such as {example}, and not {value!r:.60}."
        ) from None
    return value


def bars_of(priced: Priced, by: str) -> tuple[Bar, ...]:
    """The rows that `Result.by` gives, each with its condition."""
    desk = priced.desk
    tape = desk.offer.forecast_tape
    rows = pl.Series(desk.every_loan.rows)
    name = name_in(by, tape)
    if name is None and by.strip().lower() == VINTAGE:
        slices, tests = _vintages(tape.listings["issued"].gather(rows), len(desk.months))
    else:
        value = read_column(by, tape, desk.forecasts.predicts)
        values = value.cells.gather(rows)
        slices = sliced(values, value.order)
        subject = conditions.quoted(name) if name else conditions.bracketed(by)
        tests = conditions.of_slices(subject, values, slices)
    (table,) = slice_tables(priced, [slices])
    found = zip(as_rows(slices.labels, table), tests, strict=True)
    return tuple(Bar(**vars(row), condition=condition) for row, condition in found)


def _vintages(issued: pl.Series, months: int) -> tuple[Slices, list[str | None]]:
    """Years of issue or, where those would be few, quarters."""
    period, label = ("1y", "%Y") if months >= YEARS_FROM_MONTHS else ("1q", "%Y Q%q")
    start_of_loan = issued.dt.truncate(period)
    starts = start_of_loan.unique().sort()
    labels = starts.dt.strftime(label).to_frame()
    spans = zip(starts, starts.dt.offset_by(period), strict=True)
    slices = Slices(labels, starts.search_sorted(start_of_loan).cast(pl.Int16).to_numpy())
    return slices, [conditions.between("issued", *span) for span in spans]
