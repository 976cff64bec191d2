"""Cross-validation inside a training window: for parameters, and for the cut-off."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.models.metrics import Ranking, confusion
from backtest.models.protocol import Learner, Params
from backtest.models.training import TrainingSet
from backtest.months import Array

MOST_LOANS = 60_000  # a larger window is cross-validated on a seeded sample


@dataclass(frozen=True)
class HeldOut:
    """One fold's loans, with scores from a model that did not see them."""

    loans: TrainingSet
    p_default: Array
    cutoff: float


def candidates(config: Config) -> list[dict[str, Any]]:
    grid = config.tuning.grid
    names = sorted(grid)
    combinations = itertools.product(*(grid[name] for name in names))
    return [config.model.params | dict(zip(names, values, strict=True)) for values in combinations]


def _folds(training: TrainingSet, config: Config) -> Iterator[tuple[TrainingSet, TrainingSet]]:
    """Pairs to fit and to score. A fold that would be fitted on one class is left out."""
    from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit

    share, folds, seed = (
        min(1.0, MOST_LOANS / len(training)),
        config.tuning.folds,
        config.model.seed,
    )
    loans = training.sample((share, share), seed + 1)
    if np.bincount(loans.defaulted, minlength=2).min() < folds:
        return
    timed = config.tuning.split == "time"
    splitter = (
        TimeSeriesSplit(folds) if timed else StratifiedKFold(folds, shuffle=True, random_state=seed)
    )
    for fitted, scored in splitter.split(loans.rows, loans.defaulted):
        if 0 < loans.defaulted[fitted].mean() < 1:
            yield loans.take(fitted), loans.take(scored)


def _held_out(
    learner: Learner, training: TrainingSet, params: Params, config: Config
) -> list[HeldOut]:
    results = []
    for fitted, scored in _folds(training, config):
        model = learner.prepare(fitted, params).model
        listings = scored.listings.select(
            *dict.fromkeys(["annual_rate", "term_months", *model.cleaning.names])
        )[scored.rows]
        # These scores are never frozen, so the fold can be scored as one batch.
        forecast = model.predict(listings.with_columns(issued=pl.lit(training.as_of)), scored.terms)
        cutoff = model.mean_p_default if config.model.cutoff is None else config.model.cutoff
        results.append(HeldOut(scored, forecast.p_default, cutoff))
    return results


def _merit(fold: HeldOut, config: Config) -> float:
    if config.tuning.objective == "auc":
        return Ranking.of(fold.p_default, fold.loans.defaulted).auc or 0.0
    rates, weight = (
        confusion(fold.p_default > fold.cutoff, fold.loans.defaulted),
        config.tuning.sensitivity_weight,
    )
    return weight * (rates["sensitivity"] or 0) + (1 - weight) * (rates["specificity"] or 0)


def best_params(learner: Learner, training: TrainingSet, config: Config) -> dict[str, Any]:
    """The grid's best; the first of equals, and so the first if there are too few loans to tell."""
    return max(
        candidates(config),
        key=lambda params: sum(
            _merit(fold, config) for fold in _held_out(learner, training, params, config)
        ),
    )


def cutoff(learner: Learner, training: TrainingSet, params: Params, config: Config) -> float | None:
    """The cut-off that the config fixes or aims at. None leaves it to the model's mean."""
    tuning = config.tuning
    if not tuning.cutoff_targets or not (folds := _held_out(learner, training, params, config)):
        return config.model.cutoff
    p_default = np.concatenate([fold.p_default for fold in folds])
    if tuning.cutoff_sensitivity:
        bad = np.concatenate([fold.p_default[fold.loans.defaulted] for fold in folds])
        if not len(bad):
            return config.model.cutoff
        last_caught = -np.quantile(-bad, tuning.cutoff_sensitivity, method="inverted_cdf")
        return float(np.nextafter(last_caught, -1))
    if tuning.cutoff_share:
        return float(np.quantile(p_default, tuning.cutoff_share, method="inverted_cdf"))
    listings = training.listings
    last_year = listings.select("issued", "amount").filter(
        pl.col("issued") >= training.as_of - timedelta(365)
    )
    months = min(max((training.as_of - listings["issued"][0]).days / 30.44, 1), 12)
    monthly = last_year["amount"].to_numpy().sum() / months
    amounts = listings["amount"].to_numpy()[np.concatenate([fold.loans.rows for fold in folds])]
    share = min((tuning.cutoff_dollars or 0) / max(monthly, 0.01), 1)
    return float(np.quantile(p_default, share, weights=amounts, method="inverted_cdf"))
