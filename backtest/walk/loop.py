"""The walk: at each step, learn from what is known, and score the loans that have no prediction."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from backtest.config.specs import WalkSpec
from backtest.errors import BacktestError, FitError
from backtest.models import tuning
from backtest.models.labels import Labels
from backtest.models.protocol import Base, Forecast, Learner, Model, Params
from backtest.months import Array
from backtest.tape.core import Tape
from backtest.walk.plan import Epoch, Step
from backtest.workers import thread_limits

DURATIONS = ("duration_years", "convexity")  # null where a forecast came without them
PREDICTIONS = pl.Schema(
    {
        "loan_id": pl.String,
        "issued": pl.Date,
        "as_of": pl.Date,
        "model_id": pl.String,
        "p_default": pl.Float64,
        "predicted_default": pl.Int8,
        "expected_return": pl.Float64,
        **dict.fromkeys(DURATIONS, pl.Float32),
    }
)


@dataclass(frozen=True)
class StepRecord:
    """Which model served a step, its cut-off, and its share of the time to fit and score."""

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
    """A finished epoch, ready for the ledger."""

    predictions: pl.DataFrame
    rows: Array  # of the tape, for each prediction
    record: EpochRecord
    model: Model | None  # the last step's


@dataclass(frozen=True)
class Walk:
    """A learner on a tape. Its epochs can be run in any order, and on any worker."""

    labels: Labels
    learner: Learner
    spec: WalkSpec

    def tune(self, day: date) -> dict[str, Any]:
        """The best parameters of `tuning.grid`, judged on what was known as this day began."""
        with _fitting(day):
            return tuning.best_params(self.learner, self.labels.at(day), self.spec)

    def run(self, epoch: Epoch, params: Params) -> Walked:
        """Fit the epoch's base, then update it and score the loans of each step in turn."""
        started = time.perf_counter()
        with _fitting(epoch.start):
            training = self.labels.at(epoch.start)
            base = self.learner.prepare(training, params)
            fixed = tuning.cutoff(self.learner, training, params, self.spec)
        frozen = []
        records = []
        for model, steps in self._models(base, epoch):
            cutoff = model.mean_p_default if fixed is None else fixed
            frozen.append(freeze(model, cutoff, steps, self.labels.tape))
            finished = time.perf_counter()
            seconds = (finished - started) / len(steps)
            started = finished
            records += [StepRecord(step.as_of, step.model_id, cutoff, seconds) for step in steps]
        record = EpochRecord(epoch.start, dict(params), model.dropped, model.importance, records)
        rows = np.concatenate([step.rows for step in epoch.steps])
        return Walked(pl.concat(frozen, rechunk=True), rows, record, model)

    def _models(self, base: Base, epoch: Epoch) -> Iterator[tuple[Model, list[Step]]]:
        """Each model, with the steps that it serves: those at which it has nothing new to learn."""
        model = base.model
        fitted = epoch.start
        steps: list[Step] = []
        for step in epoch.steps:
            if step.fitted != fitted:
                fitted = step.fitted
                with _failing_at(fitted):
                    newer = base.update(self.labels.at(fitted))
                if steps and newer is not model:
                    yield model, steps
                    steps = []
                model = newer
            steps.append(step)
        yield model, steps


def freeze(model: Model, cutoff: float, steps: list[Step], tape: Tape) -> pl.DataFrame:
    """The model's `PREDICTIONS` for the loans of these steps."""
    rows = np.concatenate([step.rows for step in steps])
    together = rows[-1] - rows[0] + 1 == len(rows)
    listings = tape.listings.slice(int(rows[0]), len(rows)) if together else tape.listings[rows]
    with _failing_at(steps[0].as_of):
        forecast = model.predict(listings, tape.economics)
        if not np.isfinite(forecast.p_default).all():
            raise ValueError("its scores are not numbers")
    step_of_loan = np.repeat(np.arange(len(steps)), [len(step.rows) for step in steps])
    columns = {
        "loan_id": listings["loan_id"],
        "issued": listings["issued"],
        "as_of": pl.Series([step.as_of for step in steps]).gather(step_of_loan),
        "model_id": pl.Series([step.model_id for step in steps]).gather(step_of_loan),
        "p_default": forecast.p_default,
        "predicted_default": (forecast.p_default > cutoff).astype(np.int8),
        "expected_return": forecast.expected_return,
    }
    return pl.DataFrame(columns).with_columns(durations_of(forecast))


def durations_of(forecast: Forecast) -> list[pl.Expr]:
    """Its DURATIONS, as they are frozen."""
    return [pl.lit(getattr(forecast, name)).cast(pl.Float32).alias(name) for name in DURATIONS]


def _fitting(day: date) -> AbstractContextManager[None]:
    """One thread for each fit, so that results do not depend on the worker count."""
    thread_limits.pin()
    return _failing_at(day)


@contextmanager
def _failing_at(day: date) -> Iterator[None]:
    """Turn whatever a model raises into an error that names the date."""
    try:
        yield
    except (BacktestError, MemoryError):
        raise
    except Exception as error:
        raise FitError(f"The model failed at {day}, so no score was frozen: {error}") from error
