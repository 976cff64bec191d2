"""The forecast stage: every loan within the dates that has no prediction gets one, and no other."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from backtest.config.specs import WalkSpec
from backtest.errors import DataError
from backtest.features.derived import with_features
from backtest.models import learner_for, tuning
from backtest.models.labels import Labels
from backtest.months import Array
from backtest.results.ledger import Ledger
from backtest.study import cluster
from backtest.tape.core import Tape
from backtest.walk import outside, plan, steps
from backtest.walk.forecasts import NO_MODEL, OUTSIDE_SCORES, Forecasts, lined_up, scored_span
from backtest.walk.loop import PREDICTIONS, EpochRecord, StepRecord, Walk, Walked
from backtest.walk.shuffled import shuffled_forecasts
from backtest.workers import Workers


def forecast(
    tape: Tape, spec: WalkSpec, ledger: Ledger, workers: Workers, estimator: Any = None
) -> Forecasts:
    """Walk forward through the tape, freezing into the ledger the predictions that it lacks."""
    dated = steps.dated_rows(tape, spec)
    identity = spec.identity(estimator)
    kind = OUTSIDE_SCORES if spec.model.scores else identity["model.kind"]
    _check_model(spec, estimator)
    ledger.admit(identity, tape)
    rows = dated
    planned = None
    shuffled = None
    if kind == OUTSIDE_SCORES:
        ledger.freeze(_outside(tape, spec, _unscored(tape, rows, ledger)))
    elif kind == NO_MODEL:
        ledger.freeze([])
    else:
        schedule = schedule_of(tape, spec, estimator)
        rows = steps.after_warm_up(dated, schedule, spec)
        epochs = plan.epochs(schedule, _unscored(tape, rows, ledger))
        ledger.freeze(walked(tape, spec, epochs, workers, estimator))
        planned = steps.within_dates(schedule, dated, spec)
        if spec.shuffled_check:
            shuffled = shuffled_forecasts(_walk(tape, spec, estimator))
        if spec.model.target == "return":  # its AUC is not the regressor's
            kind = f"{kind} on returns, with logistic for p_default"

    frozen = ledger.predictions.with_columns(ledger.rows_on(tape))
    by_loan = lined_up(frozen, tape)
    return Forecasts(
        kind=kind,
        rows=_scored_outside(tape, rows, by_loan) if kind == OUTSIDE_SCORES else rows,
        warm_up_loans=rows.start - dated.start,
        by_loan=by_loan,
        frozen=frozen,
        dates=(spec.walk.start or date.min, spec.last_day or date.max),
        planned=planned,
        epochs=tuple(ledger.epochs),
        shuffled=shuffled,
    )


def check_warm_up(tape: Tape, spec: WalkSpec, estimator: Any = None) -> None:
    """Refuse a tape with too little history, as `forecast` would, without touching a ledger."""
    _check_model(spec, estimator)
    if spec.model.kind != NO_MODEL:
        schedule = schedule_of(tape, spec, estimator)
        steps.after_warm_up(steps.dated_rows(tape, spec), schedule, spec)


def _check_model(spec: WalkSpec, estimator: Any) -> None:
    """Refuse a model or scores that cannot serve, even where the ledger lacks no prediction."""
    if spec.model.scores:
        outside.check(spec)
    elif spec.model.kind != NO_MODEL:
        learner_for(spec, estimator)


def schedule_of(tape: Tape, spec: WalkSpec, estimator: Any) -> pl.DataFrame:
    """The plan of every step on the tape. It needs outcomes, but no features."""
    learner = learner_for(spec, estimator)
    return plan.plan(Labels(tape, spec.model, learner.survival), learner, spec)


def walked(
    tape: Tape, spec: WalkSpec, epochs: list[plan.Epoch], workers: Workers, estimator: Any
) -> Iterator[Walked]:
    """Tune and run these epochs on the workers, and give each as it finishes."""
    if not epochs:
        return
    walk = _walk(tape, spec, estimator)
    for candidate in tuning.candidates(spec):
        walk.learner.check(candidate)
    epochs = epochs[::-1]  # the largest first, so that the workers end together
    with cluster.shared(walk, estimator, workers) as fetch:
        params = dict.fromkeys((epoch.tuned for epoch in epochs), spec.model.params)
        if spec.tuning.grid:
            params = dict(workers.each(partial(cluster.tune, fetch), params, "Tuning"))
        pieces = [(epoch, params[epoch.tuned]) for epoch in epochs]
        for _, done in workers.each(partial(cluster.run, fetch), pieces, "Walking"):
            yield done


def _walk(tape: Tape, spec: WalkSpec, estimator: Any) -> Walk:
    learner = learner_for(spec, estimator)
    labels = Labels(with_features(tape, spec.features), spec.model, learner.survival)
    return Walk(labels, learner, spec)


def _unscored(tape: Tape, rows: range, ledger: Ledger) -> Array:
    unscored = np.zeros(len(tape), bool)
    unscored[rows.start : rows.stop] = True
    unscored[ledger.rows_on(tape).drop_nulls().to_numpy()] = False
    return unscored


def _outside(tape: Tape, spec: WalkSpec, unscored: Array) -> Iterator[Walked]:
    """The outside scores that the ledger lacks, as one epoch."""
    if not unscored.any():
        return
    scores = outside.outside_predictions(tape, spec)
    scores = scores.filter(unscored[scores["row"].to_numpy()])
    if len(scores):
        cutoff = spec.model.cutoff or outside.DEFAULT_CUTOFF
        step = StepRecord(scores["issued"][-1], outside.MODEL_ID, cutoff, 0.0)
        record = EpochRecord(scores["issued"][0], {}, {}, {}, [step])
        yield Walked(scores.select(*PREDICTIONS), scores["row"].to_numpy(), record, None)


def _scored_outside(tape: Tape, rows: range, by_loan: pl.DataFrame) -> range:
    """Outside scores cover the issue dates from their first to their last."""
    scored = scored_span(tape, rows, by_loan)
    if not scored:
        raise DataError(
            "No outside score is for a loan within walk.start, walk.end and data.as_of."
        )
    return scored
