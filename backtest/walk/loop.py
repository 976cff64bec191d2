"""The walk: at each step, learn from what is known, and score the loans that have no prediction."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from backtest.config import Config
from backtest.errors import BacktestError, FitError
from backtest.models import tuning
from backtest.models.protocol import Forecast, Learner, Model, Params
from backtest.models.training import Labels
from backtest.walk.plan import Epoch, Step

PREDICTIONS = pl.Schema(
    {
        "loan_id": pl.String,
        "issued": pl.Date,
        "as_of": pl.Date,
        "model_id": pl.String,
        "p_default": pl.Float64,
        "predicted_default": pl.Int8,
        "expected_return": pl.Float64,
    }
)


@dataclass(frozen=True)
class StepRecord:
    as_of: date
    model_id: str
    cutoff: float
    seconds: float


@dataclass(frozen=True)
class EpochRecord:
    """What an epoch's models were made of."""

    start: date
    params: dict[str, Any]
    dropped: dict[str, str]
    importance: dict[str, float]
    steps: list[StepRecord]


@dataclass(frozen=True)
class Walked:
    predictions: pl.DataFrame
    record: EpochRecord
    model: Model | None  # the last step's


@dataclass(frozen=True)
class Walk:
    labels: Labels
    learner: Learner
    config: Config

    def tune(self, day: date) -> dict[str, Any]:
        with _fitting(day):
            return tuning.best_params(self.learner, self.labels.at(day), self.config)

    def run(self, epoch: Epoch, params: Params) -> Walked:
        started = time.perf_counter()
        with _fitting(epoch.start):
            training = self.labels.at(epoch.start)
            base = self.learner.prepare(training, params)
            fixed = tuning.cutoff(self.learner, training, params, self.config)
        model, fitted, frozen, steps = base.model, epoch.start, [], []
        for step in epoch.steps:
            with _fitting(step.as_of, limit_threads=False):
                if step.fitted != fitted:
                    model, fitted = base.update(self.labels.at(step.fitted)), step.fitted
                listings = self._listings(step)
                forecast = model.predict(listings, self.labels.tape.terms)
            cutoff = model.mean_p_default if fixed is None else fixed
            frozen.append(freeze(listings, forecast, cutoff, step.as_of, step.model_id))
            steps.append(
                StepRecord(step.as_of, step.model_id, cutoff, time.perf_counter() - started)
            )
            started = time.perf_counter()
        record = EpochRecord(
            epoch.start, dict(params), model.cleaning.dropped, model.importance, steps
        )
        return Walked(pl.concat(frozen, rechunk=True), record, model)

    def _listings(self, step: Step) -> pl.DataFrame:
        first, count = int(step.rows[0]), len(step.rows)
        listings = self.labels.tape.listings
        return (
            listings.slice(first, count)
            if step.rows[-1] - first + 1 == count
            else listings[step.rows]
        )


def freeze(
    listings: pl.DataFrame, forecast: Forecast, cutoff: float, as_of: date, model_id: str
) -> pl.DataFrame:
    if not np.isfinite(forecast.p_default).all():
        raise FitError(
            f"The model of {as_of} gave scores that are not numbers, so none was frozen."
        )
    columns = {
        "loan_id": listings["loan_id"],
        "issued": listings["issued"],
        "as_of": np.full(len(listings), np.datetime64(as_of)),
        "model_id": pl.Series([model_id]).new_from_index(0, len(listings)),
        "p_default": forecast.p_default,
        "predicted_default": (forecast.p_default > cutoff).astype(np.int8),
        "expected_return": forecast.expected_return,
    }
    return pl.DataFrame(columns)


@contextmanager
def _fitting(day: date, limit_threads: bool = True) -> Iterator[None]:
    """One thread for each fit, so that results do not depend on the worker count."""
    if limit_threads:
        threadpool_limits(1)  # not restored: other fits are running in this process
    try:
        yield
    except (BacktestError, MemoryError):
        raise
    except Exception as error:
        raise FitError(f"The model failed at {day}, so no score was frozen: {error}") from error
