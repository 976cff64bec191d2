"""What open loans have still to pay, from curves by age, grade and term. No model has a say."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from backtest.config.learning import ModelSettings
from backtest.models import curves
from backtest.models.training import DEFAULT, PREPAYMENT, Labels
from backtest.money.expected import Expected, expect
from backtest.months import Array, month_start
from backtest.portfolio.groups import crossed
from backtest.tape.core import STATUS, Tape

LEAST_DEFAULTS = 30
LEAST_LOANS = 100  # observed for LEAST_MONTHS
LEAST_MONTHS = 12
PRIOR_EVENTS = 10  # a grade or term is taken as average until it has more events than this


@dataclass(frozen=True)
class Curve:
    bands: Array
    by_grade: Array
    by_term: Array

    def ahead(self, term_months: Array, ages: Array, grade: Array, term: Array) -> Array:
        relative = self.by_grade[grade] * self.by_term[term]
        hazard: Array = curves.monthly(self.bands, term_months, ages) * relative
        return np.minimum(hazard, curves.MAX_HAZARD)


@dataclass(frozen=True)
class Projection:
    tape: Tape
    grade: Array
    term: Array
    default: Curve
    prepayment: Curve

    def expect(self, rows: Array, age: Array, annual_rate: Array, deferred: Array) -> Expected:
        """For open loans of these ages. A late one defaults as often as its write-down implies.

        `deferred` is the share of each balance that bears no interest and is repaid at the end.
        """
        tape, economics = self.tape, self.tape.economics
        term_months = tape.listings["term_months"].to_numpy()[rows]
        left = np.maximum(term_months - age, 1)
        ages = age + np.arange(left.max())[:, None]
        stop, prepay = (
            curve.ahead(term_months, ages, self.grade[rows], self.term[rows])
            for curve in (self.default, self.prepayment)
        )
        written_down = np.array(economics.write_downs)[tape.outcomes["late"].to_numpy()[rows]]
        doomed = np.minimum(written_down / max(1 - economics.recovery_rate, 1e-9), 1)
        doomed[tape.outcomes["stopped"].gather(rows).is_not_null().to_numpy()] = 1
        stop[0] += doomed * (1 - stop[0])
        expected = expect(annual_rate, left, stop, prepay, economics)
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


def _by_ending(tape: Tape) -> Tape:
    """The tape with each loan's status as its money ended, whatever models take for a default."""
    if "ending" not in tape.outcomes.columns:
        return tape
    ended = pl.coalesce("stopped", "closed")
    outcomes = tape.outcomes.with_columns(
        status=pl.when(ended.is_null()).then(pl.lit("open", STATUS)).otherwise("ending"),
        known=month_start(ended + 1),
    )
    return replace(
        tape, outcomes=outcomes, economics=replace(tape.economics, label_delay_months=None)
    )


def learn(tape: Tape, day: date, grade: Array, term: Array) -> Projection | None:
    """Curves from what the tape shows on a day, or None if it is too young to give any."""
    loans = Labels(_by_ending(tape), ModelSettings(), survival=True).at(day)
    if (
        loans.defaulted.sum() < LEAST_DEFAULTS
        or (loans.exposure >= LEAST_MONTHS).sum() < LEAST_LOANS
    ):
        return None
    recent = np.minimum(loans.horizon - loans.exposure, curves.RECENT_MONTHS)
    example, cell = crossed(
        grade[loans.rows], loans.term_months, loans.exposure, recent, loans.event
    )
    cells, counts = loans.take(example), np.bincount(cell).astype(float)

    def curve(kind: int) -> Curve:
        lives = curves.Lives(cells.term_months, cells.exposure, cells.event == kind, counts)
        groups = grade[cells.rows], term[cells.rows]
        factors = [np.ones(grade.max() + 1), np.ones(term.max() + 1)]
        for turn in range(8):  # fit the ages, the grades and the terms in turn
            risk = factors[0][groups[0]] * factors[1][groups[1]]
            bands = curves.baseline(lives, risk)
            group, factor = groups[turn % 2], factors[turn % 2]
            exposed = curves.cumulative(bands, cells.term_months, cells.exposure)
            expected = counts * risk / factor[group] * exposed
            actual, expected = (
                np.bincount(group, each, len(factor)) for each in (counts * lives.event, expected)
            )
            factors[turn % 2] = (actual + PRIOR_EVENTS) / (expected + PRIOR_EVENTS)
        risk = factors[0][groups[0]] * factors[1][groups[1]]
        return Curve(curves.calibrated(lives, risk, cells.horizon), *factors)

    return Projection(tape, grade, term, curve(DEFAULT), curve(PREPAYMENT))
