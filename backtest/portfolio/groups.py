"""The groups that returns are broken down by: vintage, grade and term."""

from dataclasses import dataclass

import numpy as np

from backtest.months import Array
from backtest.tables.cells import codes
from backtest.tape.core import Tape

MOST_TERMS = 8


@dataclass(frozen=True)
class Grouping:
    labels: list[str]
    of_loan: Array


def _numbered(values: Array) -> tuple[Array, Array]:
    """Like `np.unique` with its inverse, in linear time for small whole numbers."""
    present = np.bincount(values) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[values]


def by_vintage(tape: Tape) -> Grouping:
    years, index = _numbered(1970 + tape.issue_months // 12)
    return Grouping([str(year) for year in years], index)


def by_grade(tape: Tape) -> Grouping:
    """The lender's grade or, on a tape without one, bands of two points of interest."""
    if tape.layout.risk_band is None:
        bands, index = _numbered((tape.listings["annual_rate"].to_numpy() * 50 + 1e-9).astype(int))
        return Grouping([f"{2 * band}-{2 * band + 2}%" for band in bands], index)
    return by_column(tape, tape.layout.risk_band)


def by_column(tape: Tape, name: str) -> Grouping:
    words, place = codes(tape.listings[name])
    present, index = _numbered(place.cast(int).fill_null(len(words)).to_numpy())
    labels = [*words, "none"]
    return Grouping([labels[at] for at in present], index)


def by_term(tape: Tape) -> Grouping:
    months = tape.listings["term_months"].to_numpy()
    terms, index = _numbered(months)
    if len(terms) <= MOST_TERMS:
        return Grouping([f"{term} months" for term in terms], index)
    width = 60 if terms[-1] > 120 else 12
    bands, index = _numbered(-(-months // width))
    return Grouping([f"up to {band * width} months" for band in bands], index)


def crossed(*columns: Array) -> tuple[Array, Array]:
    """A loan that stands for each distinct combination, and each loan's combination."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        column = column - column.min(initial=0)
        key = key * (int(column.max(initial=0)) + 1) + column
        if key.max(initial=0) > 2**40:
            key = np.unique(key, return_inverse=True)[1]
    small = key.max(initial=0) < 10 * len(key) + 10**6
    distinct, index = _numbered(key) if small else np.unique(key, return_inverse=True)
    example = np.empty(len(distinct), np.int64)
    example[index] = np.arange(len(key))
    return example, index
