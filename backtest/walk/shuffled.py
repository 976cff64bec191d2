"""Ordinary shuffled cross-validation over a whole tape. It sees the future, to show how much."""

from datetime import date

import numpy as np
import polars as pl

from backtest.errors import FitError
from backtest.walk.loop import Walk, durations_of

FOLDS = 3
AFTER_EVERY_OUTCOME = date(9000, 1, 1)


def shuffled_forecasts(walk: Walk) -> pl.DataFrame:
    """BY_LOAN for every loan, each from a model fitted on the other folds."""
    from sklearn.model_selection import KFold

    tape = walk.labels.tape
    settings = walk.spec.model
    training = walk.labels.at(walk.spec.data.as_of or AFTER_EVERY_OUTCOME)
    folds = KFold(FOLDS, shuffle=True, random_state=settings.seed)
    parts = []
    for _, rows in folds.split(np.arange(len(tape))):
        try:
            others = training.take(~np.isin(training.rows, rows))
            model = walk.learner.prepare(others, settings.params).model
            forecast = model.predict(tape.listings[rows], tape.economics)
        except (ValueError, ArithmeticError) as error:
            raise FitError(f"The shuffled cross-validation failed: {error}") from error
        cutoff = model.mean_p_default if settings.cutoff is None else settings.cutoff
        columns = {
            "row": rows,
            "p_default": forecast.p_default,
            "predicted_default": (forecast.p_default > cutoff).astype(np.int8),
            "expected_return": forecast.expected_return,
        }
        parts.append(pl.DataFrame(columns).with_columns(durations_of(forecast)))
    return pl.concat(parts).sort("row").drop("row")
