"""How far the projection of some notes could be off."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import product

import numpy as np

from tests.summary_oracle.buying import hashed
from tests.summary_oracle.loans import grouped
from tests.summary_oracle.projecting import RECOVERY_RATE

OVERALL_PRIOR_SPREAD = 0.25
GRADE_PRIOR_SPREAD = 0.125
PRIOR_MOVES = 4
YEARS_AHEAD = (1, 2)
HALF_DEFAULT = 0.5
OWN_PRIOR_DEFAULTS = 16
TRIED_RISE = 0.25
NET_SHARE_OF_RATE = 0.5
SEVERITY_MOMENT = 4 / 3
BUCKETS = 1024


@dataclass(frozen=True)
class Doubt:
    """Changes in a rate."""

    if_doubled: np.ndarray  # by grade, if its default rate doubled
    by_chance: np.ndarray  # the loans' standard deviations, added with a sign into buckets
    lean: float  # if the notes' own record held

    def __sub__(self, other):
        if_doubled = self.if_doubled - other.if_doubled
        return Doubt(if_doubled, self.by_chance - other.by_chance, self.lean - other.lean)


class Risks:
    """How default rates have moved on the tape, and what each loan on offer has at stake."""

    def __init__(self, projection, on_offer):
        self.day = projection.day
        self.grades = sorted({life.loan.grade for life in projection.lives})
        self.overall_spread, self.grade_spread = _spreads(projection, self.grades)
        self.expected_defaults = _expected_defaults(projection)
        open_loans = [each for each in on_offer if each.loan.is_open]
        self.loss_if_doubled = {each: _loss_if_doubled(each, projection) for each in open_loans}
        self.deviation = {each: _deviation(each) for each in open_loans}

    def doubt(self, notes, per_dollar_lost):
        defaults = OWN_PRIOR_DEFAULTS + sum(note.loan.defaulted for note in notes)
        expected = OWN_PRIOR_DEFAULTS + sum(self.expected_defaults[note.loan] for note in notes)
        if_doubled = np.zeros(len(self.grades))
        by_chance = np.zeros(BUCKETS)
        for note in notes:
            if note.loan.is_open:
                stake = note.dollars * per_dollar_lost
                grade = self.grades.index(note.loan.grade)
                if_doubled[grade] += stake * self.loss_if_doubled[note.valued]
                rest, bucket = divmod(hashed(note.loan), BUCKETS)
                sign = 1 if rest % 2 else -1
                by_chance[bucket] += sign * stake * self.deviation[note.valued]
        if by_chance.any():
            own_rate_variance = if_doubled.sum() ** 2 / defaults
            by_chance *= math.sqrt(1 + own_rate_variance / (by_chance**2).sum())
        return Doubt(if_doubled, by_chance, lean=if_doubled.sum() * (defaults / expected - 1))


def _loss_if_doubled(valued, projection):
    worse = projection.valued(valued.loan, default_multiple=1 + TRIED_RISE)
    lost = (valued.to_come - worse.to_come)[projection.day.first_unseen :]
    growth = 1 + NET_SHARE_OF_RATE * valued.loan.annual_rate / 12
    months_ahead = np.arange(1, len(lost) + 1)
    return (lost / growth**months_ahead).sum() / TRIED_RISE


def _deviation(valued):
    net_loss = valued.charged_off.sum() * (1 - RECOVERY_RATE)
    odds_against = max(1 - valued.p_default, 0) / valued.p_default
    return net_loss * math.sqrt(SEVERITY_MOMENT * odds_against)


def _hazards(life, projection):
    loan = life.loan
    return [projection.default(loan.grade, loan.term, age) for age in range(life.months_at_risk)]


def _expected_defaults(projection):
    """Each issue month's defaults, shared among its loans as the curve would share them."""
    expected = Counter()
    for lives in grouped(projection.lives, lambda life: life.loan.issued).values():
        defaults = sum(life.event == "default" for life in lives)
        by_curve = {life.loan: sum(_hazards(life, projection)) for life in lives}
        for loan, hazard in by_curve.items():
            expected[loan] = defaults * hazard / sum(by_curve.values())
    return expected


def _spreads(projection, grades):
    """Of all the grades together, and of one beside the others."""
    actual = Counter()
    expected = Counter()
    for life in projection.lives:
        for age, hazard in enumerate(_hazards(life, projection)):
            years_back = (life.horizon - 1 - age) // 12
            expected[years_back, life.loan.grade] += hazard
        if life.event == "default":
            actual[years_back, life.loan.grade] += 1

    overall = []
    by_grade = {grade: [] for grade in grades}
    for year in range(math.ceil(max(life.horizon for life in projection.lives) / 12)):
        all_actual = sum(actual[year, grade] for grade in grades)
        all_expected = sum(expected[year, grade] for grade in grades)
        overall.append((all_actual, all_expected))
        level = all_actual / max(all_expected, HALF_DEFAULT)
        for grade in grades:
            by_grade[grade].append((actual[year, grade], level * expected[year, grade]))
    return _spread([overall], OVERALL_PRIOR_SPREAD), _spread(by_grade.values(), GRADE_PRIOR_SPREAD)


def _spread(histories, prior):
    """A history has the actual and the expected defaults of each year."""
    squares = PRIOR_MOVES * prior**2
    moves = PRIOR_MOVES
    for history, years in product(histories, YEARS_AHEAD):
        counts = [(actual + HALF_DEFAULT, expected + HALF_DEFAULT) for actual, expected in history]
        for (actual, expected), (then, expected_then) in zip(counts, counts[years:], strict=False):
            move = math.log(actual / expected) - math.log(then / expected_then)
            by_chance = 1 / expected + 1 / expected_then
            weight = (prior**2 / (prior**2 + by_chance)) ** 2 / len(YEARS_AHEAD)
            squares += weight * (move**2 - by_chance)
            moves += weight
    return math.sqrt(max(squares, 0) / moves)
