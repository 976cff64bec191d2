"""How far each period's loans have drifted from those that a model had learned from by then."""

from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.features.derived import with_features
from backtest.features.stability import Sampled
from backtest.models import learner_for
from backtest.models.labels import Labels
from backtest.months import Array, first_day
from backtest.results.performance_tables import SCHEMAS, SCORE
from backtest.tape.core import Tape
from backtest.walk.forecasts import Forecasts

SAMPLE_LOANS = 2_000  # of a period, and of its window: chance alone then gives a PSI of 0.01
LEAST_LOANS = 100
# Periods are the shortest of these that are few enough, and usually have enough loans.
PERIOD_MONTHS = (1, 3, 12)
MOST_PERIODS = 40
USUAL_LOANS = 300


@dataclass(frozen=True)
class _Period:
    """Samples of a period's loans and of those that it is compared with, as rows of the tape."""

    start: date
    window: Array
    loans: Array


def drift_in_run(tape: Tape, config: Config, forecasts: Forecasts, estimator: Any) -> pl.DataFrame:
    """The loans on offer, against the training set of the model in force as each period began.

    Where no model learned, all the earlier loans stand for that set.
    """
    periods = _periods(tape, forecasts.rows)
    if forecasts.planned is None:
        windows: list[Array | range] = [range(rows.start) for rows in periods.values()]
    else:
        spec = config.walk_spec
        labels = Labels(tape, spec.model, learner_for(spec, estimator).survival)
        days = tape.issue_days[[rows.start for rows in periods.values()]]
        step = np.searchsorted(forecasts.planned["as_of"].to_numpy(), days, "right") - 1
        starts, stops = labels.bounds(forecasts.planned["fitted"].to_numpy()[step])
        windows = [labels.rows[start:stop] for start, stop in zip(starts, stops, strict=True)]
    sampled = [
        _Period(start, _sample(window), _sample(rows))
        for (start, rows), window in zip(periods.items(), windows, strict=True)
    ]
    scores = forecasts.by_loan[SCORE] if forecasts.predicts else None
    return _drift(tape, config, sampled, scores)


def drift_on_tape(tape: Tape, config: Config) -> pl.DataFrame:
    """Each period's loans against all the earlier ones. The tape has no derived features yet."""
    as_of = config.data.as_of
    issued = range(tape.issued_before(as_of) if as_of else len(tape))
    sampled = [
        _Period(start, _sample(range(rows.start)), _sample(rows))
        for start, rows in _periods(tape, issued).items()
    ]
    return _drift(tape, config, sampled, scores=None)


def _periods(tape: Tape, rows: range) -> dict[date, range]:
    """The rows of each calendar period that has any, by its first day."""
    months = tape.issue_months[rows.start : rows.stop]
    for length in PERIOD_MONTHS:
        starts = np.arange(months[0] // length, months[-1] // length + 2) * length
        edges = rows.start + np.searchsorted(months, starts.astype(months.dtype))
        periods = {
            first_day(month): range(start, stop)
            for month, (start, stop) in zip(starts.tolist(), pairwise(edges), strict=False)
            if start < stop
        }
        usual = np.median([len(each) for each in periods.values()])
        if len(periods) <= MOST_PERIODS and usual >= USUAL_LOANS:
            break
    return periods


def _sample(rows: Array | range) -> Array:
    """Evenly spaced, so that it is the same in every run."""
    count = min(len(rows), SAMPLE_LOANS)
    places = np.arange(count) * len(rows) // max(count, 1)
    return rows.start + places if isinstance(rows, range) else rows[places]


def _drift(
    tape: Tape, config: Config, periods: list[_Period], scores: pl.Series | None
) -> pl.DataFrame:
    """A row for each column and period. Features are derived for the sampled loans alone."""
    periods = [each for each in periods if min(len(each.window), len(each.loans)) >= LEAST_LOANS]
    if not periods:
        return SCHEMAS["drift"].to_frame()
    rows = np.unique(np.concatenate([np.append(each.window, each.loans) for each in periods]))
    places = [(rows.searchsorted(each.window), rows.searchsorted(each.loans)) for each in periods]
    sample = with_features(replace(tape, listings=tape.listings[rows]), config.features)
    features = map(sample.listings.get_column, sample.layout.features)
    columns = {cells.name: Sampled.of(cells) for cells in features if cells.count()}
    if scores is not None:
        columns = {SCORE: Sampled.of(scores.gather(rows)), **columns}

    found = []
    for name, column in columns.items():
        for period, (window, loans) in zip(periods, places, strict=True):
            if name == SCORE:  # a loan without a score says nothing about the scores
                window = window[~np.isnan(column.values[window])]
                loans = loans[~np.isnan(column.values[loans])]
            if min(len(window), len(loans)) < LEAST_LOANS:
                continue
            if shift := column.shift(window, loans, config.cleaning.max_missing):
                found.append((name, period.start, len(loans), shift.psi, shift.by_chance))
    return pl.DataFrame(found, SCHEMAS["drift"], orient="row")
