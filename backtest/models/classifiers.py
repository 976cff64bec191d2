"""LightGBM and logistic regression on loans whose outcome is known."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.features.cleaning import Cleaning
from backtest.models import linear
from backtest.models import params as allowed
from backtest.models.protocol import Base, Forecast, Params
from backtest.models.risk import Score, linear_strength, shares
from backtest.models.timing import forecast_from
from backtest.models.training import TrainingSet
from backtest.models.trees import renumbered
from backtest.months import Array
from backtest.tape.core import Terms

MOST_DEFAULTS, LEAST_REPAID = 100_000, 10_000  # a large training set is sampled down to these
TOP_UP_BLOCKS = 100  # new loans join a top-up in blocks of this fraction of the base's loans
LEAST_BLOCK = 50
TOP_UP_TREES, TOP_UP_COLUMNS = 4, 12


@dataclass(frozen=True)
class Classifier:
    cleaning: Cleaning
    scores: tuple[Score, ...]  # the base's, then the top-up's
    mean_p_default: float
    importance: dict[str, float]

    def predict(self, listings: pl.DataFrame, terms: Terms) -> Forecast:
        matrix = self.cleaning.matrix(listings)
        raw = np.sum([score.of(self.cleaning, matrix) for score in self.scores], axis=0)
        return forecast_from(linear.expit(raw), listings, terms)


@dataclass(frozen=True)
class Sample:
    matrix: Array
    label: Array
    weight: Array


@dataclass(frozen=True)
class Sampling:
    """How a training set is thinned and weighted, and what that does to its log odds."""

    keep: tuple[float, float]
    weights: tuple[float, float]
    seed: int

    @classmethod
    def of(cls, training: TrainingSet, config: Config) -> "Sampling":
        keep = training.shares_to_keep(MOST_DEFAULTS, LEAST_REPAID)
        kept = np.bincount(training.defaulted, minlength=2) * np.array(keep)
        good, bad = kept.sum() / (2 * kept) if config.model.balanced else (1.0, 1.0)
        return cls(keep, (float(good), float(bad)), config.model.seed)

    @property
    def log_odds(self) -> float:
        """Subtracting this from a fitted score makes it a real probability again."""
        return math.log(self.keep[1] * self.weights[1] / (self.keep[0] * self.weights[0]))

    def draw(self, training: TrainingSet, cleaning: Cleaning) -> Sample:
        sample = training.sample(self.keep, self.seed)
        label = sample.defaulted.astype(np.float32)
        weight = np.where(label, self.weights[1], self.weights[0])
        return Sample(cleaning.matrix(sample.listings, sample.rows), label, weight)


def _base(
    first: TrainingSet, model: Classifier, top_up: Callable[[TrainingSet], tuple[Score, ...]]
) -> Base:
    """A base whose update gives `top_up` the loans that have joined since."""
    block = max(len(first) // TOP_UP_BLOCKS, LEAST_BLOCK)
    latest = 0, model

    def update(training: TrainingSet) -> Classifier:
        nonlocal latest
        added = (len(training) - len(first)) // block * block
        if added != latest[0]:
            loans = training.take(slice(len(first) + added))
            scores = top_up(loans.take(slice(len(first), None)))
            latest = (
                added,
                replace(model, scores=scores, mean_p_default=float(loans.defaulted.mean())),
            )
        return latest[1]

    return Base(model, update)


def tree_settings(defaults: float, params: Params, seed: int) -> dict[str, Any]:
    """Credit data is noisy: a few hundred defaults carry stumps, and only many carry more."""
    size = float(np.clip(np.log10(max(defaults, 1) / 300) / 2.3, 0, 1))
    settings = {
        "n_estimators": 60,
        "learning_rate": 0.05 + 0.15 * size,
        "num_leaves": round(3 + 7 * size),
        "min_child_samples": round(20 + 180 * size),
        "reg_lambda": 20.0 + 80 * size,
        "colsample_bytree": 0.5,
        "max_bin": 31,
        "seed": seed,
        **params,
    }
    return settings | {"subsample_freq": int("subsample" in params)}


@dataclass(frozen=True)
class LightGBMLearner:
    config: Config
    survival = False
    refit_below = 5_000

    def check(self, params: Params) -> None:
        allowed.check(params, allowed.TREES, "lightgbm")

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        from backtest.models import boosting

        cleaning, sampling = (
            training.cleaning(self.config.cleaning),
            Sampling.of(training, self.config),
        )
        rate = float(training.defaulted.mean())
        level, sample = math.log(rate / (1 - rate)), sampling.draw(training, cleaning)
        defaults = min(sample.label.sum(), len(sample.label) - sample.label.sum())
        settings = tree_settings(defaults, allowed.given(params), sampling.seed) | {
            "objective": "binary"
        }
        start = np.full(len(sample.label), level + sampling.log_odds)
        fitted = boosting.boost(sample.matrix, sample.label, start, settings, sample.weight)
        # From here on only the columns that a tree splits on are read, the strongest first.
        used = np.argsort(-fitted.gains, kind="stable")[
            : max(np.count_nonzero(fitted.gains), 1)
        ].tolist()
        base = Score(level, trees=renumbered(fitted.trees, used))
        importance, cleaning = shares(cleaning, fitted.gains), cleaning.only(used)
        seen = sample.matrix[used[:TOP_UP_COLUMNS], :: max(len(sample.label) // 5000, 1)]
        edges = cache(lambda: boosting.bins(seen, settings))

        def top_up(added: TrainingSet) -> tuple[Score, ...]:
            """A few trees on the new loans, damped by their share: the base fits the others."""
            new = sampling.draw(added, cleaning)
            if not new.matrix.size:
                return (base,)
            share = len(added) / (len(added) + len(training))
            few = settings | {"n_estimators": TOP_UP_TREES, "learning_rate": share / TOP_UP_TREES}
            start = base.of(cleaning, new.matrix) + sampling.log_odds
            more = boosting.boost(
                new.matrix[:TOP_UP_COLUMNS],
                new.label,
                start,
                few,
                new.weight,
                edges(),
            )
            return base, Score(0.0, trees=more.trees)

        return _base(training, Classifier(cleaning, (base,), rate, importance), top_up)


@dataclass(frozen=True)
class LogisticLearner:
    config: Config
    survival = False
    refit_below = 5_000

    def check(self, params: Params) -> None:
        allowed.check(params, allowed.LOGISTIC, "logistic")

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        cleaning, sampling = (
            training.cleaning(self.config.cleaning),
            Sampling.of(training, self.config),
        )

        def fit(loans: TrainingSet, prior: linear.Gaussian) -> tuple[linear.Gaussian, Array]:
            sample = sampling.draw(loans, cleaning)
            design, offset = (
                cleaning.design(sample.matrix),
                np.full(len(sample.label), sampling.log_odds),
            )
            return linear.fit(
                design, sample.label, offset, sample.weight, linear.binomial, prior
            ), design

        def scores(belief: linear.Gaussian) -> tuple[Score, ...]:
            return (Score(float(belief.mean[-1]), tuple(belief.mean[:-1].tolist())),)

        rate = float(training.defaulted.mean())
        prior = linear.ridge(
            np.full(len(cleaning.owners), 1 / allowed.given(params).get("C", 0.02))
        )
        prior.mean[-1] = math.log(rate / (1 - rate))
        posterior, design = fit(training, prior)
        importance = shares(cleaning, linear_strength(cleaning, posterior.mean[:-1], design))
        model = Classifier(cleaning, scores(posterior), rate, importance)
        # The base's posterior stands in for its loans, so a top-up reads only the new ones.
        return _base(training, model, lambda added: scores(fit(added, posterior)[0]))
