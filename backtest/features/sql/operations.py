"""What each step of an expression does to its operands."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import polars as pl

from backtest.errors import ConfigError, LookAheadError
from backtest.features.sql import categories, numbers
from backtest.features.sql.parsing import NUMBER, Instruction

Comparison = Callable[[pl.Series, pl.Series], pl.Series]
EQUALITIES: dict[str, Comparison] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<=>": pl.Series.eq_missing,
}
INEQUALITIES: dict[str, Comparison] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
RESPELLING = ("LOWER", "UPPER", "TRIM", "CAST")
CHOOSING = ("CASE", "COALESCE", "IF", "IFNULL", "GREATEST", "LEAST")
MAX_TEXT_BYTES = 100_000


@dataclass(frozen=True)
class Value:
    """A value for each loan, or a single one for all."""

    cells: pl.Series
    literal: str = ""  # the SQL of a constant that was typed out
    narrow: bool = False  # whether it was stored in 32 bits
    category: str = ""  # the name of the category that it comes from
    order: tuple[str, ...] = ()
    known: tuple[str, ...] | None = None  # if given, any other value is a mistake
    # If given, `cells` has only a category's distinct values, and this is each loan's place there.
    places: pl.Series | None = None

    @property
    def by_loan(self) -> "Value":
        """The same, with a cell for each loan or one for all."""
        if self.places is None or len(self.cells) == 1:  # one value stands for all
            return replace(self, places=None)
        return replace(self, cells=self.cells.gather(self.places), places=None)

    @property
    def text(self) -> str | None:
        """The text, if this is text that was typed out."""
        return self.cells.item() if self.literal.startswith("'") else None

    @property
    def sortable(self) -> pl.Series:
        """The cells in a form that sorts in the column's own order."""
        if self.order:
            return categories.places(self.cells, self.order)
        return categories.keys(self.cells) if self.category else self.cells


def literal(sql: str) -> Value:
    """A constant. An interval is left for its use, since a month has no fixed length."""
    if re.fullmatch(r"[-+]?\d{1,18}", sql):
        return Value(pl.Series([int(sql)]), sql)
    if re.fullmatch(f"[-+]?{NUMBER}", sql):
        return Value(pl.Series([float(sql)]), sql)
    if sql.startswith("INTERVAL"):
        return Value(pl.Series([None], dtype=pl.Duration), sql)
    return Value(pl.select(pl.sql_expr(sql)).to_series(), sql)


def apply(step: Instruction, operands: list[Value]) -> Value:
    """The value of one step. One that reads a single category is worked out once for each value."""
    places, *others = [each.places for each in operands if not each.literal] or [None]
    if places is not None and all(other is places for other in others):
        return replace(_applied(step, operands), places=places)
    return _applied(step, [each.by_loan for each in operands])


def _applied(step: Instruction, operands: list[Value]) -> Value:
    action = step.action
    if any(each.cells.dtype in (pl.Date, pl.Datetime) for each in operands):
        operands = [_as_date(each) for each in operands]
    if action in EQUALITIES or action in INEQUALITIES:
        return Value(_compare(action, *operands))
    if action in numbers.ARITHMETIC:
        return _calculate(step, *operands)
    match action, operands:
        case "BETWEEN", [value, low, high]:
            return Value(_compare(">=", value, low) & _compare("<=", value, high))
        case "IN", _:
            return Value(_is_in(operands))
        case "CASE", [subject, *branches, otherwise]:
            for test, value in reversed(list(zip(branches[::2], branches[1::2], strict=True))):
                otherwise = _choose(_compare("=", subject, test), value, otherwise)
            return otherwise
        case "NULLIF", [value, unwanted]:
            return _choose(_compare("=", value, unwanted), literal("NULL"), value)
        case "LIKE" | "ILIKE", [value, pattern] if value.category and pattern.text is not None:
            return Value(_like(value, pattern.text))
        case "GREATEST" | "LEAST", _ if order := _shared_order(operands):
            place = _by_polars(step, [Value(each) for each in _comparable(operands, order)])
            cells = pl.Series(order).gather(place.cells)
            return Value(cells, category=_category(operands), order=order)
        case "POW" | "POWER", _:
            operands = [Value(each.cells.cast(pl.Float64)) for each in operands]
    return _by_polars(step, operands)


def _as_date(value: Value) -> Value:
    """People write dates as plain text."""
    if value.text is None or not re.fullmatch(r"\d{4}-\d\d-\d\d", value.text):
        return value
    return literal(f"DATE {value.literal}")


def _as_days(value: Value) -> Value:
    if value.cells.dtype != pl.Duration:
        return value
    return Value(numbers.widened(pl.select(pl.sql_expr(value.literal)).to_series()))


def _kind(value: Value) -> str | None:
    dtype = value.cells.dtype
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Duration):
        return "a number"
    if dtype.is_temporal():
        return "a date"
    return None if dtype == pl.Null else "text"


def _calculate(step: Instruction, left: Value, right: Value) -> Value:
    kinds = (_kind(left), _kind(right))
    if "a date" not in kinds and "text" not in kinds:
        return Value(numbers.calculate(step.action, _as_days(left).cells, _as_days(right).cells))
    if step.action == "+" and kinds == ("a number", "a date"):
        return _calculate(step, right, left)
    if step.action in ("+", "-") and kinds[0] == "a date" and right.cells.dtype.is_numeric():
        day = numbers.calculate(step.action, left.cells.cast(pl.Date).to_physical(), right.cells)
        return Value(day.floor().cast(pl.Int32, strict=False).cast(pl.Date))
    return _by_polars(step, [left, right])


