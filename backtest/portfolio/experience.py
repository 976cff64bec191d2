"""The projection that a tape's own history gives, or the prior's where it has too little."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from backtest.config.learning import ModelSettings
from backtest.models import curves
from backtest.models.labels import Labels
from backtest.models.training import DEFAULT, PREPAYMENT, TrainingSet
from backtest.money.terms import Repayment
from backtest.months import Array, month_of, month_start
from backtest.portfolio.bullets import Bullets, FallenDue, chances_from
from backtest.portfolio.groups import crossed
from backtest.portfolio.projection import ASSUMED_DEFAULTS, Curve, Lateness, Projection
from backtest.tape.contracts import Contracts
from backtest.tape.core import STATUS, Tape
from backtest.tape.terms import terms_of

LEAST_DEFAULTS = 30
LEAST_LOANS = 100  # observed for LEAST_MONTHS
LEAST_MONTHS = 12
PRIOR_EVENTS = 10  # a grade or term is taken as average until it has more events than this
FITTING_ROUNDS = 4
# The prior, for a tape too young for curves. Rates are yearly. Lenders charge for the risk that
# they see, so a grade is taken to default at a share of what it pays over a safe loan.
SAFE_RATE = 0.04
DEFAULTS_PER_SPREAD = 0.6
LEAST_DEFAULT_RATE = 0.005
PREPAYMENT_RATE = 0.15
# Multiples of those rates by band of age. Over the balance of a level loan they average 1.
SEASONING = np.array([0.3, 0.6, 0.9] + [1.15] * (curves.BANDS - 3))


@dataclass(frozen=True)
class _Cells:
    """Lives that teach the same, each kind as one example with its number of loans."""

    examples: TrainingSet
    counts: Array

    @classmethod
    def of(cls, loans: TrainingSet, grade: Array, term: Array) -> "_Cells":
        recent = np.minimum(loans.horizon - loans.exposure, curves.RECENT_MONTHS)
        terms = terms_of(loans.listings)
        by_loan = grade, term, terms.term_months, terms.age_months
        traits = (trait[loans.rows] for trait in by_loan)
        example, cell = crossed(*traits, loans.exposure, recent, loans.event)
        examples = loans.take(example)
        counts = np.bincount(cell).astype(float)
        if len(loans.stopped):
            examples = replace(examples, stopped=np.bincount(cell, loans.stopped) / counts)
        return cls(examples, counts)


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


def projection_on(tape: Tape, day: date, grade: Array, term: Array) -> Projection:
    """Curves from what the tape shows on a day, or the prior's if it is too young to give any.

    The prior's default rate is scaled by the few defaults seen so far.
    """
    loans, late = _standing(tape, day)
    _, term = crossed(term, tape.terms.repayment)  # each shape has its own multiples
    is_bullet = tape.terms.repayment == Repayment.BULLET
    paying = loans.take(~is_bullet[loans.rows]) if is_bullet.any() else loans

    default, prepayment = _assumed(tape, grade, term)
    # Bullets that have run their terms show how they prepay, however short those terms are.
    ran_out = is_bullet.all() and (loans.horizon >= loans.term_months).sum() >= LEAST_LOANS
    cells = _Cells.of(loans, grade, term)
    if _gives_curves(loans) or ran_out:
        prepayment = _learned(cells, PREPAYMENT, grade, term)
    if learned := _gives_curves(paying):
        cells = cells if paying is loans else _Cells.of(paying, grade, term)
        default = _learned(cells, DEFAULT, grade, term)
    projection = Projection(tape, grade, term, default, prepayment, loans, learned, late, None)
    if not learned:
        expected = projection.defaults_expected(paying.rows, paying.exposure).sum()
        seen = paying.likely_defaults.sum()
        projection = projection.scaled((seen + ASSUMED_DEFAULTS) / (expected + ASSUMED_DEFAULTS))
    return _with_bullets(projection, day) if is_bullet.any() else projection


def _gives_curves(loans: TrainingSet) -> bool:
    enough_defaults = loans.likely_defaults.sum() >= LEAST_DEFAULTS
    return bool(enough_defaults and (loans.exposure >= LEAST_MONTHS).sum() >= LEAST_LOANS)


def _with_bullets(projection: Projection, day: date) -> Projection:
    """A bullet is as risky as a monthly loan of its grade and term, until bullets fall due."""
    tape = _by_ending(projection.tape)
    contracts = Contracts(tape.listings)
    is_open = tape.outcomes["closed"].is_null().to_numpy()
    doomed = np.where(is_open, projection.late.default_chances[projection.states], 0)
    doomed[tape.outcomes["stopped"].is_not_null().to_numpy()] = 1
    month = month_of(day) - tape.lag_months
    fallen_due = FallenDue.before(month, tape, doomed, _not_prepaid(projection))

    hazard = projection.defaults_expected(np.arange(len(tape)), tape.terms.months_left)
    chances = chances_from(hazard, contracts)
    chances = fallen_due.fitted(chances, (np.zeros(len(tape), int),), ASSUMED_DEFAULTS)
    chances = fallen_due.fitted(chances, (projection.grade, projection.term), PRIOR_EVENTS)

    is_taught = np.where(
        contracts.is_bullet, fallen_due.defaults.sum() >= LEAST_DEFAULTS, projection.learned
    )
    bullets = Bullets(chances, contracts.risk_scale)
    return replace(projection, bullets=bullets, learned=bool(is_taught[is_open].all()))


def _not_prepaid(projection: Projection) -> Array:
    """Each loan's chance, when it was bought, of not being repaid before its last month."""
    terms = projection.tape.terms
    rows, kind = crossed(projection.grade, projection.term, terms.term_months, terms.age_months)
    _, prepay = projection.hazards(rows, terms.take(rows))
    is_early = np.arange(1, len(prepay) + 1)[:, None] < terms.months_left[rows]
    chances: Array = np.prod(1 - prepay * is_early, axis=0)[kind]
    return chances


