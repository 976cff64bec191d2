"""A bullet's chance of default, learned from the bullets that have fallen due.

A bullet can miss only its one payment. Its months before that say nothing of it, nor of loans
that pay every month, so it has no part in their curve of default.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from backtest.months import Array
from backtest.tape.contracts import MONTH_DAYS, Contracts
from backtest.tape.core import PAID, Tape

FITTING_ROUNDS = 4


@dataclass(frozen=True)
class Bullets:
    """For each loan, if it is a bullet: the chance that it is not repaid when it falls due."""

    chances: Array
    risk_scale: Array  # as in Contracts
    multiple: float = 1


@dataclass(frozen=True)
class FallenDue:
    """The bullets whose terms have run out, and how they did."""

    rows: Array
    defaults: Array  # 1 or 0, or for one that is overdue the chance that it is lost
    at_risk: Array  # the chance, by the curve of prepayment, that each lasted until it was due

    @classmethod
    def before(cls, month: int, tape: Tape, doomed: Array, lasts: Array) -> Self:
        """Each loan's chances of having stopped for good, and of lasting its term, are given."""
        due = tape.issue_months + tape.terms.months_left
        judged = Contracts(tape.listings).is_bullet & ~tape.outcomes["unfinished"].to_numpy()
        # The file may end within its latest month, which then shows more payoffs than misses.
        judged &= (due < month - 1) & ((tape.status == PAID) | (doomed > 0))
        rows = np.flatnonzero(judged)
        return cls(rows, doomed[rows], lasts[rows])

    def fitted(self, chances: Array, groupings: tuple[Array, ...], prior_events: float) -> Array:
        """Every loan's chance, times the multiple that these bullets give each of its groups."""
        multiples = np.ones((len(groupings), len(chances)))
        for _ in range(FITTING_ROUNDS):
            for multiple, group in zip(multiples, groupings, strict=True):
                multiple[:] = 1
                by_the_rest = (chances * multiples.prod(axis=0))[self.rows] * self.at_risk
                expected = np.bincount(group[self.rows], by_the_rest, group.max() + 1)
                actual = np.bincount(group[self.rows], self.defaults, group.max() + 1)
                multiple[:] = ((actual + prior_events) / (expected + prior_events))[group]
        fitted: Array = chances * multiples.prod(axis=0)
        return fitted


def chances_from(hazard: Array, contracts: Contracts) -> Array:
    """Of default within each loan's term, from the hazard summed over its whole months."""
    months = contracts.listings["term_months"].to_numpy()
    share = np.where(contracts.by_day, contracts.term_days / (months * MONTH_DAYS), 1)
    chances: Array = -np.expm1(-hazard * share)
    return chances
