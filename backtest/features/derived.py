"""The features that a config adds to a tape. Each comes from a loan's own listing."""

from collections.abc import Sequence, Set
from dataclasses import replace

import polars as pl

from backtest.config.learning import Features
from backtest.config.strategy import FORECASTS
from backtest.errors import ConfigError, did_you_mean
from backtest.features import series, sql, text
from backtest.money.amortisation import instalment
from backtest.months import YEAR_OF_MONTH_0, months_of
from backtest.tables.base import plain
from backtest.tape.core import Tape
from backtest.tape.terms import RESERVED

ISSUE_DAY = "issue_day"


def with_features(tape: Tape, features: Features) -> Tape:
    """The tape with the derived columns in its listings and among its features."""
    columns = [*_affordability(tape), *(series.join(each, tape) for each in tape.series)]
    if features.issue_date:
        columns.append(tape.listings["issued"].to_physical().cast(pl.Float32).alias(ISSUE_DAY))
    if features.text and tape.layout.description:
        columns += text.measures(tape.listings[tape.layout.description]).get_columns()
    for column in columns:
        tape = with_column(tape, column)
    for name, expression in features.sql.items():
        key = f"features.sql.{name}"
        value = sql.evaluate(expression, key, tape)
        # A model numbers values by their order, so that must not list the tape's later values.
        order = value.order if value.order in tape.layout.orders.values() else ()
        tape = with_column(tape, as_feature(value.cells, key).alias(name), order)
    return _without(tape, features.exclude)


def with_features_for(names: Set[str], tape: Tape, features: Features) -> Tape:
    """As `with_features`, but without the slow text features unless they may be among `names`."""
    if not features.sql and names.isdisjoint(text.NAMES):
        features = features.model_copy(update={"text": False})
    return with_features(tape, features)


def check_features(tape: Tape, features: Features) -> None:
    """On a whole tape with its features, refuse SQL that names a value that no loan has."""
    for name, expression in features.sql.items():
        if "'" in expression:
            sql.evaluate(expression, f"features.sql.{name}", tape, check_values=True)


def with_column(tape: Tape, column: pl.Series, order: tuple[str, ...] = ()) -> Tape:
    """The tape with one more feature. `order` ranks a category's values."""
    if column.name in (*tape.listings.columns, *FORECASTS, *RESERVED):
        raise ConfigError(f"The feature '{column.name}' has the name of another column. Rename it.")
    layout = replace(tape.layout, features=(*tape.layout.features, column.name))
    if order:
        layout = replace(layout, orders=layout.orders | {column.name: order})
    return replace(tape, listings=tape.listings.with_columns(column), layout=layout)


def _without(tape: Tape, exclude: Sequence[str]) -> Tape:
    """The tape without these among its features, by our name for each or by the file's."""
    layout = tape.layout
    known = _column_names(tape)
    excluded = set()
    for name in exclude:
        spellings = {name, plain(name), layout.aliases.get(plain(name), name)}
        # Loans on offer may lack a column that the run's own files had.
        if layout.has_outcomes and spellings.isdisjoint(known):
            hint = did_you_mean(name, known)
            raise ConfigError(f"features.exclude: there is no column '{name}'.{hint}")
        excluded |= spellings
    if "issued" in excluded:
        excluded.add(ISSUE_DAY)
    kept = tuple(name for name in layout.features if name not in excluded)
    return replace(tape, layout=replace(layout, features=kept))


def _column_names(tape: Tape) -> list[str]:
    """Every column of the tape, of its files and of its publisher, whether a feature or not."""
    layout = tape.layout
    names = [*tape.listings.columns, *layout.features, *layout.aliases, *text.NAMES]
    names += [*layout.known_later, *layout.unused]
    mapping = tape.read_with.columns
    if mapping:
        names += [plain(name) for name in (mapping.id, mapping.instalment) if name]
    return names


def _finite(numbers: pl.Series) -> pl.Series:
    numbers = numbers.cast(pl.Float32)
    return pl.select(pl.when(numbers.is_finite()).then(numbers)).to_series()


def as_feature(values: pl.Series, key: str) -> pl.Series:
    """Text as a category, and all else as finite numbers. `key` begins any error."""
    if values.dtype == pl.String:
        return values.cast(pl.Enum(values.unique().drop_nulls().sort()))
    if values.dtype.is_nested() or values.dtype == pl.Binary:
        raise ConfigError(
            f"{key} gives {values.dtype}. A feature is a number, a truth value or text."
        )
    return _finite(values.to_physical() if values.dtype.is_temporal() else values)


def _affordability(tape: Tape) -> list[pl.Series]:
    listings = tape.listings
    layout = tape.layout
    columns = {}
    if layout.income:
        amount = listings["amount"]
        income = listings[layout.income]
        payment = instalment(
            amount.to_numpy(),
            listings["annual_rate"].to_numpy(),
            listings["term_months"].to_numpy(),
        )
        columns["payment_to_income"] = pl.Series(payment) * 12 / income
        columns["loan_to_income"] = amount / income
    if layout.credit_line:
        opened = listings[layout.credit_line]
        month = pl.select(pl.when(opened.is_not_null()).then(months_of(opened))).to_series()
        columns["credit_history_months"] = pl.Series(tape.issue_months) - month
        year = YEAR_OF_MONTH_0 + month // 12
        columns["credit_decade"] = year // 10 * 10
    return [_finite(column).alias(name) for name, column in columns.items()]
