"""The walk: at each step, learn from what is known, and score the loans that have no prediction."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.errors import BacktestError, FitError
from backtest.models import tuning
from backtest.models.protocol import Base, Learner, Model, Params
from backtest.models.training import Labels
from backtest.tape.core import Tape
from backtest.walk.plan import Epoch, Step
from backtest.workers import thread_limits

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
        frozen, records = [], []
        for model, steps in self._models(base, epoch):
            cutoff = model.mean_p_default if fixed is None else fixed
            frozen.append(freeze(model, cutoff, steps, self.labels.tape))
            seconds, started = (time.perf_counter() - started) / len(steps), time.perf_counter()
            records += [StepRecord(step.as_of, step.model_id, cutoff, seconds) for step in steps]
        record = EpochRecord(
            epoch.start, dict(params), model.cleaning.dropped, model.importance, records
        )
        return Walked(pl.concat(frozen, rechunk=True), record, model)

    def _models(self, base: Base, epoch: Epoch) -> Iterator[tuple[Model, list[Step]]]:
        """Each model, with the steps that it serves: those at which it has nothing new to learn."""
        model, fitted, steps = base.model, epoch.start, list[Step]()
        for step in epoch.steps:
            if step.fitted != fitted:
                with _failing_at(fitted := step.fitted):
                    newer = base.update(self.labels.at(fitted))
                if steps and newer is not model:
                    yield model, steps
                    steps = []
                model = newer
            steps.append(step)
        yield model, steps


def freeze(model: Model, cutoff: float, steps: list[Step], tape: Tape) -> pl.DataFrame:
    rows = np.concatenate([step.rows for step in steps])
    together = rows[-1] - rows[0] + 1 == len(rows)
    listings = tape.listings.slice(int(rows[0]), len(rows)) if together else tape.listings[rows]
    with _failing_at(steps[0].as_of):
        forecast = model.predict(listings, tape.terms)
        if not np.isfinite(forecast.p_default).all():
            raise ValueError("its scores are not numbers")
    step = np.repeat(np.arange(len(steps)), [len(step.rows) for step in steps])
    columns = {
        "loan_id": listings["loan_id"],
        "issued": listings["issued"],
        "as_of": pl.Series([step.as_of for step in steps]).gather(step),
        "model_id": pl.Series([step.model_id for step in steps]).gather(step),
        "p_default": forecast.p_default,
        "predicted_default": (forecast.p_default > cutoff).astype(np.int8),
        "expected_return": forecast.expected_return,
    }
    return pl.DataFrame(columns)


def _fitting(day: date) -> AbstractContextManager[None]:
    """One thread for each fit, so that results do not depend on the worker count."""
    thread_limits.pin()
    return _failing_at(day)


@contextmanager
def _failing_at(day: date) -> Iterator[None]:
    try:
        yield
    except (BacktestError, MemoryError):
        raise
    except Exception as error:
        raise FitError(f"The model failed at {day}, so no score was frozen: {error}") from error