def _compare(sign: str, left: Value, right: Value) -> pl.Series:
    if sign in EQUALITIES:
        _check_known([left, right])
        return EQUALITIES[sign](*_comparable([left, right]))
    order = left.order or right.order
    if _is_alphabetical(order):  # then any text can be a bound, as in sub_grade < 'C'
        order = ()
    return INEQUALITIES[sign](*_comparable([left, right], order))


def _is_in(operands: list[Value]) -> pl.Series:
    _check_known(operands)
    cells, *choices = _comparable(operands)
    if all(len(each) == 1 and each.dtype == cells.dtype and each.count() for each in choices):
        return cells.is_in(pl.concat(choices).implode())
    return reduce(operator.or_, (cells == each for each in choices))


def _comparable(operands: list[Value], order: tuple[str, ...] = ()) -> list[pl.Series]:
    """The operands' cells in one type, in which equal meanings are equal values."""
    kinds = list(dict.fromkeys(filter(None, map(_kind, operands))))
    if len(kinds) > 1:
        raise ConfigError(
            f"compares {kinds[0]} with {kinds[1]}. Write a number as 36, text as 'rent' and a "
            "date as '2010-01-31'."
        )
    if order:
        for each in operands:
            if each.text is not None and not _is_among(each.text, order):
                raise ConfigError(
                    f"compares {_category(operands)} with '{each.text}', which has no place in "
                    f"its order: {', '.join(map(repr, order))}."
                )
        return [categories.places(each.cells, order) for each in operands]
    if _category(operands):
        return [categories.keys(each.cells) for each in operands]
    if kinds != ["a number"]:
        return [each.cells for each in operands]
    narrow = any(each.narrow for each in operands)
    return [
        pl.Series([numbers.as_stored(each.cells.item())])
        if narrow and each.literal and each.cells.dtype.is_numeric()
        else _as_days(each).cells.cast(pl.Float64)
        for each in operands
    ]


def _is_among(text: str, values: tuple[str, ...]) -> bool:
    return text in values or categories.key(text) in map(categories.key, values)


def _check_known(operands: list[Value]) -> None:
    for column in operands:
        if column.known is None:
            continue
        for each in operands:
            if each.text is not None and not _is_among(each.text, column.known):
                raise _no_loan_has(column, each.text)


def _like(column: Value, pattern: str) -> pl.Series:
    if column.known and not categories.like(pl.Series(column.known), pattern).any():
        raise _no_loan_has(column, pattern)
    return categories.like(column.cells, pattern)


def _no_loan_has(column: Value, text: str) -> ConfigError:
    hint = categories.nearest(text, column.known or ())
    return ConfigError(f"names '{text}', which no loan has as its {column.category}. {hint}")


def _choose(test: pl.Series, value: Value, otherwise: Value) -> Value:
    step = Instruction("CASE", "CASE WHEN {} THEN {} ELSE {} END", 3)
    return _by_polars(step, [Value(test), value, otherwise])


def _category(operands: list[Value]) -> str:
    return next((each.category for each in operands if each.category), "")


def _shared_order(operands: list[Value]) -> tuple[str, ...]:
    """The order of a choice among these. Other text, as in COALESCE(x, 'none'), goes first."""
    order = next((each.order for each in operands if each.order), ())
    if not order:
        return ()
    others = [each.text for each in operands if each.text and not _is_among(each.text, order)]
    whole = (*dict.fromkeys(others), *order)
    return tuple(sorted(whole)) if _is_alphabetical(order) else whole


def _is_alphabetical(order: tuple[str, ...]) -> bool:
    return list(order) == sorted(order)


def _by_polars(step: Instruction, operands: list[Value]) -> Value:
    """One operation in polars' own SQL. Its operands are columns, so it cannot grow."""
    names = []
    columns = {}
    for at, each in enumerate(operands):
        if each.literal and not each.cells.dtype.is_float():  # some functions insist on constants
            names.append(each.literal)
        else:
            names.append(f"value_{at}")
            columns[names[-1]] = each.cells
    frame = _side_by_side(columns)
    expression = pl.sql_expr(step.text.format(*names))
    if not expression.meta.is_row_separable(schema=frame.schema):
        raise LookAheadError(
            "reads other rows, as an average or a window does. Those rows include later loans, "
            "so use only the loan's own columns."
        )
    result = Value(numbers.widened(frame.select(expression).to_series()))
    if result.cells.dtype != pl.String:
        narrow = step.action in CHOOSING and any(each.narrow for each in operands)
        return replace(result, narrow=narrow)
    if (result.cells.str.len_bytes() > MAX_TEXT_BYTES).any():
        raise ConfigError(f"makes a text longer than the limit, {MAX_TEXT_BYTES:,} bytes.")
    if step.action in RESPELLING and len(operands) == 1:
        return replace(operands[0], cells=result.cells, literal="", narrow=False)
    order = _shared_order(operands) if step.action in CHOOSING else ()
    return replace(result, category=_category(operands), order=order)


def _side_by_side(columns: dict[str, pl.Series]) -> pl.DataFrame:
    """The columns as a frame, with a single value repeated for every loan."""
    return pl.select(
        (pl.lit(cells).first() if len(cells) == 1 else cells).alias(name)
        for name, cells in columns.items()
    )
