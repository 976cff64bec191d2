"""Any scikit-learn classifier, named in a config or passed as an object."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from backtest.config.specs import WalkSpec
from backtest.errors import ConfigError, did_you_mean
from backtest.features.cleaning import Cleaning
from backtest.models.cleaned import CleanedModel
from backtest.models.protocol import Base, Forecast, Model, Params
from backtest.models.risk import linear_strength, shares
from backtest.models.timing import forecast_from
from backtest.models.training import TrainingSet
from backtest.months import Array
from backtest.tape.economics import Economics

# Settings that would let a config write or load files, or start processes.
NOT_FROM_A_CONFIG = ("memory", "n_jobs")
CLASS_WEIGHTS = ("class_weight", "is_unbalance", "scale_pos_weight", "priors", "class_prior")
CALIBRATION_FOLDS = 3  # for a classifier that gives no probabilities of its own
HOLD_OUT_EVERY = 3  # one loan in this many measures what class weights do to the odds
WIDEST_LOG_INFLATION = 10.0
LOG_INFLATION_STEP = 2 * WIDEST_LOG_INFLATION / 2**30  # as near as 30 halvings come


@dataclass(frozen=True)
class FittedEstimator(CleanedModel):
    """A fitted scikit-learn classifier, with the effect of its class weights taken out."""

    estimator: Any
    inflation: float  # the factor that class weights put on the odds of default
    mean_p_default: float
    importance: dict[str, float]

    def predict(self, listings: pl.DataFrame, economics: Economics) -> Forecast:
        """Each listing's chance of default, and the yearly return that follows from it."""
        features = _by_loan(self.cleaning.design(self.cleaning.matrix(listings)))
        # One issue date at a time: a matrix product's last bits depend on the batch's length.
        starts = np.flatnonzero(np.diff(listings["issued"].to_numpy())) + 1
        batches = np.split(features, starts)
        p = np.concatenate([self.estimator.predict_proba(batch.copy())[:, 1] for batch in batches])
        if not ((p >= 0) & (p <= 1)).all():
            raise ValueError("predict_proba gave values that are not probabilities")
        return forecast_from(_deflated(p.astype(np.float64), self.inflation), listings, economics)


@dataclass(frozen=True)
class EstimatorLearner:
    """Fits `estimator`, or else the class that `model.kind` names, from scratch at every step."""

    spec: WalkSpec
    estimator: Any = None
    survival: ClassVar[bool] = False
    refit_below: ClassVar[float] = math.inf
    stored_as: ClassVar[type[Model] | None] = None  # it would take a pickle, which can run code

    def check(self, params: Params) -> None:
        """Refuse parameters that the estimator does not have, or that a config may not set."""
        self._new(params)

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        """Fit a copy of the estimator on the cleaned design, with loans in canonical order."""
        cleaning = training.cleaning(self.spec.cleaning)
        ordered = training.take(np.argsort(training.rows))
        design = cleaning.design(cleaning.matrix(ordered.listings, ordered.rows))
        features = _by_loan(design)
        label = ordered.defaulted.astype(np.int64)
        estimator = self._fit(features, label, params)

        inflation = 1.0
        weighted = self.spec.model.balanced or _weighs_classes(estimator)
        if weighted and np.bincount(label).min() > 1:
            inflation = self._measured_inflation(features, label, params)
        importance = shares(cleaning, _strength(cleaning, estimator, design))
        model = FittedEstimator(cleaning, estimator, inflation, training.default_rate, importance)
        return Base(model, lambda later: self.prepare(later, params).model)

    def _new(self, params: Params) -> Any:
        """An unfitted, seeded estimator that gives probabilities."""
        from sklearn.calibration import CalibratedClassifierCV

        try:
            estimator = self._with_params(params)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"The model cannot be set up: {error}") from None
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise ConfigError(
                f"The model must be a scikit-learn classifier object, not {estimator!r:.60}."
            )
        for name, value in _settings(estimator).items():
            if name.endswith("class_weight") and isinstance(value, dict):  # TOML's keys are text
                estimator.set_params(**{name: {int(key): each for key, each in value.items()}})
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: self.spec.model.seed})
        if hasattr(estimator, "predict_proba"):
            return estimator
        return CalibratedClassifierCV(estimator, cv=CALIBRATION_FOLDS)

    def _with_params(self, params: Params) -> Any:
        from sklearn.base import clone

        if self.estimator is None:
            estimator = _named(str(self.spec.model.kind))()
        else:
            estimator = clone(self.estimator, safe=False)
        for name in params:
            if name.split("__")[-1] in NOT_FROM_A_CONFIG:
                raise ValueError(f"a config may not set '{name}'")
        return estimator.set_params(**params) if params else estimator

    def _fit(self, features: Array, label: Array, params: Params) -> Any:
        from sklearn.utils.validation import has_fit_parameter

        estimator = self._new(params)
        class_weights = len(label) / (2 * np.bincount(label))
        if not self.spec.model.balanced or _weighs_classes(estimator):
            estimator.fit(features, label)
        elif has_fit_parameter(estimator, "sample_weight"):
            estimator.fit(features, label, sample_weight=class_weights[label])
        else:  # repeat the rarer class instead
            copies = np.rint(class_weights / class_weights.min()).astype(int)
            repeated = np.repeat(np.arange(len(label)), copies[label])
            estimator.fit(features[repeated], label[repeated])
        return estimator

    def _measured_inflation(self, features: Array, label: Array, params: Params) -> float:
        """How far weights move a forecast depends on the model, so it is tried on unseen loans."""
        held_out = np.zeros(len(label), bool)
        held_out[np.argsort(label, kind="stable")[::HOLD_OUT_EVERY]] = True
        trial = self._fit(features[~held_out], label[~held_out], params)
        return _inflation(trial.predict_proba(features[held_out])[:, 1], float(label.mean()))


