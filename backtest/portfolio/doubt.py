"""How wrong the projection of some open loans could be, for any picks of a book."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from backtest.money.expected import Expected
from backtest.months import Array
from backtest.portfolio.drift import Drift, drift_of
from backtest.portfolio.own_curves import Recovery
from backtest.portfolio.projection import Projection
from backtest.tape.hashing import scramble

# Assumed: picks' default rate differs from that of their grades and terms by about this spread,
# until their own defaults say otherwise.
OWN_SPREAD = 0.25
OWN_PRIOR_DEFAULTS = 1 / OWN_SPREAD**2
# The mean square of what a default loses, over its squared mean, as a balance runs down evenly.
SEVERITY_MOMENT = 4 / 3
LEAST_CHANCE = 1e-9
BUCKETS = 1024  # a power of two
TRIED_RISE = 0.25  # in default rates: the loss from any other is taken to be in proportion
NET_SHARE_OF_RATE = 0.5  # a loan's later cash is discounted at about what such loans earn
# For each dollar owed: the loss from twice the default rate, and the standard deviation by chance.
RISK = np.dtype([("loss_if_doubled", np.float32), ("deviation", np.float32)])


@dataclass(frozen=True)
class Doubt:
    """What could change a projected figure, in that figure's unit. Doubts can be subtracted.

    Two strategies that hold the same loan share its luck. So each loan's standard deviation is
    added, with a sign, to a bucket that its id decides: the buckets' sum of squares is then the
    variance, to within a few percent, of any picks or of any difference between picks.
    """

    overall: float  # the change if every default rate doubled
    overall_spread: float
    by_grade: dict[str, float]  # the change if that grade alone moved by its spread
    by_loan: Array  # the buckets
    lean: float  # the change if the picks' own record held, and not their grades'
    misvalued: float = 0  # the change if loans valued at par, or written down, were projected

    @classmethod
    def none(cls) -> Self:
        """Of a figure that rests on no open loan."""
        return cls(0.0, 0.0, {}, np.zeros(BUCKETS), 0.0)

    def __sub__(self, other: "Doubt") -> "Doubt":
        grades = self.by_grade | other.by_grade
        return Doubt(
            overall=self.overall - other.overall,
            overall_spread=max(self.overall_spread, other.overall_spread),
            by_grade={
                grade: self.by_grade.get(grade, 0) - other.by_grade.get(grade, 0)
                for grade in grades
            },
            by_loan=self.by_loan - other.by_loan,
            lean=self.lean - other.lean,
            misvalued=self.misvalued - other.misvalued,
        )

    @property
    def scatter(self) -> float:
        """The standard deviation from single grades and loans."""
        by_grade = np.square(list(self.by_grade.values())).sum()
        return float(np.sqrt(by_grade + np.square(self.by_loan).sum()))


@dataclass(frozen=True)
class Unsettled:
    """The net losses still to come of some picks, in dollars, with a row for each group."""

    drift: Drift
    grades: list[str]
    by_grade: Array  # the further loss if the grade's default rate doubled
    by_loan: Array  # as in Doubt
    own_excess: Array  # how much more often the picks have defaulted than their grades

    def doubt(self, group: int, per_dollar: float, misvalued: float) -> Doubt:
        """For a figure that a dollar of loss changes by `per_dollar`.

        `misvalued` is what the figure would gain by projecting loans that it values otherwise.
        """
        by_grade = self.by_grade[group] * per_dollar
        overall = float(by_grade.sum())
        return Doubt(
            overall=overall,
            overall_spread=self.drift.overall,
            by_grade=dict(zip(self.grades, by_grade * self.drift.by_grade, strict=True)),
            by_loan=self.by_loan[group] * per_dollar,
            lean=overall * float(self.own_excess[group]),
            misvalued=misvalued,
        )


def risk_of(expect: Callable[[float], Expected], annual_rate: Array, recovery: Recovery) -> Array:
    """The RISK of some open loans. `expect` projects them at a multiple of their default rate."""
    projected = expect(1)
    worse = expect(1 + TRIED_RISE)
    lost = recovery.net_cash(projected) - recovery.net_cash(worse)
    months_ahead = np.arange(1, len(lost) + 1)[:, None]
    discounts = (1 + NET_SHARE_OF_RATE * annual_rate / 12) ** -months_ahead

    net_loss = recovery.net_loss(projected)
    survives = np.maximum(1 - projected.p_default, 0)
    odds_against = survives / np.maximum(projected.p_default, LEAST_CHANCE)

    risk = np.empty(len(annual_rate), RISK)
    risk["loss_if_doubled"] = (lost * discounts).sum(axis=0) / TRIED_RISE
    risk["deviation"] = net_loss * np.sqrt(SEVERITY_MOMENT * odds_against)
    return risk


class LoanRisks:
    """For each loan of a book: how its ending could differ from its projection, and its record."""

    def __init__(self, projection: Projection, grades: list[str], risk: Array, kind: Array) -> None:
        """`risk` has the RISK of each kind of open loan, and `kind` an entry for every loan."""
        self._grade = projection.grade
        self._grades = grades
        self._drift = drift_of(projection)
        self._loss_if_doubled = risk["loss_if_doubled"].take(kind)
        hashed = scramble(projection.tape.outcomes["key"].to_numpy(), 0).astype(np.uint16)
        self._bucket = hashed & (BUCKETS - 1)
        sign = (hashed // BUCKETS & 1).astype(np.float32) * 2 - 1
        self._deviation = risk["deviation"].take(kind) * sign
        self._defaulted, self._expected = _record(projection)

    def of(self, rows: Array, owed: Array, group: Array, groups: int) -> Unsettled:
        """For picks in these rows, which still owe so many dollars, in numbered groups."""
        defaults = np.bincount(group, self._defaulted[rows], groups) + OWN_PRIOR_DEFAULTS
        expected = np.bincount(group, self._expected[rows], groups) + OWN_PRIOR_DEFAULTS

        is_open = np.flatnonzero(owed > 0)
        rows = rows[is_open]
        group = group[is_open]
        owed = owed[is_open]

        def summed(values: Array, column: Array, columns: int) -> Array:
            sums = np.bincount(
                group * columns + column[rows], owed * values[rows], groups * columns
            )
            return sums.reshape(groups, columns)

        by_grade = summed(self._loss_if_doubled, self._grade, len(self._grades))
        by_loan = summed(self._deviation, self._bucket, BUCKETS)
        # The picks' own default rate is known only as well as their defaults tell it. That error
        # is shared as the loans are, so it scales the same buckets.
        by_chance = np.square(by_loan).sum(axis=1)
        own_rate = np.square(by_grade.sum(axis=1)) / defaults
        scale = np.sqrt(1 + own_rate / np.where(by_chance > 0, by_chance, np.inf))
        own_excess = defaults / expected - 1
        return Unsettled(self._drift, self._grades, by_grade, by_loan * scale[:, None], own_excess)


def _record(projection: Projection) -> tuple[Array, Array]:
    """Whether each loan has defaulted, and its expected share of its issue month's defaults."""
    seen = projection.seen
    month = projection.tape.issue_months[seen.rows] - projection.tape.issue_months[0]
    by_curve = projection.defaults_expected(seen.rows, seen.exposure)
    level = np.bincount(month, seen.defaulted) / np.maximum(
        np.bincount(month, by_curve), LEAST_CHANCE
    )
    defaulted = np.zeros(len(projection.tape), bool)
    defaulted[seen.rows] = seen.defaulted
    expected = np.zeros(len(projection.tape))
    expected[seen.rows] = by_curve * level[month]
    return defaulted, expected
