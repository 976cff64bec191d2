"""Logistic regression on loans whose outcome is known."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from backtest.config.specs import WalkSpec
from backtest.models import classifiers, linear
from backtest.models import params as allowed
from backtest.models.classifiers import Classifier, Sample, Sampling
from backtest.models.protocol import Base, Learner, Model, Params
from backtest.models.risk import Score, linear_strength, shares
from backtest.models.training import TrainingSet
from backtest.months import Array

DEFAULT_C = 0.02  # the inverse of the ridge penalty, as in scikit-learn


@dataclass(frozen=True)
class LogisticLearner:
    """A ridge regression, topped up by carrying on from its posterior."""

    spec: WalkSpec
    survival: ClassVar[bool] = False
    updates_cheaply: ClassVar[bool] = True
    stored_as: ClassVar[type[Model] | None] = Classifier

    def check(self, params: Params) -> None:
        """Refuse any parameter but `C`."""
        allowed.check(params, allowed.LOGISTIC, "logistic")

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        """Fit the weights, starting from the training set's default rate."""
        cleaning = training.cleaning(self.spec.cleaning)
        sampling = Sampling.of(training, self.spec)

        def fit(sample: Sample, design: Array, prior: linear.Gaussian) -> linear.Gaussian:
            offset = np.full(len(sample), sampling.log_odds)
            return linear.fit(design, sample.label, offset, sample.weight, linear.binomial, prior)

        penalties = np.full(len(cleaning.owners), 1 / allowed.given(params).get("C", DEFAULT_C))
        prior = linear.ridge(penalties, intercept=classifiers.log_odds_of(training.default_rate))
        sample = sampling.draw(training, cleaning)
        design = cleaning.design(sample.matrix)
        posterior = fit(sample, design, prior)

        def top_up(added: TrainingSet) -> tuple[Score, ...]:
            """The base's posterior stands in for its loans, so only the new ones are read."""
            new = sampling.draw(added, cleaning)
            return (_score(fit(new, cleaning.design(new.matrix), posterior)),)

        importance = shares(cleaning, linear_strength(cleaning, posterior.slopes, design))
        model = Classifier(
            cleaning, (_score(posterior),), training.default_rate, importance, training.prepayment
        )
        return classifiers.base_with_top_ups(training, model, top_up)


def _score(belief: linear.Gaussian) -> Score:
    return Score(belief.intercept, tuple(belief.slopes.tolist()))


LEARNER: type[Learner] = LogisticLearner