def _settings(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _weighs_classes(estimator: Any) -> bool:
    return any(
        name.endswith(CLASS_WEIGHTS) and value is not None and value is not False
        for name, value in _settings(estimator).items()
    )


def _deflated(p_default: Array, inflation: float) -> Array:
    """The probabilities whose odds are `inflation` times smaller."""
    return p_default / (p_default + inflation * (1 - p_default))


def _inflation(p_default: Array, default_rate: float) -> float:
    """The factor on the odds whose removal brings these forecasts' mean to the real rate."""
    from scipy.optimize import bisect

    def side(log_inflation: float) -> int:
        too_high = _deflated(p_default, math.exp(log_inflation)).mean() > default_rate
        return 1 if too_high else -1

    # Forecasts of exactly 0 or 1 do not move, so the real rate can be out of reach.
    furthest = WIDEST_LOG_INFLATION - LOG_INFLATION_STEP
    if side(-furthest) == side(furthest):
        return math.exp(side(furthest) * furthest)
    root = bisect(side, -WIDEST_LOG_INFLATION, WIDEST_LOG_INFLATION, xtol=LOG_INFLATION_STEP)
    return math.exp(root)


def _by_loan(design: Array) -> Array:
    """The design as scikit-learn takes it: a row for each loan."""
    return np.ascontiguousarray(design.T, np.float64)


def _named(name: str) -> Any:
    """Only a classifier in one of scikit-learn's public modules: a name can run nothing else."""
    import sklearn
    from sklearn.base import ClassifierMixin
    from sklearn.utils import all_estimators

    module, _, class_name = name.removeprefix("sklearn.").partition(".")
    if module in sklearn.__all__:
        found = getattr(getattr(sklearn, module), class_name, None)
        if isinstance(found, type) and issubclass(found, ClassifierMixin):
            return found
    known = (
        f"sklearn.{each.__module__.split('.')[1]}.{short}"
        for short, each in all_estimators("classifier")
    )
    raise ConfigError(
        f"model.kind: '{name}' is not a scikit-learn classifier.{did_you_mean(name, known)}"
    )


def _strength(cleaning: Cleaning, estimator: Any, design: Array) -> Array:
    """How much the estimator leans on each column: all zero if it does not say."""
    last_step = estimator[-1] if hasattr(estimator, "steps") else estimator
    weights = np.ravel(getattr(last_step, "coef_", ()))
    if len(weights) == len(design):
        return linear_strength(cleaning, weights, design)
    gains = np.ravel(getattr(last_step, "feature_importances_", ()))
    if len(gains) == len(design):
        return np.bincount(cleaning.owners, gains, len(cleaning.columns))
    return np.zeros(len(cleaning.columns))
