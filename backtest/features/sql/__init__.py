"""Users' SQL expressions, which may read only the listing that they are evaluated on.

Each step is worked out once, on whole columns, so the work grows only with the text's length.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from backtest.errors import ConfigError, LookAheadError, did_you_mean
from backtest.features.sql import numbers, operations
from backtest.features.sql.operations import Value
from backtest.features.sql.parsing import parse
from backtest.months import Array
from backtest.tables.base import plain
from backtest.tables.states import STATE_CODES
from backtest.tape import ratings
from backtest.tape.core import Tape

__all__ = ["Value", "column", "evaluate", "evaluate_with"]

OUTCOMES = ("status", "known", "closed", "late", "funded", "performance_count")
CHARACTERS_QUOTED = 200


def evaluate(sql: str, key: str, tape: Tape, check_values: bool = False) -> Value:
    """The expression's value for each listing. `key` names the setting in errors.

    `check_values` refuses a category's value that no loan has. It is for a user's whole tape only.
    """
    return evaluate_with(sql, key, lambda name: _read(name, tape, check_values), len(tape))


def evaluate_with(sql: str, key: str, read: Callable[[str], Value], rows: int) -> Value:
    """The expression's value for each of so many rows, whose columns `read` gives by name."""
    read = cache(read)
    stack: list[Value] = []
    with _naming(f'{key} = "{sql[:CHARACTERS_QUOTED]}"'):
        for step in parse(sql):
            if step.action == "column":
                stack.append(read(step.text))
            elif step.action == "literal":
                stack.append(operations.literal(step.text))
            else:
                first = len(stack) - step.operands
                stack[first:] = [operations.apply(step, stack[first:])]
    (result,) = stack
    return _for_each(result, rows)


def _for_each(result: Value, rows: int) -> Value:
    value = result.by_loan
    if len(value.cells) == rows:
        return value
    return replace(value, cells=value.cells.new_from_index(0, rows), literal="")


def column(name: str, where: str, tape: Tape) -> Value:
    """A listing column by its name here or in the user's file. `where` begins any error."""
    with _naming(where):
        return _for_each(_read(name, tape), len(tape))


@contextmanager
def _naming(where: str) -> Iterator[None]:
    try:
        yield
    except (ConfigError, LookAheadError) as error:
        raise type(error)(f"{where} {error}") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ConfigError(f"{where} cannot be evaluated: {str(error).splitlines()[0]}") from None


def _read(name: str, tape: Tape, check_values: bool = False) -> Value:
    cells = _stored(name, tape)
    if cells.dtype not in (pl.Enum, pl.Categorical):
        return Value(numbers.widened(cells), narrow=cells.dtype == pl.Float32)
    order = _order(cells, tape)
    distinct, places = _distinct(cells)
    value = Value(distinct, category=cells.name, order=order, places=places)
    if not check_values:
        return value
    states = STATE_CODES.values() if cells.name == tape.layout.state else ()
    found = distinct.drop_nulls().sort()
    return replace(value, known=(*order, *states, *found))


def _distinct(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A category's values as text, an empty one included, and each loan's place among them."""
    distinct = cells.unique().sort()

    def codes(values: pl.Series) -> Array:
        return (values.to_physical().cast(pl.UInt32) + 1).fill_null(0).to_numpy()

    place_of = np.zeros(codes(distinct).max(initial=0) + 1, np.uint32)
    place_of[codes(distinct)] = np.arange(len(distinct))
    return distinct.cast(pl.String), pl.Series(place_of[codes(cells)])


def _order(cells: pl.Series, tape: Tape) -> tuple[str, ...]:
    """The publisher's order of a category, or that of a mapped lender's ratings: AA before A."""
    if cells.name in tape.layout.orders or cells.name != tape.layout.risk_band:
        return tape.layout.orders.get(cells.name, ())
    return tuple(ratings.safest_first(cells.unique().drop_nulls()))


def _stored(name: str, tape: Tape) -> pl.Series:
    listings = tape.listings
    for spelling in (name, plain(name)):
        if spelling in listings.columns:
            return listings[spelling]
    ours = tape.layout.aliases.get(plain(name))
    if ours == "annual_rate":
        return _rate_as_in_the_file(tape)
    if ours in listings.columns:
        return listings[ours]
    if plain(name) in (*tape.layout.known_later, *OUTCOMES):
        raise LookAheadError(
            f"reads '{name}', an outcome column: it was known only after listing, so using it "
            "would be look-ahead."
        )
    hint = did_you_mean(name, [*listings.columns, *tape.layout.aliases])
    hint = hint or " `backtest inspect` lists the columns."
    raise ConfigError(f"reads '{name}', which is not a listing column.{hint}")


def _rate_as_in_the_file(tape: Tape) -> pl.Series:
    rate = tape.listings["annual_rate"]
    mapping = tape.read_with.columns
    if mapping and mapping.rate_unit == "fraction":
        return rate
    return numbers.calculate("*", rate, pl.Series([100]))
