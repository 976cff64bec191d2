"""Fills a ledger: every loan in range that has no prediction gets one, and no other."""

import copy
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.config.strategy import FORECASTS
from backtest.errors import DataError, FitError
from backtest.models import learner_for, tuning
from backtest.models.training import Labels
from backtest.months import Array
from backtest.publishers import cache
from backtest.results.ledger import Ledger
from backtest.study.setting import Setting
from backtest.tape.core import Tape
from backtest.walk import plan
from backtest.walk.loop import PREDICTIONS, EpochRecord, StepRecord, Walk, Walked
from backtest.walk.outside import MODEL_ID, outside_predictions
from backtest.workers import Workers


@dataclass(frozen=True)
class Frozen:
    """A ledger seen from a tape."""

    predictions: pl.DataFrame  # the ledger's, with each one's `row` on the tape, if it is there
    forecasts: pl.DataFrame  # a row for each of the tape's loans

    @classmethod
    def of(cls, ledger: Ledger, tape: Tape) -> "Frozen":
        predictions, row = ledger.predictions, ledger.rows_on(tape)
        # A restated issue date can put a loan before its prediction, which then cannot be used.
        usable = (predictions["as_of"] <= tape.listings["issued"].gather(row)).arg_true()
        place = pl.repeat(None, len(tape), dtype=pl.UInt32, eager=True)
        place = place.scatter(row.gather(usable), usable)
        forecasts = [predictions[name].rechunk().gather(place) for name in FORECASTS]
        return cls(predictions.with_columns(row), pl.DataFrame(forecasts))


def predict(setting: Setting, ledger: Ledger, workers: Workers) -> None:
    scored = setting.scored
    ledger.admit(setting.spec, setting.plain)
    unscored = np.zeros(len(setting.plain), bool)
    unscored[scored.start : scored.stop] = setting.predicts
    unscored[ledger.rows_on(setting.plain).drop_nulls().to_numpy()] = False
    if unscored.any():
        work = _walk(setting, unscored, workers) if setting.learns else _outside(setting, unscored)
        try:
            for walked in work:
                ledger.append(walked)
        except BaseException:
            if ledger.has_waiting:  # keep what finished before a failure or Ctrl-C
                ledger.flush()
            raise
    ledger.flush()


def _outside(setting: Setting, unscored: Array) -> Iterator[Walked]:
    scores = outside_predictions(setting.plain, setting.config)
    if len(scores := scores.filter(unscored[scores["row"].to_numpy()])):
        step = StepRecord(scores["issued"][-1], MODEL_ID, setting.config.model.cutoff or 0.5, 0.0)
        yield Walked(
            scores.select(*PREDICTIONS), EpochRecord(scores["issued"][0], {}, {}, {}, [step]), None
        )


def walk_of(setting: Setting) -> Walk:
    labels = copy.copy(setting.labels)
    labels.tape = setting.tape
    return Walk(labels, setting.learner, setting.config)


def _walk(setting: Setting, unscored: Array, workers: Workers) -> Iterator[Walked]:
    config = setting.config
    for candidate in tuning.candidates(config):
        setting.learner.check(candidate)
    epochs = plan.epochs(setting.schedule, unscored)[::-1]  # the largest first, to end together
    with _shared(setting, workers) as walk:
        params: dict[date, dict[str, Any]] = dict.fromkeys(
            (epoch.tuned for epoch in epochs), config.model.params
        )
        if config.tuning.grid:
            params = dict(workers.each(partial(_tune, walk), params, "Tuning"))
        pieces = [(epoch, params[epoch.tuned]) for epoch in epochs]
        for _, walked in workers.each(partial(_run, walk), pieces, "Walking"):
            yield walked


def _tune(walk: Callable[[], Walk], day: date) -> dict[str, Any]:
    return walk().tune(day)


def _run(walk: Callable[[], Walk], piece: tuple[plan.Epoch, dict[str, Any]]) -> Walked:
    return walk().run(*piece)


@contextmanager
def _shared(setting: Setting, workers: Workers) -> Iterator[Callable[[], Walk]]:
    """How a worker gets the walk: from memory, or from the cache folder that a cluster shares."""
    if not workers.remote:
        walk = walk_of(setting)
        yield lambda: walk
        return
    cache.folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache.folder().absolute(), prefix="shared-") as place:
        tape = setting.tape
        cache.save(replace(tape, payments=tape.payments.clear()), Path(place))  # no fit reads cash
        yield partial(_stored_walk, Path(place), setting.config, setting.estimator)


def _stored_walk(place: Path, config: Config, estimator: Any) -> Walk:
    learner = learner_for(config, estimator)
    return Walk(
        _stored_labels(place, config.model_dump_json(include={"model"}), learner.survival),
        learner,
        config,
    )


@lru_cache(maxsize=1)
def _stored_labels(place: Path, config: str, survival: bool) -> Labels:
    tape = cache.restore(place)
    if tape is None:
        raise DataError(
            f"A worker cannot read {place}. Set BACKTEST_CACHE to a folder that all workers share."
        )
    return Labels(tape, Config.model_validate_json(config).model, survival)


def shuffled_forecasts(setting: Setting) -> pl.DataFrame:
    """Ordinary shuffled 3-fold cross-validation over the whole tape. It sees the future."""
    from sklearn.model_selection import KFold

    walk, tape = walk_of(setting), setting.tape
    training = walk.labels.at(setting.config.data.as_of or date(9000, 1, 1))
    folds = KFold(3, shuffle=True, random_state=setting.config.model.seed).split(
        np.arange(len(tape))
    )
    columns, cutoff = np.empty((3, len(tape))), setting.config.model.cutoff
    for _, rows in folds:
        try:
            others = training.take(~np.isin(training.rows, rows))
            model = walk.learner.prepare(others, setting.config.model.params).model
            forecast = model.predict(tape.listings[rows], tape.terms)
        except (ValueError, ArithmeticError) as error:
            raise FitError(f"The shuffled cross-validation failed: {error}") from error
        flagged = forecast.p_default > (model.mean_p_default if cutoff is None else cutoff)
        columns[:, rows] = forecast.p_default, flagged, forecast.expected_return
    return pl.DataFrame(columns, FORECASTS, orient="col").cast({"predicted_default": pl.Int8})
