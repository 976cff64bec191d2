"""Regressors on loans' yearly returns. The logistic model beside each gives `p_default`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
import polars as pl

from backtest.config.specs import WalkSpec
from backtest.models import estimator as estimators
from backtest.models import params as allowed
from backtest.models.classifiers import LEAST_REPAID, Classifier
from backtest.models.cleaned import CleanedModel
from backtest.models.inputs import Inputs, inputs_for, tell_of_categories
from backtest.models.logistic import LogisticLearner
from backtest.models.protocol import Base, Forecast, Model, Params
from backtest.models.risk import Score, shares
from backtest.models.training import TrainingSet
from backtest.months import Array
from backtest.tape.economics import Economics

MOST_DEFAULTS = 30_000  # the trees sample a larger training set, since they are never topped up


class Regressor(Protocol):
    """The part of a model that forecasts returns."""

    @property
    def inputs(self) -> Inputs | CleanedModel:
        """What it reads."""

    def returns(self, listings: pl.DataFrame) -> Array:
        """Each listing's expected yearly return."""


Fitted = TypeVar("Fitted", bound=Regressor)


@dataclass(frozen=True)
class ReturnModel(Generic[Fitted]):
    """A regressor and a classifier, fitted on the same loans. Ledgers store its field names."""

    regressor: Fitted
    risk: Classifier
    importance: dict[str, float]  # the regressor's

    @property
    def columns(self) -> list[str]:
        """The listing columns that either reads."""
        return list(dict.fromkeys([*self.regressor.inputs.columns, *self.risk.columns]))

    @property
    def dropped(self) -> dict[str, str]:
        """The features that the regressor was not given, with the reason for each."""
        return self.regressor.inputs.dropped

    @property
    def mean_p_default(self) -> float:
        """Over the training loans."""
        return self.risk.mean_p_default

    def unseen(self, listings: pl.DataFrame) -> dict[str, int]:
        """How many listings hold a category that it never met, for each column that has any."""
        return self.risk.unseen(listings) | self.regressor.inputs.unseen(listings)

    def predict(self, listings: pl.DataFrame, economics: Economics) -> Forecast:
        """The classifier's chance of default and duration, and the regressor's return."""
        expected_return = self.regressor.returns(listings)
        if not np.isfinite(expected_return).all():
            raise ValueError("its forecasts of returns are not numbers")
        return replace(self.risk.predict(listings, economics), expected_return=expected_return)


@dataclass(frozen=True)
class Trees:
    """Boosted trees whose score is a yearly return."""

    inputs: CleanedModel
    score: Score

    def returns(self, listings: pl.DataFrame) -> Array:
        """Each listing's expected yearly return."""
        cleaning = self.inputs.cleaning
        return self.score.of(cleaning, cleaning.matrix(listings))


@dataclass(frozen=True)
class FittedRegressor:
    """A fitted scikit-learn regressor."""

    inputs: Inputs
    estimator: Any

    def returns(self, listings: pl.DataFrame) -> Array:
        """Each listing's expected yearly return."""
        batches = estimators.by_issue_date(self.inputs, listings)
        forecasts = [np.reshape(self.estimator.predict(batch), len(batch)) for batch in batches]
        return np.concatenate(forecasts).astype(np.float64)


@dataclass(frozen=True)
class TreesOnReturns:
    """LightGBM's regressor, fitted from scratch at every step."""

    spec: WalkSpec
    survival: ClassVar[bool] = False
    updates_cheaply: ClassVar[bool] = False
    stored_as: ClassVar[type[Model] | None] = ReturnModel[Trees]

    def check(self, params: Params) -> None:
        """Refuse any parameter but those that shape trees."""
        allowed.check(params, allowed.TREES, "lightgbm")

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        """Grow trees from the mean return. Sampled loans are weighted to stand for them all."""
        from backtest.models import boosting

        risk = _risk(training, self.spec)
        cleaning = risk.cleaning
        seed = self.spec.model.seed
        keep = training.shares_to_keep(MOST_DEFAULTS, max(LEAST_REPAID, MOST_DEFAULTS))
        kept = training.sample(keep, seed)
        weight = 1 / keep.for_each(kept.defaulted)
        weight /= weight.mean()

        settings = allowed.tree_settings(kept.defaulted.sum(), allowed.given(params), seed)
        settings["objective"] = "regression"
        level = float(training.returns.mean())
        matrix = cleaning.matrix(kept.listings, kept.rows)
        start = np.full(len(kept), level)
        fitted = boosting.Problem(matrix, kept.returns, start, weight).boost(settings)
        trees = Trees(CleanedModel(cleaning), Score(level, trees=fitted.trees))
        model = ReturnModel(trees, risk, shares(cleaning, fitted.gains))
        return Base(model, lambda later: self.prepare(later, params).model)


@dataclass(frozen=True)
class EstimatorOnReturns:
    """Fits `estimator`, or else the class that `model.kind` names, from scratch at every step."""

    spec: WalkSpec
    estimator: Any = None
    survival: ClassVar[bool] = False
    updates_cheaply: ClassVar[bool] = False
    stored_as: ClassVar[type[Model] | None] = None

    def check(self, params: Params) -> None:
        """Refuse parameters that the estimator does not have, or that a config may not set."""
        estimators.unfitted(self.spec.model, self.estimator, params)

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        """Fit a copy of the estimator, with loans in canonical order."""
        estimator = estimators.unfitted(self.spec.model, self.estimator, params)
        inputs = inputs_for(estimator, training, self.spec)
        tell_of_categories(estimator, inputs)
        ordered = training.take(np.argsort(training.rows))
        table = inputs.table(ordered.listings, ordered.rows)
        with estimators.naming_columns(inputs):
            estimator.fit(table, ordered.returns)
        regressor = FittedRegressor(inputs, estimator)
        risk = _risk(training, self.spec)
        model = ReturnModel(regressor, risk, inputs.importance(estimator, table))
        return Base(model, lambda later: self.prepare(later, params).model)


def _risk(training: TrainingSet, spec: WalkSpec) -> Classifier:
    model = LogisticLearner(spec).prepare(training, {}).model
    assert isinstance(model, Classifier)
    return model
