"""How far default rates may move from a projection's, judged by how far they moved before.

A spread is the standard deviation of the logarithm of a multiple: 0.25 is about a quarter either
way. Open loans do most of their defaulting one or two years on, so moves are taken over both.
"""

from dataclasses import dataclass

import numpy as np

from backtest.months import Array
from backtest.portfolio.groups import LONG_TERM_MONTHS, crossed
from backtest.portfolio.projection import Projection

# The moves in US banks' yearly charge-off rates, from the Federal Reserve's series: on credit
# cards in 1985-2005 and 2020-2023, and on loans secured by real estate in 1985-2008.
CONSUMER_SPREAD = 0.25
MORTGAGE_SPREAD = 0.75
GRADE_SHARE = 0.5  # assumed: one grade moves against the others by this share of that spread
PRIOR_MOVES = 4  # the priors count as this many moves seen on the tape
YEARS_AHEAD = (1, 2)
HALF_DEFAULT = 0.5  # added to each count, so that a year without defaults has a logarithm


@dataclass(frozen=True)
class Drift:
    """The spread of all grades' default rate together, and of each grade's beside the others."""

    overall: float
    by_grade: float


def drift_of(projection: Projection) -> Drift:
    """The prior's spreads, moved toward those of the tape's own years."""
    tape = projection.tape
    mortgages = np.median(tape.listings["term_months"].to_numpy()) > LONG_TERM_MONTHS
    prior = MORTGAGE_SPREAD if mortgages else CONSUMER_SPREAD
    actual, expected = _defaults_by_year(projection)
    all_actual = actual.sum(axis=1, keepdims=True)
    all_expected = expected.sum(axis=1, keepdims=True)
    at_years_level = expected * np.divide(all_actual, np.maximum(all_expected, HALF_DEFAULT))
    overall = _spread(all_actual, all_expected, prior)
    return Drift(
        overall=float(np.hypot(overall, projection.level_error)),
        by_grade=_spread(actual, at_years_level, GRADE_SHARE * prior),
    )


def _defaults_by_year(projection: Projection) -> tuple[Array, Array]:
    """Actual defaults and the curve's, with a row for each year back and a column a grade."""
    loans = projection.seen
    grades = len(projection.default.by_grade)
    years = -(-int(loans.horizon.max(initial=0)) // 12)
    terms = projection.tape.terms
    traits = projection.grade, terms.term_months, terms.age_months, terms.repayment
    kind = (trait[loans.rows] for trait in traits)
    example, cell = crossed(*kind, loans.exposure, loans.horizon)
    cells = loans.take(example)
    counts = np.bincount(cell, minlength=len(example))
    defaults = np.bincount(cell, loans.likely_defaults, len(example))
    grade = projection.grade[cells.rows]
    year_of_end = (cells.horizon - cells.exposure) // 12

    actual, expected = np.zeros((2, years, grades))
    until = projection.defaults_expected(cells.rows, cells.exposure)
    for year in range(years):
        age_as_it_began = np.clip(cells.horizon - 12 * (year + 1), 0, cells.exposure)
        before = projection.defaults_expected(cells.rows, age_as_it_began)
        expected[year] = np.bincount(grade, counts * (until - before), grades)
        actual[year] = np.bincount(grade, np.where(year_of_end == year, defaults, 0), grades)
        until = before
    return actual, expected


def _spread(actual: Array, expected: Array, prior: float) -> float:
    """The typical move in the log of actual over expected, less what chance alone would give.

    A move between years with few defaults is mostly chance, and so has little weight.
    """
    level = np.log((actual + HALF_DEFAULT) / (expected + HALF_DEFAULT))
    chance = 1 / (expected + HALF_DEFAULT)
    squares = PRIOR_MOVES * prior**2
    moves = float(PRIOR_MOVES)
    for years in YEARS_AHEAD:
        by_chance = chance[years:] + chance[:-years]
        excess = np.square(level[years:] - level[:-years]) - by_chance
        weight = np.square(prior**2 / (prior**2 + by_chance)) / len(YEARS_AHEAD)
        squares += (weight * excess).sum()
        moves += weight.sum()
    return float(np.sqrt(max(squares, 0) / moves))
