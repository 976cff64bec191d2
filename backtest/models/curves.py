"""Monthly hazards by age, from exposures: no row for each loan and month is ever built."""

from dataclasses import dataclass

import numpy as np

from backtest.months import Array

BAND_STARTS = np.array([0, 2, 4, 6, 9, 12, 16, 20, 24, 30, 36, 48, 60, 84, 120])
AGES = 601
PRIOR_EVENTS = 5  # a band leans on the one before it as if that gave this many events
RECENT_MONTHS = 12
LEVEL_PRIOR_EVENTS = 20
MAX_HAZARD = 0.9


@dataclass(frozen=True)
class Lives:
    """Loans watched for one kind of event."""

    exposure: Array  # months at risk
    event: Array
    weight: Array  # how many loans each stands for


def by_age(bands: Array | tuple[float, ...]) -> Array:
    return np.repeat(bands, np.diff(BAND_STARTS, append=AGES))


def cumulative(bands: Array) -> Array:
    """The hazard summed over the months before each age."""
    return np.append(0, np.cumsum(by_age(bands)))


def baseline(lives: Lives, risk: Array) -> Array:
    """The monthly hazard in each age band at a relative risk of 1.

    A band with little exposure takes after the one before, so ages that no loan has reached
    keep the last hazard seen.
    """
    leaving = np.bincount(lives.exposure, lives.weight * risk, AGES + 1)
    at_risk = np.add.reduceat(np.cumsum(leaving[::-1])[::-1][1:], BAND_STARTS)
    events = np.bincount(lives.exposure, lives.weight * lives.event, AGES + 1)[1:]
    hazard, bands = max(events.sum(), 0.5) / max(at_risk.sum(), 1), []
    for count, months in zip(np.add.reduceat(events, BAND_STARTS), at_risk, strict=True):
        hazard = (count + PRIOR_EVENTS) / (months + PRIOR_EVENTS / hazard)
        bands.append(hazard)
    return np.array(bands)


def recent_level(lives: Lives, risk: Array, bands: Array, horizon: Array) -> float:
    """Actual over expected events in the last months that can be judged, shrunk toward 1."""
    since, total = np.clip(horizon - RECENT_MONTHS, 0, lives.exposure), cumulative(bands)
    expected = (lives.weight * risk * (total[lives.exposure] - total[since])).sum()
    actual = (lives.weight * lives.event * (lives.exposure > since)).sum()
    return float((actual + LEVEL_PRIOR_EVENTS) / (expected + LEVEL_PRIOR_EVENTS))
