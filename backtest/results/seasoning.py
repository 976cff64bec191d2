"""How much of its lifetime risk of default each loan has had the time to show.

Loans that have resolved are a biased sample of young ones: they are the early defaults and the
early payoffs. So loans are weighed by their age instead, which says nothing of how they ended.
"""

import numpy as np

from backtest.models.timing import SEASONING_MONTHS, share_defaulted
from backtest.months import Array, months_of
from backtest.portfolio.groups import crossed
from backtest.tape.core import DEFAULTED, OPEN, Tape

PRIOR_DEFAULTS = 10  # at each age, the assumed timing counts for as much as this many defaults


def seasoning(tape: Tape) -> Array:
    """For each loan, the share of its term's lifetime defaults that are known by its age.

    Its age is the whole months from its issue to the end of its file, even if it ended sooner.
    Seasoned loans go with those of their term that were bought in the same year of life.
    An issue month with no open loans has nothing left to show, so its share is 1.
    """
    month = tape.issue_months - tape.issue_months[0]
    still_running = np.bincount(month, tape.status == OPEN) > 0
    if not still_running.any():
        return np.ones(len(tape))
    reached = np.maximum(months_of(tape.outcomes["seen"]) - 1 - tape.issue_months, 0)
    terms = tape.terms
    _, kind = crossed(terms.term_months, terms.age_months // 12)
    return np.where(still_running[month], _timing(tape, kind, reached)[kind, reached], 1.0)


def _timing(tape: Tape, kind: Array, reached: Array) -> Array:
    """The share of lifetime defaults known by each age (column), for each kind of loan (row).

    This is the chain ladder. Of the defaults known by an age, on loans that have reached it, some
    share were known a month sooner. Those shares multiply, from the oldest age down. Each compares
    a set of loans with itself, so a bad vintage does not bend the curve.
    """
    delay = tape.economics.months_to_label
    months_left = np.bincount(kind, tape.terms.months_left) / np.bincount(kind)
    kinds = len(months_left)
    ages = max(int(reached.max()), SEASONING_MONTHS + delay) + 2
    known_at, known_by = _defaults_by_age(tape, kind, reached, (kinds, ages))

    first_missed = np.maximum(np.arange(ages) - delay + 1, 0)
    assumed = share_defaulted(first_missed, months_left[:, None])
    assumed_sooner = np.zeros((kinds, ages))
    np.divide(assumed[:, :-1], assumed[:, 1:], assumed_sooner[:, 1:], where=assumed[:, 1:] > 0)

    sooner = (known_by - known_at + PRIOR_DEFAULTS * assumed_sooner) / (known_by + PRIOR_DEFAULTS)
    return np.cumprod(sooner[:, :0:-1], axis=1)[:, ::-1]


def _defaults_by_age(
    tape: Tape, kind: Array, reached: Array, shape: tuple[int, int]
) -> tuple[Array, Array]:
    """By kind and age, on the loans that have reached it: the defaults known at it, and by it."""
    rows = np.flatnonzero(tape.status == DEFAULTED)
    age_known = np.maximum(tape.ending_months[rows] - tape.issue_months[rows], 0)
    in_a_whole_month = age_known <= reached[rows]
    rows = rows[in_a_whole_month]

    def counted(age: Array) -> Array:
        cells = np.ravel_multi_index((kind[rows], age), shape)
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    known_at = counted(age_known[in_a_whole_month])
    too_young_from = counted(reached[rows] + 1)
    return known_at, np.cumsum(known_at - too_young_from, axis=1)
