"""Cross-validation inside a training window: for parameters, and for the cut-off."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from backtest.config.specs import WalkSpec
from backtest.metrics import Ranking, confusion
from backtest.models.protocol import Learner, Params
from backtest.models.training import ByClass, TrainingSet
from backtest.months import Array
from backtest.tape.terms import PURCHASE_BALANCE, TERM_COLUMNS

MOST_LOANS = 60_000  # a larger window is cross-validated on a seeded sample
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
    if not spec.tuning.grid:  # spares most runs a slow import
        return [dict(spec.model.params)]

    from sklearn.model_selection import ParameterGrid

    return [spec.model.params | point for point in ParameterGrid(spec.tuning.grid)]


def best_params(learner: Learner, training: TrainingSet, spec: WalkSpec) -> dict[str, Any]:
    """The grid's best; the first of equals, and so the first if there are too few loans to tell."""

    def total_merit(params: Params) -> float:
        return sum(_merit(fold, spec) for fold in _held_out(learner, training, params, spec))

    return max(candidates(spec), key=total_merit)


def cutoff(learner: Learner, training: TrainingSet, params: Params, spec: WalkSpec) -> float | None:
    """The probability above which to predict a default, as the config fixes it or aims at it.

    None leaves it to the model's mean.
    """
    tuning = spec.tuning
    folds = _held_out(learner, training, params, spec) if tuning.cutoff_targets else []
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
    from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit

    folds = spec.tuning.folds
    seed = spec.model.seed
    share = min(1.0, MOST_LOANS / len(training))
    # Under the learner's own seed, its sampling would keep the very loans that this one kept.
    loans = training.sample(ByClass(others=share, defaults=share), seed + 1)
    if np.bincount(loans.defaulted, minlength=2).min() < folds:
        return
    if spec.tuning.split == "time":
        splitter = TimeSeriesSplit(folds)
    else:
        splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    for fitted, scored in splitter.split(loans.rows, loans.defaulted):
        if 0 < loans.defaulted[fitted].mean() < 1:
            yield loans.take(fitted), loans.take(scored)


def _held_out(
    learner: Learner, training: TrainingSet, params: Params, spec: WalkSpec
) -> list[HeldOut]:
    results = []
    for fitted, scored in _folds(training, spec):
        model = learner.prepare(fitted, params).model
        terms = [name for name in TERM_COLUMNS if name in scored.listings.columns]
        names = dict.fromkeys([*terms, *model.columns])
        listings = scored.listings.select(*names)[scored.rows]
        # These scores are never frozen, so the fold can be scored as one batch.
        forecast = model.predict(
            listings.with_columns(issued=pl.lit(training.as_of)), scored.economics
        )
        cutoff = model.mean_p_default if spec.model.cutoff is None else spec.model.cutoff
        results.append(HeldOut(scored, forecast.p_default, forecast.expected_return, cutoff))
    return results


def _merit(fold: HeldOut, spec: WalkSpec) -> float:
    """A fold's `tuning.objective`, from 0 to 1, or less a regressor's mean squared error."""
    if spec.model.target == "return":
        return -float(np.mean((fold.expected_return - fold.loans.returns) ** 2))
    if spec.tuning.objective == "auc":
        return Ranking.of(fold.p_default, fold.loans.defaulted).auc or 0.0
    rates = confusion(fold.p_default > fold.cutoff, fold.loans.defaulted)
    weight = spec.tuning.sensitivity_weight
    return weight * (rates.sensitivity or 0) + (1 - weight) * (rates.specificity or 0)
