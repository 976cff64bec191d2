"""Cross-validation inside a training window: for parameters, and for the cut-off."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from backtest.config.specs import WalkSpec
from backtest.metrics import Ranking, confusion
from backtest.models.classifiers import Classifier
from backtest.models.protocol import Learner, Params
from backtest.models.training import ByClass, TrainingSet
from backtest.months import Array
from backtest.tape.hashing import scramble
from backtest.tape.terms import PURCHASE_BALANCE

MOST_LOANS = 40_000  # a larger window is cross-validated on a seeded sample
YEAR = timedelta(days=365)
DAYS_IN_A_MONTH = 30.44
LEAST_MONTHLY_DOLLARS = 0.01


@dataclass(frozen=True)
class HeldOut:
    """One fold's loans, with scores from a model that did not see them."""

    loans: TrainingSet
    p_default: Array
    expected_return: Array
    cutoff: float


def candidates(spec: WalkSpec) -> list[dict[str, Any]]:
    """`model.params` under each combination of `tuning.grid`."""
    grid = dict(sorted(spec.tuning.grid.items()))
    points = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    return [spec.model.params | point for point in points]


def best_params(learner: Learner, training: TrainingSet, spec: WalkSpec) -> dict[str, Any]:
    """The grid's best; the first of equals, and so the first if there are too few loans to tell."""
    grid = candidates(spec)
    merits = np.zeros(len(grid))
    for fold in _folds(training, spec):
        merits += [_merit(_held_out(learner, fold, params, spec), spec) for params in grid]
    return grid[int(merits.argmax())]


def cutoff(learner: Learner, training: TrainingSet, params: Params, spec: WalkSpec) -> float | None:
    """The probability above which to predict a default, as the config fixes it or aims at it.

    None leaves it to the model's mean.
    """
    tuning = spec.tuning
    if not tuning.cutoff_targets:
        return spec.model.cutoff
    folds = [_held_out(learner, fold, params, spec) for fold in _folds(training, spec)]
    if not folds:
        return spec.model.cutoff
    p_default = np.concatenate([fold.p_default for fold in folds])

    if tuning.cutoff_sensitivity:
        of_defaults = p_default[np.concatenate([fold.loans.defaulted for fold in folds])]
        if not len(of_defaults):
            return spec.model.cutoff
        last_caught = -np.quantile(-of_defaults, tuning.cutoff_sensitivity, method="inverted_cdf")
        return float(np.nextafter(last_caught, -1))

    if tuning.cutoff_share:
        return float(np.quantile(p_default, tuning.cutoff_share, method="inverted_cdf"))

    rows = np.concatenate([fold.loans.rows for fold in folds])
    amounts = _on_offer(training.listings).to_numpy()[rows]
    share = min((tuning.cutoff_dollars or 0) / _monthly_dollars(training), 1)
    return float(np.quantile(p_default, share, weights=amounts, method="inverted_cdf"))


def _on_offer(listings: pl.DataFrame) -> pl.Series:
    """The dollars that each loan could be bought for, at par."""
    return listings.get_column(PURCHASE_BALANCE, default=listings["amount"])


def _monthly_dollars(training: TrainingSet) -> float:
    """The mean amount issued in a month of the last year, or of the tape if that is younger."""
    listings = training.listings.select("issued", amount=_on_offer(training.listings))
    last_year = listings.filter(pl.col("issued") >= training.as_of - YEAR)
    age_months = (training.as_of - listings["issued"][0]).days / DAYS_IN_A_MONTH
    months = min(max(age_months, 1), 12)
    return max(last_year["amount"].to_numpy().sum() / months, LEAST_MONTHLY_DOLLARS)


def _folds(training: TrainingSet, spec: WalkSpec) -> Iterator[tuple[TrainingSet, TrainingSet]]:
    """Pairs to fit and to score. A fold that would be fitted on one class is left out."""
    folds = spec.tuning.folds
    seed = spec.model.seed
    share = min(1.0, MOST_LOANS / len(training))
    # Under the learner's own seed, its sampling would keep the very loans that this one kept.
    loans = training.sample(ByClass(others=share, defaults=share), seed + 1)
    if np.bincount(loans.defaulted, minlength=2).min() < folds:
        return
    place = np.arange(len(loans))
    if spec.tuning.split == "time":  # each part but the first is scored on all that came before it
        part = place * (folds + 1) // len(loans)
        pairs = [(part < at, part == at) for at in range(1, folds + 1)]
    else:  # the defaults are dealt out in a seeded order, and then the others
        shuffled = scramble(loans.rows.astype(np.uint64), seed + 2)
        part = np.empty_like(place)
        part[np.lexsort((shuffled, loans.defaulted))] = place % folds
        pairs = [(part != at, part == at) for at in range(folds)]
    for fitted, scored in pairs:
        if 0 < loans.defaulted[fitted].mean() < 1:
            yield loans.take(fitted), loans.take(scored)


def _held_out(
    learner: Learner, fold: tuple[TrainingSet, TrainingSet], params: Params, spec: WalkSpec
) -> HeldOut:
    fitted, scored = fold
    model = learner.prepare(fitted, params).model
    # These scores are never frozen, so the fold can be scored as one batch.
    listings = scored.once(_as_one_batch)
    if isinstance(model, Classifier):  # its returns would take longer than its chances
        p_default = model.p_default(listings)
        expected_return = np.empty(0)
    else:
        forecast = model.predict(listings, scored.economics)
        p_default = forecast.p_default
        expected_return = forecast.expected_return
    cutoff = model.mean_p_default if spec.model.cutoff is None else spec.model.cutoff
    return HeldOut(scored, p_default, expected_return, cutoff)


def _as_one_batch(loans: TrainingSet) -> pl.DataFrame:
    """The loans' listings, as if all were issued on the set's date."""
    return loans.listings[loans.rows].with_columns(issued=pl.lit(loans.as_of))


def _merit(fold: HeldOut, spec: WalkSpec) -> float:
    """A fold's `tuning.objective`, from 0 to 1, or less a regressor's mean squared error."""
    if spec.model.target == "return":
        return -float(np.mean((fold.expected_return - fold.loans.returns) ** 2))
    if spec.tuning.objective == "auc":
        return Ranking.of(fold.p_default, fold.loans.defaulted).auc or 0.0
    rates = confusion(fold.p_default > fold.cutoff, fold.loans.defaulted)
    weight = spec.tuning.sensitivity_weight
    return weight * (rates.sensitivity or 0) + (1 - weight) * (rates.specificity or 0)
