"""What open loans have still to pay, from curves by age, grade and term. No model has a say."""

from dataclasses import dataclass, replace

import numpy as np

from backtest.models import curves
from backtest.models.training import TrainingSet
from backtest.money.expected import Expected, expect
from backtest.money.terms import Repayment, Terms
from backtest.months import Array
from backtest.portfolio.bullets import Bullets
from backtest.tape.core import Tape

ASSUMED_DEFAULTS = 4  # the prior counts as this many: it could be off by a factor of 2.7


@dataclass(frozen=True)
class Curve:
    """One event's monthly hazard for each band of age, and its multiple by grade and term."""

    bands: Array
    by_grade: Array
    by_term: Array

    def ahead(self, term_months: Array, ages: Array, grade: Array, term: Array) -> Array:
        """The event's chance at these ages in months: a row a month, and a column a loan."""
        relative = self.by_grade[grade] * self.by_term[term]
        hazard: Array = curves.monthly(self.bands, term_months, ages) * relative
        return np.minimum(hazard, curves.MAX_HAZARD)


@dataclass(frozen=True)
class Lateness:
    """How late each loan is, and the chance that a loan so late has stopped paying for good."""

    states: Array
    default_chances: Array  # for each state


@dataclass(frozen=True)
class Projection:
    """A tape's curves of default and prepayment, with each loan's grade and term group."""

    tape: Tape
    grade: Array
    term: Array
    default: Curve
    prepayment: Curve
    seen: TrainingSet  # the loans' lives so far
    learned: bool  # or else the curves are the prior's
    late: Lateness
    bullets: Bullets | None

    @property
    def states(self) -> Array:
        """A whole number for each loan. Those with the same one are taken as equally late."""
        return self.late.states

    @property
    def level_error(self) -> float:
        """The spread of the error in the prior's default rate. A learned one has none to add."""
        if self.learned:
            return 0.0
        return float((ASSUMED_DEFAULTS + self.seen.defaulted.sum()) ** -0.5)

    def scaled(self, default_multiple: float) -> "Projection":
        """The same, with every loan so many times as likely to default in each month."""
        by_grade = self.default.by_grade * default_multiple
        bullets = self.bullets
        if bullets:
            bullets = replace(bullets, multiple=bullets.multiple * default_multiple)
        return replace(self, default=replace(self.default, by_grade=by_grade), bullets=bullets)

    def defaults_expected(self, rows: Array, months: Array) -> Array:
        """The hazard of default, summed over these loans' first so many months in view."""
        terms = self.tape.terms.take(rows)
        relative = self.default.by_grade[self.grade[rows]] * self.default.by_term[self.term[rows]]
        by_curve = curves.cumulative(
            self.default.bands, terms.term_months, months, terms.entry_months
        )
        if not self.bullets:
            return by_curve * relative
        when_due = self.bullets.chances[rows] * (months >= terms.months_left)
        is_bullet = terms.repayment == Repayment.BULLET
        return np.where(is_bullet, when_due * self.bullets.multiple, by_curve * relative)

    def hazards(self, rows: Array, terms: Terms) -> tuple[Array, Array]:
        """The chances that these loans stop, and prepay, in each month left, were they current."""
        ages = terms.age_months + np.arange(terms.months_left.max())[:, None]
        place = terms.term_months, ages, self.grade[rows], self.term[rows]
        stop = self.default.ahead(*place)
        if bullets := self.bullets:
            chance = bullets.chances[rows] * bullets.risk_scale[rows] * bullets.multiple
            falls_due = ages == terms.age_months + terms.months_left - 1
            when_due = falls_due * np.minimum(chance, curves.MAX_HAZARD)
            stop = np.where(terms.repayment == Repayment.BULLET, when_due, stop)
        return stop, self.prepayment.ahead(*place)

    def expect(self, rows: Array, age: Array, annual_rate: Array, deferred: Array) -> Expected:
        """For open loans that were bought so many months ago. A late one may default at once.

        `deferred` is the share of each balance that bears no interest and is repaid at the end.
        """
        tape = self.tape
        economics = self.tape.economics
        terms = tape.terms.take(rows).after(age, annual_rate)
        left = terms.months_left
        stop, prepay = self.hazards(rows, terms)
        doomed = self.late.default_chances[self.states[rows]]
        doomed[tape.outcomes["stopped"].gather(rows).is_not_null().to_numpy()] = 1
        stop[0] += doomed * (1 - stop[0])
        capped_months = economics.capped_months(tape.issue_days[rows]) - age
        expected = expect(terms, stop, prepay, economics, capped_months)
        if not deferred.any():
            return expected
        repaid, abandoned = _at_the_end(left, stop, prepay)
        bearing = 1 - deferred
        return Expected(
            payments=bearing * expected.payments + deferred * repaid,
            fees=bearing * expected.fees + deferred * repaid * economics.service_fee,
            abandoned=bearing * expected.abandoned + deferred * abandoned,
            p_default=expected.p_default,
        )


def _at_the_end(months_left: Array, stop: Array, prepay: Array) -> tuple[Array, Array]:
    """For a dollar due when its loan ends: the chances of payment, and of loss, in each month."""
    month = np.arange(len(stop))[:, None]
    ends = np.where(month < months_left - 1, prepay, 1)
    alive = np.ones_like(stop)
    alive[1:] = np.cumprod((1 - stop) * (1 - ends), axis=0)[:-1]
    return alive * (1 - stop) * ends, alive * stop