def _standing(tape: Tape, day: date) -> tuple[TrainingSet, Lateness]:
    """The lives that show what current loans go on to do, and how late each loan is.

    Late loans go by the tape's own roll rates where it records lateness, or else by the
    write-downs. One that has been late since before it was bought says nothing of current loans.
    """
    labels = Labels(_by_ending(tape), ModelSettings(), survival=True)
    loans = labels.at(day)
    if labels.spells is None:
        states = tape.outcomes["late"].to_numpy()
        return loans, Lateness(states, tape.economics.implied_default_chances)
    month = month_of(day) - tape.lag_months
    last_seen = labels.spells.last_seen(month)
    never_current = (last_seen.state > 0) & (last_seen.late_since <= tape.issue_months)
    late = Lateness(last_seen.state, labels.spells.default_chances(month))
    return loans.take(~never_current[loans.rows]), late


def _assumed(tape: Tape, grade: Array, term: Array) -> tuple[Curve, Curve]:
    """The prior's curves of default and of prepayment."""
    mean_rate = np.bincount(grade, tape.listings["annual_rate"].to_numpy()) / np.bincount(grade)
    yearly = np.maximum(DEFAULTS_PER_SPREAD * (mean_rate - SAFE_RATE), LEAST_DEFAULT_RATE)
    bands = np.tile(SEASONING / 12, (curves.LONGEST_MONTHS + 1, 1))
    alike = np.ones(term.max() + 1)
    default = Curve(bands, yearly, alike)
    prepayment = Curve(bands, np.full_like(yearly, PREPAYMENT_RATE), alike)
    return default, prepayment


def _learned(alike: _Cells, event: int, grade: Array, term: Array) -> Curve:
    """The curve of DEFAULT or of PREPAYMENT that these loans' lives show."""
    cells = alike.examples
    counts = alike.counts

    def refitted(multiples: Array, group: Array, lives: curves.Lives, risk: Array) -> Array:
        """Each group's events, over those that the ages and the rest of the risk would give."""
        bands = curves.baseline(lives, risk)
        exposed = lives.hazard_within(bands, lives.exposure)
        expected = np.bincount(group, counts * risk / multiples[group] * exposed, len(multiples))
        actual = np.bincount(group, lives.event * counts, len(multiples))
        return (actual + PRIOR_EVENTS) / (expected + PRIOR_EVENTS)

    lives = cells.lives(event, counts)
    cell_grade = grade[cells.rows]
    cell_term = term[cells.rows]
    by_grade = np.ones(grade.max() + 1)
    by_term = np.ones(term.max() + 1)
    for _ in range(FITTING_ROUNDS):
        risk = by_grade[cell_grade] * by_term[cell_term]
        by_grade = refitted(by_grade, cell_grade, lives, risk)
        risk = by_grade[cell_grade] * by_term[cell_term]
        by_term = refitted(by_term, cell_term, lives, risk)
    risk = by_grade[cell_grade] * by_term[cell_term]
    return Curve(curves.calibrated(lives, risk, cells.horizon), by_grade, by_term)
