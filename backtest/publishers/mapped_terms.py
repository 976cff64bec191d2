"""A mapped loan's term and shape, from its own cells and the config's defaults."""

import re
from collections.abc import Mapping
from functools import partial

import polars as pl

from backtest.config.data import Columns, Data
from backtest.tables.base import plain
from backtest.tables.cells import Cells
from backtest.tape.contracts import MONTH_DAYS, WEEKLY_YEAR_DAYS
from backtest.tape.terms import PAYMENT_DAYS, REPAYMENT, REPAYMENTS, TERM_DAYS
from backtest.tape.totals import MAX_TERM_MONTHS, term_in_months

UNIT_DAYS = {"d": 1, "w": 7, "f": 14}  # by the first letter of days, weeks and fortnights
FREQUENCY_DAYS = {"monthly": 0, "fortnightly": 14, "weekly": 7}
REPAYMENT_WORDS = {
    "level": ("level", "amortising", "amortizing", "annuity"),
    "interest-only": ("interestonly", "io"),
    "bullet": ("bullet",),
}
FREQUENCY_WORDS = {
    "monthly": ("monthly",),
    "fortnightly": ("fortnightly", "biweekly"),
    "weekly": ("weekly",),
}
EXPECTED = "Expected a term such as '36', '36 months', '26 weeks' or '30 days'."


def read_term(text: str, unit: str = "months") -> tuple[int, int]:
    """A term's length in its own unit, and the days in that unit, which are 0 for months."""
    found = re.fullmatch(r"([\d.,]+)[ -]?([a-z]\D*)?", text.lower())
    if not found:
        raise ValueError(EXPECTED)
    number = found[1]
    unit = found[2] or unit
    days = UNIT_DAYS.get(unit[0], 0)
    try:
        length = float(number.replace(",", ".")) if days else term_in_months(f"{number} {unit}")
    except ValueError:
        raise ValueError(f"{EXPECTED} For days or weeks, set data.columns.term_unit.") from None
    if length <= 0 or length % 1 or length * days > MAX_TERM_MONTHS * MONTH_DAYS:
        raise ValueError(EXPECTED)
    return int(length), days


def term_columns(cells: Cells, columns: Columns, data: Data) -> dict[str, pl.Series]:
    """`term_months`, and those columns of other shapes that some loan needs.

    Unless told otherwise, a term in weeks is paid weekly, and one in days is paid at its end.
    """
    read = partial(read_term, unit=columns.term_unit or "months")
    stated = pl.DataFrame(
        {
            "length": cells.each(columns.term, lambda text: read(text)[0], pl.Int32),
            "unit_days": cells.each(columns.term, lambda text: read(text)[1], pl.Int32),
            "repayment": _words(cells, columns, data, "repayment", REPAYMENT_WORDS),
            "frequency": _words(cells, columns, data, "payment_frequency", FREQUENCY_WORDS),
        }
    )
    if not (
        stated["unit_days"].sum() or stated["repayment"].count() or stated["frequency"].count()
    ):
        return {"term_months": stated["length"].cast(pl.Int16)}
    terms = _terms(stated, interest_free=cells[columns.rate] == 0)
    unused = [name for name in (TERM_DAYS, PAYMENT_DAYS) if not terms[name].count()]
    return terms.drop(unused).to_dict()


def _terms(stated: pl.DataFrame, interest_free: pl.Series) -> pl.DataFrame:
    length = pl.col("length")
    unit_days = pl.col("unit_days")
    at_the_end = (unit_days == 1) & pl.col("frequency").is_null()
    usual = pl.when(at_the_end).then(pl.lit("bullet")).otherwise(pl.lit("level"))
    repayment = pl.col("repayment").fill_null(usual)
    pays_nothing = (repayment == "interest-only") & interest_free
    repayment = pl.when(pays_nothing).then(pl.lit("bullet")).otherwise(repayment)

    between = pl.col("frequency").replace_strict(FREQUENCY_DAYS, return_dtype=pl.Int32)
    between = between.fill_null(pl.when(unit_days > 1).then(unit_days))
    between = pl.when((between > 0) & (repayment != "bullet")).then(between)
    days_of_months = (length * WEEKLY_YEAR_DAYS / 12 / between).round() * between
    days = pl.when(unit_days > 0).then(length * unit_days).otherwise(days_of_months)
    months = pl.when(unit_days > 0).then((days / MONTH_DAYS).round().clip(1)).otherwise(length)
    return stated.select(
        months.cast(pl.Int16).alias("term_months"),
        repayment.cast(REPAYMENTS).alias(REPAYMENT),
        days.cast(pl.Int16).alias(TERM_DAYS),
        between.cast(pl.Int16).alias(PAYMENT_DAYS),
    )


def _words(
    cells: Cells, columns: Columns, data: Data, key: str, words: Mapping[str, tuple[str, ...]]
) -> pl.Series:
    """Our word for each cell, or the default where it is empty."""
    name = getattr(columns, key)
    default = getattr(data, key)
    if name is None:
        return pl.repeat(default, len(cells.frame), dtype=pl.String, eager=True)
    found = shape_words(cells, name, words)
    if default is None:
        cells.refuse(found.is_null(), name, f"Fill it in, or set data.{key} for empty cells.")
    return found.fill_null(pl.lit(default, pl.String))


def shape_words(cells: Cells, name: str, words: Mapping[str, tuple[str, ...]]) -> pl.Series:
    """Our word for each cell that is filled. Any other word is refused."""
    ours = {spelling: word for word, spellings in words.items() for spelling in spellings}
    expected = f"Expected one of {', '.join(words)}. [data.sql] can turn other words into these."

    def read(text: str) -> str:
        if (word := ours.get(plain(text).replace("_", ""))) is None:
            raise ValueError(expected)
        return word

    return cells.each(name, read, pl.String)
