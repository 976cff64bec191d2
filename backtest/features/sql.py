"""Users' SQL expressions, which may read only the listing that they are evaluated on."""

import re

import polars as pl

from backtest.errors import ConfigError, LookAheadError, did_you_mean
from backtest.tables.base import plain
from backtest.tape.core import Terms, as_text

OUTCOMES = ("status", "known", "closed", "late", "funded", "performance_count")
MAX_CHARACTERS = 5_000
BARE_DATE = r"(?i)(date\s*)?('\d{4}-\d\d-\d\d')"  # people compare dates with plain strings


def evaluate(sql: str, key: str, frame: pl.DataFrame, terms: Terms) -> pl.Series:
    """The expression's value for each row. `key` names the setting in errors."""
    where = f'{key} = "{sql[:200]}"'
    try:
        expression = _parse(sql, where)
        names = list(dict.fromkeys(expression.meta.root_names()))
        found = [column(name, where, frame, terms).alias(name) for name in names]
        columns = as_text(pl.DataFrame(found) if found else frame.select("issued"))
        if names and pl.Date in columns.dtypes:
            expression = pl.sql_expr(re.sub(BARE_DATE, r"DATE \2", sql))
        if not expression.meta.is_row_separable(schema=columns.schema):
            raise LookAheadError(
                f"{where} reads other rows, as an average or a window does. Those rows include "
                "later loans, so use only the loan's own columns."
            )
        return columns.with_columns(expression.alias("#value"))["#value"]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ConfigError(f"{where} cannot be evaluated: {str(error).splitlines()[0]}") from None


def column(name: str, where: str, frame: pl.DataFrame, terms: Terms) -> pl.Series:
    """A listing column by its name here or in the user's file."""
    for spelling in (name, plain(name)):
        if spelling in frame.columns:
            return frame[spelling]
    if plain(name) in (*terms.known_later, *OUTCOMES):
        raise LookAheadError(
            f"{where} reads '{name}', an outcome column: it was not known when the loan was "
            "offered, so using it would be look-ahead."
        )
    hint = did_you_mean(name, frame.columns) or " `backtest inspect` lists the columns."
    raise ConfigError(f"{where} reads '{name}', which is not a listing column.{hint}")


def _parse(sql: str, where: str) -> pl.Expr:
    if len(sql) > MAX_CHARACTERS:
        raise ConfigError(f"{where} is longer than the limit, {MAX_CHARACTERS:,} characters.")
    if re.search(r"\b(select|over)\b", re.sub(r"'[^']*'", "", sql), re.IGNORECASE):
        raise LookAheadError(f"{where} reads other rows, through a subquery or a window.")
    expression = pl.sql_expr(sql)
    if not expression.meta.undo_aliases().meta.eq(expression):
        raise ConfigError(f"{where} ends in a stray word, '{expression.meta.output_name()}'.")
    return expression
