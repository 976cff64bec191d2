"""Monthly hazards by age, from exposures: no row for each loan and month is ever built.

Age is measured as a share of the term, as loss-timing curves usually are. Longer loans season more
slowly, and a three-year loan's last months (few defaults, many payoffs) say nothing of a five-year
loan's middle. A curve has a row for each term in months, and a column for each band.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from backtest.months import Array

BAND_STARTS = np.array([0, 2, 4, 6, 9, 12, 16, 20, 24, 28, 32]) / 36  # as shares of the term
BANDS = len(BAND_STARTS)
LONGEST_MONTHS = 120  # longer loans are banded as if they ran ten years, then stay in the last
OLDEST_MONTHS = 600
PRIOR_EVENTS = 5  # a band leans on the one before it as if that gave this many events
TERM_PRIOR_EVENTS = 50  # likewise a term's own curve, on the curve of all terms
LEVEL_PRIOR_EVENTS = 20  # likewise the recent level, on that of the whole history
SPIKE_TIMES = 20  # so many times the events expected owe nothing to the band before
LEAST_EVENTS = 0.5  # keeps the hazard above zero where no event has been seen
RECENT_MONTHS = 12
MAX_HAZARD = 0.9


@dataclass(frozen=True)
class Lives:
    """Loans watched for one kind of event."""

    term_months: Array
    exposure: Array  # months at risk
    event: Array  # whether it came in the last of those months, or the chance that it did
    weight: Array  # how many loans each stands for
    entry: Array | int = 0  # the age in months at which each came into view

    def hazard_within(self, curve: Array, months: Array) -> Array:
        """A curve's hazard, summed over each loan's first so many months in view."""
        return cumulative(curve, self.term_months, months, self.entry)


@cache
def _bands() -> Array:
    """The band for each term (row) and age (column), judged in the middle of the month."""
    term, age = np.ogrid[: LONGEST_MONTHS + 1, : OLDEST_MONTHS + 1]
    return np.digitize((age + 0.5) / np.maximum(term, 1), BAND_STARTS) - 1


def _row(term_months: Array) -> Array:
    return np.minimum(term_months, LONGEST_MONTHS).astype(np.intp)


def monthly(curve: Array, term_months: Array, age: Array) -> Array:
    """The chance of the event in the coming month, at these ages in months."""
    row = _row(term_months)
    band = _bands()[row, np.minimum(age, OLDEST_MONTHS)]
    return curve[row, band]


def cumulative(curve: Array, term_months: Array, months: Array, entry: Array | int = 0) -> Array:
    """The hazard summed over so many months of each loan, from the age of `entry`."""
    age = months + entry
    hazards = np.take_along_axis(curve, _bands()[:, : age.max(initial=0) + 1], axis=1)
    before = np.cumsum(hazards, axis=1) - hazards
    row = _row(term_months)
    summed: Array = before[row, age]
    return summed - before[row, entry] if np.any(entry) else summed


def _tally(lives: Lives, risk: Array) -> tuple[Array, Array]:
    """Events, and months at risk weighted by relative risk, for each term and band."""
    last_age = lives.entry + lives.exposure
    band = _bands()[:, : last_age.max(initial=0) + 1]
    terms, ages = band.shape
    first_cell = _row(lives.term_months) * ages
    cell_of_age = (np.arange(terms)[:, None] * BANDS + band[:, :-1]).ravel()

    def by_month_ending(age: Array | int, values: Array) -> Array:
        """Sums by term, and by the month of life that ends at each loan's given age."""
        by_age = np.bincount(first_cell + age, lives.weight * values, band.size)
        return by_age.reshape(terms, ages)[:, 1:]

    def by_band(by_age: Array) -> Array:
        return np.bincount(cell_of_age, by_age.ravel(), terms * BANDS).reshape(terms, BANDS)

    # A loan was at risk at every age up to its last, but for those before it came into view.
    leaving = by_month_ending(last_age, risk)
    if np.any(lives.entry):
        leaving = leaving - by_month_ending(lives.entry, risk)
    at_risk = np.maximum(np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1], 0)
    return by_band(by_month_ending(last_age, lives.event)), by_band(at_risk)


def baseline(lives: Lives, risk: Array) -> Array:
    """One curve for all terms: the monthly hazard in each band, at a relative risk of 1.

    A band with little exposure takes after the one before, so ages that no loan has reached
    keep the last hazard seen.
    """
    events_by_term, at_risk_by_term = _tally(lives, risk)
    events = events_by_term.sum(axis=0)
    at_risk = at_risk_by_term.sum(axis=0)
    hazard = max(events.sum(), LEAST_EVENTS) / max(at_risk.sum(), 1)
    hazards = []
    for count, months in zip(events, at_risk, strict=True):
        if count > max(PRIOR_EVENTS, SPIKE_TIMES * hazard * months):  # as when bullets fall due
            hazard = count / max(months, 1)
        hazard = (count + PRIOR_EVENTS) / (months + PRIOR_EVENTS / hazard)
        hazards.append(hazard)
    return np.tile(hazards, (LONGEST_MONTHS + 1, 1))


def calibrated(lives: Lives, risk: Array, horizon: Array) -> Array:
    """Each term's own curve, shrunk toward the baseline, and scaled to recent experience.

    The scale is actual over expected events in the last months that can be judged. `horizon` is
    the months in view up to which each loan can be.
    """
    events, at_risk = _tally(lives, risk)
    prior_months = TERM_PRIOR_EVENTS / baseline(lives, risk)
    curve = (events + TERM_PRIOR_EVENTS) / (at_risk + prior_months)

    recent_from = np.clip(horizon - RECENT_MONTHS, 0, lives.exposure)
    whole_life = lives.hazard_within(curve, lives.exposure)
    earlier = lives.hazard_within(curve, recent_from)
    expected = (lives.weight * risk * (whole_life - earlier)).sum()
    actual = np.where(lives.exposure > recent_from, lives.weight * lives.event, 0).sum()
    return curve * float((actual + LEVEL_PRIOR_EVENTS) / (expected + LEVEL_PRIOR_EVENTS))
