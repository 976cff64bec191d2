"""The features that a config adds to a tape. Each comes from a loan's own listing."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from backtest.config.learning import Features
from backtest.config.strategy import FORECASTS
from backtest.errors import ConfigError
from backtest.features import series, sql, text
from backtest.money.amortisation import instalment
from backtest.months import months_of
from backtest.tables.base import plain
from backtest.tape.core import Tape


def with_features(tape: Tape, features: Features, published: Sequence[series.Published]) -> Tape:
    """The tape with the derived columns in its listings and among its features."""
    columns = [*_affordability(tape), *(series.join(each, tape) for each in published)]
    if features.issue_date:
        columns.append(tape.listings["issued"].to_physical().cast(pl.Float32).alias("issue_day"))
    if features.text and tape.terms.description:
        columns += text.measures(tape.listings[tape.terms.description]).get_columns()
    listings = tape.listings
    for column in columns:
        listings = _add(listings, column)
    for name, expression in features.sql.items():
        key = f"features.sql.{name}"
        column = _as_feature(sql.evaluate(expression, key, listings, tape.terms), key)
        listings = _add(listings, column.alias(name))
    names = (*tape.terms.features, *listings.columns[tape.listings.width :])
    excluded = {*features.exclude, *map(plain, features.exclude)}
    kept = tuple(name for name in names if name not in excluded)
    return replace(tape, listings=listings, terms=replace(tape.terms, features=kept))


def _add(listings: pl.DataFrame, column: pl.Series) -> pl.DataFrame:
    if column.name in (*listings.columns, *FORECASTS):
        raise ConfigError(f"The feature '{column.name}' has the name of another column. Rename it.")
    return listings.with_columns(column)


def _finite(numbers: pl.Series) -> pl.Series:
    numbers = numbers.cast(pl.Float32)
    return pl.select(pl.when(numbers.is_finite()).then(numbers)).to_series()


def _as_feature(values: pl.Series, key: str) -> pl.Series:
    if values.dtype == pl.String:
        return values.cast(pl.Enum(values.unique().drop_nulls().sort()))
    if values.dtype.is_nested() or values.dtype == pl.Binary:
        raise ConfigError(
            f"{key} gives {values.dtype}. A feature is a number, a truth value or text."
        )
    return _finite(values.to_physical() if values.dtype.is_temporal() else values)


def _affordability(tape: Tape) -> list[pl.Series]:
    listings, terms, columns = tape.listings, tape.terms, {}
    if terms.income:
        amount, income = listings["amount"], listings[terms.income]
        payment = instalment(
            amount.to_numpy(),
            listings["annual_rate"].to_numpy(),
            listings["term_months"].to_numpy(),
        )
        columns["payment_to_income"] = pl.Series(payment) * 12 / income
        columns["loan_to_income"] = amount / income
    if terms.credit_line:
        opened = listings[terms.credit_line]
        month = pl.select(pl.when(opened.is_not_null()).then(months_of(opened))).to_series()
        columns["credit_history_months"] = pl.Series(tape.issue_months) - month
        columns["credit_decade"] = 1970 + month // 120 * 10
    return [_finite(column).alias(name) for name, column in columns.items()]
