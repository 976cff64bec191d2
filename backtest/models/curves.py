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
AGES = 601
PRIOR_EVENTS = 5  # a band leans on the one before it as if that gave this many events
TERM_PRIOR_EVENTS = 50
RECENT_MONTHS = 12
LEVEL_PRIOR_EVENTS = 20
MAX_HAZARD = 0.9


@dataclass(frozen=True)
class Lives:
    """Loans watched for one kind of event."""

    term_months: Array
    exposure: Array  # months at risk
    event: Array
    weight: Array  # how many loans each stands for


@cache
def _bands() -> Array:
    """The band for each term (row) and age (column)."""
    term, age = np.ogrid[: LONGEST_MONTHS + 1, :AGES]
    return np.digitize((age + 0.5) / np.maximum(term, 1), BAND_STARTS) - 1


def _row(term_months: Array) -> Array:
    return np.minimum(term_months, LONGEST_MONTHS).astype(np.intp)


def monthly(curve: Array, term_months: Array, age: Array) -> Array:
    row = _row(term_months)
    hazard: Array = curve[row, _bands()[row, np.minimum(age, AGES - 1)]]
    return hazard


def cumulative(curve: Array, term_months: Array, age: Array) -> Array:
    """The hazard summed over the months before each loan's age."""
    hazards = np.take_along_axis(curve, _bands()[:, : age.max(initial=0) + 1], axis=1)
    total: Array = (np.cumsum(hazards, axis=1) - hazards)[_row(term_months), age]
    return total


def _tally(lives: Lives, risk: Array) -> tuple[Array, Array]:
    """Events, and months at risk weighted by relative risk, for each term and band."""
    band = _bands()[:, : lives.exposure.max(initial=0) + 1]
    cell = _row(lives.term_months) * band.shape[1] + lives.exposure
    events, leaving = (
        np.bincount(cell, lives.weight * each, band.size).reshape(band.shape)[:, 1:]
        for each in (lives.event, risk)
    )
    staying = np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1]
    place = (np.arange(len(band))[:, None] * BANDS + band[:, :-1]).ravel()
    events, months = (
        np.bincount(place, each.ravel(), len(band) * BANDS).reshape(-1, BANDS)
        for each in (events, staying)
    )
    return events, months


def baseline(lives: Lives, risk: Array) -> Array:
    """One curve for all terms: the monthly hazard in each band, at a relative risk of 1.

    A band with little exposure takes after the one before, so ages that no loan has reached
    keep the last hazard seen.
    """
    events, at_risk = (table.sum(axis=0) for table in _tally(lives, risk))
    hazard, bands = max(events.sum(), 0.5) / max(at_risk.sum(), 1), []
    for count, months in zip(events, at_risk, strict=True):
        hazard = (count + PRIOR_EVENTS) / (months + PRIOR_EVENTS / hazard)
        bands.append(hazard)
    return np.tile(bands, (LONGEST_MONTHS + 1, 1))


def calibrated(lives: Lives, risk: Array, horizon: Array) -> Array:
    """Each term's own curve, shrunk toward the baseline, and scaled to recent experience.

    The scale is actual over expected events in the last months that can be judged.
    """
    events, at_risk = _tally(lives, risk)
    curve: Array = (events + TERM_PRIOR_EVENTS) / (
        at_risk + TERM_PRIOR_EVENTS / baseline(lives, risk)
    )
    since = np.clip(horizon - RECENT_MONTHS, 0, lives.exposure)
    until, before = (cumulative(curve, lives.term_months, age) for age in (lives.exposure, since))
    expected = (lives.weight * risk * (until - before)).sum()
    actual = (lives.weight * lives.event * (lives.exposure > since)).sum()
    return curve * float((actual + LEVEL_PRIOR_EVENTS) / (expected + LEVEL_PRIOR_EVENTS))
