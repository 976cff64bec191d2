"""The groups that returns are broken down by: vintage, grade and term."""

from dataclasses import dataclass

import numpy as np

from backtest.months import Array, years_of
from backtest.tables.cells import codes
from backtest.tape import ratings
from backtest.tape.core import Tape

MOST_TERMS = 8
LONG_TERM_MONTHS = 120  # a tape with longer terms gets the wide bands
TERM_BAND_MONTHS = 12
WIDE_TERM_BAND_MONTHS = 60
RATE_BAND_POINTS = 2
ROUNDING_SLACK = 1e-9  # keeps a rate on a band's edge in that band
# Keys are numbered by counting, not sorting, while a table of them stays this small.
COUNTED_KEYS = 10**6
COUNTED_KEYS_PER_LOAN = 4
FEW_VALUES = 10_000  # a column that spans more is numbered afresh, if the keys would be too many


@dataclass(frozen=True)
class Grouping:
    """A label for each group, and for each loan on the tape its group's place among them."""

    labels: list[str]
    of_loan: Array


def _numbered(values: Array, countable: int = COUNTED_KEYS) -> tuple[Array, Array]:
    """Like `np.unique` with its inverse, in linear time for whole numbers from 0 to `countable`."""
    largest = int(values.max(initial=0))
    if largest > countable:
        return np.unique(values, return_inverse=True)
    values = values.astype(np.intp, copy=False)
    present = np.zeros(largest + 1, bool)
    present[values] = True
    distinct = np.flatnonzero(present)
    place = np.empty(largest + 1, np.int64)
    place[distinct] = np.arange(len(distinct))
    return distinct, place[values]


def by_vintage(tape: Tape) -> Grouping:
    """A group for each calendar year of issue."""
    years, index = _numbered(years_of(tape.issue_months))
    return Grouping([str(year) for year in years], index)


def by_grade(tape: Tape) -> Grouping:
    """The lender's grade or, on a tape without one, bands of two points of interest."""
    if tape.layout.risk_band is not None:
        return by_column(tape, tape.layout.risk_band)
    in_bands = tape.listings["annual_rate"].to_numpy() * (100 / RATE_BAND_POINTS)
    bands, index = _numbered((in_bands + ROUNDING_SLACK).astype(int))
    labels = [f"{low}-{low + RATE_BAND_POINTS}%" for low in bands * RATE_BAND_POINTS]
    return Grouping(labels, index)


def by_column(tape: Tape, name: str) -> Grouping:
    """A group for each value of a listing column, and "none" for loans without one.

    Grades, and any other ratings, come safest first.
    """
    distinct, place = codes(tape.listings[name])
    words = distinct.to_list()
    in_order = words
    if name == tape.layout.risk_band or ratings.is_scale(words):
        in_order = ratings.safest_first(words)
    place_of = {word: at for at, word in enumerate(in_order)}
    new_place = np.array([*map(place_of.get, words), len(words)])
    present, index = _numbered(new_place[place.cast(int).fill_null(len(words)).to_numpy()])
    labels = [*in_order, "none"]
    return Grouping([labels[at] for at in present], index)


def by_term(tape: Tape) -> Grouping:
    """A group for each term or, where there are many, for each band of one or five years."""
    months = tape.listings["term_months"].to_numpy()
    terms, index = _numbered(months)
    if len(terms) <= MOST_TERMS:
        return Grouping([f"{term} months" for term in terms], index)
    width = WIDE_TERM_BAND_MONTHS if terms[-1] > LONG_TERM_MONTHS else TERM_BAND_MONTHS
    bands, index = _numbered(-(-months // width))
    return Grouping([f"up to {band * width} months" for band in bands], index)


def crossed(*columns: Array) -> tuple[Array, Array]:
    """A loan that stands for each distinct combination, and each loan's combination.

    The columns hold whole numbers, and the combinations are numbered in their order.
    """
    loans = len(columns[0])
    countable = COUNTED_KEYS_PER_LOAN * loans + COUNTED_KEYS
    key = np.zeros(loans, np.int64)
    keys = 1
    for column in columns if loans else ():
        least = int(column.min())
        values = int(column.max()) - least + 1
        if values == 1:
            continue
        if keys * values > countable and values > FEW_VALUES:
            distinct, column = _numbered(column.astype(np.int64) - least, countable)
            least, values = 0, len(distinct)
        if keys * values > countable:
            distinct, key = _numbered(key, countable)
            keys = len(distinct)
        key *= values
        key += column
        if least:
            key -= least
        keys *= values
    distinct, index = _numbered(key, countable)
    example = np.empty(len(distinct), np.int64)
    example[index] = np.arange(loans)
    return example, index
