"""A scenario as the course of a pool: its curves, and then its shock at the right time."""

from datetime import date

import numpy as np

from backtest.config.scenarios import Scenario
from backtest.months import Array, month_of
from backtest.portfolio.runoff import Runoffs
from backtest.portfolio.shocks import Course, shocked, unshocked

# From peak to trough, as the National Bureau of Economic Research dates them.
US_RECESSIONS = {
    "1990-91": (date(1990, 7, 1), date(1991, 3, 1)),
    "2001": (date(2001, 3, 1), date(2001, 11, 1)),
    "2007-09": (date(2007, 12, 1), date(2009, 6, 1)),
    "2020": (date(2020, 2, 1), date(2020, 4, 1)),
}


def course_of(
    runoffs: Runoffs, scenario: Scenario | None = None, start: int | None = None
) -> Course:
    """`start` holds a sliding shock to one of the book's months, as a yardstick needs."""
    runoff = runoffs.under(scenario)
    invested = runoffs.pool.invested.sum(axis=0)
    if scenario is None or not scenario.shocks:
        return unshocked(runoff, invested)
    starts = _starts(runoffs, scenario) if start is None else np.array([start])
    return shocked(runoff, invested, scenario, starts)


def slides(scenario: Scenario) -> bool:
    """Whether its shock has a length but no date."""
    return scenario.shocks and scenario.start is None and scenario.months is not None


def _starts(runoffs: Runoffs, scenario: Scenario) -> Array:
    """A sliding shock begins in any month with loans at risk, up to the first that is unseen."""
    book = runoffs.book
    if scenario.start:
        return np.array([month_of(scenario.start) - book.origin])
    if not slides(scenario):
        return np.array([0])
    at_risk = _months_at_risk(runoffs, scenario)
    starts = at_risk[at_risk <= book.seen_to.max() + 1]
    return starts if len(starts) else np.array([0])


def _months_at_risk(runoffs: Runoffs, scenario: Scenario) -> Array:
    return np.flatnonzero(runoffs.under(scenario).performing.any(axis=0)) + 1


def months_hit(runoffs: Runoffs, scenario: Scenario, course: Course) -> Array:
    """The book's months in which the shock finds loans at risk."""
    if course.start is None:
        return np.empty(0, np.int64)
    months = _months_at_risk(runoffs, scenario)
    return months[(months >= course.start) & (months < course.start + (scenario.months or np.inf))]


def real_recessions(runoffs: Runoffs, months: Array) -> list[str]:
    """Those whose losses the tape already has in some of these months."""
    book = runoffs.book
    seen = months[months <= book.seen_to.max()] + book.origin
    if book.tape.layout.synthetic:
        return []
    return [
        name
        for name, (peak, trough) in US_RECESSIONS.items()
        if ((seen > month_of(peak)) & (seen <= month_of(trough))).any()
    ]
