"""SQL that selects exactly the loans of a slice, some values or a range."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import Any

import polars as pl

from backtest.features.sql import categories
from backtest.features.sql.parsing import BINDING, MAX_CHARACTERS, TOKEN
from backtest.portfolio.slices import Slices

KEYWORDS = {*BINDING, "CASE", "WHEN", "THEN", "ELSE", "END", "NULL", "TRUE", "FALSE"}
KEYWORDS |= {"DATE", "INTERVAL", "CAST", "SELECT", "OVER", "FROM", "ASC", "DESC", "TIMESTAMP"}
LARGEST = "1e308"


def quoted(name: str) -> str:
    """A column's name as SQL."""
    if re.fullmatch(r"[a-z_][a-z0-9_]*", name) and name.upper() not in KEYWORDS:
        return name
    return '"{}"'.format(name.replace('"', '""'))


def bracketed(sql: str) -> str:
    """An expression as one operand. A comment must not run on over the bracket."""
    return f"({sql}\n)" if "" in TOKEN.findall(sql) else f"({sql})"


def literal(value: Any) -> str:
    """A number, a truth value, a date or text as SQL."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, int | float):
        return repr(value).removesuffix(".0")
    return "'{}'".format(str(value).replace("'", "''"))


def among(subject: str, values: Sequence[Any], exactly: bool = False) -> str:
    """`exactly` tells apart spellings of a category that SQL takes for one, as "RN" and "rn"."""
    if exactly:
        pattern = "|".join(map(pl.escape_regex, values))
        return f"{subject} ~ {literal(f'^({pattern})$')}"
    if len(values) == 1:
        return f"{subject} = {literal(values[0])}"
    return f"{subject} IN ({', '.join(map(literal, values))})"


def between(subject: str, low: Any, high: Any) -> str:
    """From `low` to under `high`. None is no limit."""
    ends = [(">=", low), ("<", high)]
    tests = [f"{subject} {sign} {literal(end)}" for sign, end in ends if end is not None]
    return " AND ".join(tests) or f"{subject} IS NOT NULL"


def of_slices(subject: str, values: pl.Series, slices: Slices) -> list[str | None]:
    """A condition for each slice of these values of `subject`. None where it would be too long."""
    labels = slices.labels.to_series()
    known = labels.drop_nulls().to_list()
    if values.dtype.is_temporal() and not labels.dtype.is_temporal():
        conditions = _of_years(subject, known, slices.edges)
    elif slices.edges:
        conditions = [between(subject, *ends) for ends in pairwise([None, *slices.edges, None])]
    elif values.dtype.is_numeric() or labels.dtype != pl.String:
        conditions = [among(subject, [label]) for label in known]
    else:
        conditions = _of_words(subject, values, known, slices.has_others)
    missing = f"{subject} IS NULL"
    if values.dtype.is_float() and values.is_infinite().any():  # they are in no band
        conditions = [f"{each} AND ABS({subject}) < {LARGEST}" for each in conditions]
        missing = f"({missing} OR ABS({subject}) >= {LARGEST})"
    if labels.has_nulls():
        conditions.append(missing)
    return [each if len(each) <= MAX_CHARACTERS else None for each in conditions]


def _of_years(subject: str, years: list[Any], edges: Sequence[Decimal]) -> list[str]:
    if edges:
        days = [date(int(edge.to_integral_value("ROUND_CEILING")), 1, 1) for edge in edges]
        return [between(subject, *ends) for ends in pairwise([None, *days, None])]
    return [between(subject, date(year, 1, 1), date(year + 1, 1, 1)) for year in years]


def _of_words(subject: str, values: pl.Series, labels: list[str], has_others: bool) -> list[str]:
    common = labels[:-1] if has_others else labels
    spellings = Counter(map(categories.key, values.unique().drop_nulls().cast(pl.String)))
    is_shared = [spellings[categories.key(label)] > 1 for label in common]
    conditions = [
        among(subject, [each], exact) for each, exact in zip(common, is_shared, strict=True)
    ]
    if has_others:
        conditions.append(f"NOT ({among(subject, common, any(is_shared))})")
    return conditions
