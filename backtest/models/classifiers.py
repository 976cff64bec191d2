"""What the built-in classifiers share: the fitted model, sampling, and when to top up."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from backtest.config.specs import WalkSpec
from backtest.features.cleaning import Cleaning
from backtest.models import linear
from backtest.models.cleaned import CleanedModel
from backtest.models.contributions import Contributions
from backtest.models.prepayment import Prepayment
from backtest.models.protocol import Base, Forecast
from backtest.models.risk import Score, scores_of
from backtest.models.timing import forecast_from
from backtest.models.training import ByClass, TrainingSet
from backtest.months import Array
from backtest.tape.economics import Economics

# A large training set is sampled down to these.
MOST_DEFAULTS = 60_000
LEAST_REPAID = 10_000
# New loans join a top-up in blocks, this many of which make up the base's loans.
TOP_UP_BLOCKS = 12
LEAST_BLOCK_LOANS = 50


@dataclass(frozen=True)
class Classifier(CleanedModel):
    """A model whose scores add up to the log odds of default. Ledgers store its field names."""

    scores: tuple[Score, ...]  # the base's, then the top-up's
    mean_p_default: float
    importance: dict[str, float]
    prepayment: Prepayment | None = None  # 0.1.0 stored none

    def p_default(self, listings: pl.DataFrame) -> Array:
        """Each listing's chance of default."""
        matrix = self.cleaning.matrix(listings)
        return linear.expit(scores_of(self.scores, self.cleaning, matrix).sum(axis=0))

    def predict(self, listings: pl.DataFrame, economics: Economics) -> Forecast:
        """Each listing's chance of default, and the yearly return that follows from it."""
        p_default = self.p_default(listings)
        if self.prepayment:
            return forecast_from(p_default, listings, economics, self.prepayment)
        # It goes on giving the returns that it was tested with. Their durations would be too long.
        never_prepaid = forecast_from(p_default, listings, economics, Prepayment.steady(0))
        return Forecast(p_default, never_prepaid.expected_return)

    def contributions(self, listings: pl.DataFrame) -> Contributions:
        """Each feature's part in each listing's log odds of default."""
        return Contributions.to(self.scores, "log odds of default", self.cleaning, listings)


@dataclass(frozen=True)
class Sample:
    """Loans ready to fit. `matrix` has a row for each feature and a column for each loan."""

    matrix: Array
    label: Array  # 1 for a default
    weight: Array

    def __len__(self) -> int:
        return len(self.label)


@dataclass(frozen=True)
class Sampling:
    """How a training set is thinned and weighted, and what that does to its log odds."""

    keep: ByClass  # the share of the loans that is kept
    weights: ByClass
    seed: int

    @classmethod
    def of(cls, training: TrainingSet, spec: WalkSpec) -> Self:
        """The sampling for a base's training set. Its top-ups are sampled in the same way."""
        keep = training.shares_to_keep(MOST_DEFAULTS, LEAST_REPAID)
        weights = ByClass(others=1.0, defaults=1.0)
        if spec.model.balanced:
            defaults = int(training.defaulted.sum())
            kept_defaults = defaults * keep.defaults
            kept_others = (len(training) - defaults) * keep.others
            half = (kept_others + kept_defaults) / 2
            weights = ByClass(others=half / kept_others, defaults=half / kept_defaults)
        return cls(keep, weights, spec.model.seed)

    @property
    def log_odds(self) -> float:
        """Subtracting this from a fitted score makes it a real probability again."""
        defaults = self.keep.defaults * self.weights.defaults
        others = self.keep.others * self.weights.others
        return math.log(defaults / others)

    def draw(self, training: TrainingSet, cleaning: Cleaning) -> Sample:
        """The loans that are kept, cleaned and weighted, in canonical order."""
        return self.cleaned(training.sample(self.keep, self.seed), cleaning)

    def cleaned(self, kept: TrainingSet, cleaning: Cleaning) -> Sample:
        """Loans that were kept, ready to fit."""
        return Sample(
            matrix=cleaning.matrix(kept.listings, kept.rows),
            label=kept.defaulted.astype(np.float32),
            weight=self.weights.for_each(kept.defaulted),
        )


def log_odds_of(probability: float) -> float:
    """The score that stands for a probability."""
    return math.log(probability / (1 - probability))


def base_with_top_ups(
    first: TrainingSet, model: Classifier, top_up: Callable[[TrainingSet], tuple[Score, ...]]
) -> Base:
    """A base whose update gives `top_up` the whole blocks of loans that joined after `first`."""
    block = max(len(first) // TOP_UP_BLOCKS, LEAST_BLOCK_LOANS)
    latest = model
    latest_added = 0

    def update(training: TrainingSet) -> Classifier:
        nonlocal latest, latest_added
        added = (len(training) - len(first)) // block * block
        if added != latest_added:
            loans = training.take(slice(len(first) + added))
            new_loans = loans.take(slice(len(first), None))
            latest = replace(model, scores=top_up(new_loans), mean_p_default=loans.default_rate)
            latest_added = added
        return latest

    return Base(model, update)
