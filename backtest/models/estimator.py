"""Any scikit-learn classifier, named in a config or passed as an object."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.errors import ConfigError, did_you_mean
from backtest.features.cleaning import Cleaning
from backtest.models.protocol import Base, Forecast, Params
from backtest.models.risk import linear_strength, shares
from backtest.models.timing import forecast_from
from backtest.models.training import TrainingSet
from backtest.months import Array
from backtest.tape.core import Terms

# Settings that would let a config write or load files, or start processes.
NOT_FROM_A_CONFIG = ("memory", "n_jobs")
CLASS_WEIGHTS = ("class_weight", "is_unbalance", "scale_pos_weight", "priors", "class_prior")


@dataclass(frozen=True)
class Fitted:
    cleaning: Cleaning
    estimator: Any
    odds: float  # how much class weights inflated the odds of default
    mean_p_default: float
    importance: dict[str, float]

    def predict(self, listings: pl.DataFrame, terms: Terms) -> Forecast:
        design = _rows(self.cleaning.design(self.cleaning.matrix(listings)))
        # One issue date at a time: a matrix product's last bits depend on the batch's length.
        batches = np.split(design, np.flatnonzero(np.diff(listings["issued"].to_numpy())) + 1)
        p = np.concatenate([self.estimator.predict_proba(batch.copy())[:, 1] for batch in batches])
        if not ((p >= 0) & (p <= 1)).all():
            raise ValueError("predict_proba gave values that are not probabilities")
        p = p.astype(np.float64)
        return forecast_from(p / (p + self.odds * (1 - p)), listings, terms)


@dataclass(frozen=True)
class EstimatorLearner:
    config: Config
    estimator: Any = None
    survival = False
    refit_below = math.inf

    def check(self, params: Params) -> None:
        self._new(params)

    def _new(self, params: Params) -> Any:
        from sklearn.base import clone
        from sklearn.calibration import CalibratedClassifierCV

        try:
            given = self.estimator is not None
            model = (
                clone(self.estimator, safe=False)
                if given
                else _named(str(self.config.model.kind))()
            )
            if unsafe := [name for name in params if name.split("__")[-1] in NOT_FROM_A_CONFIG]:
                raise ValueError(f"a config may not set '{unsafe[0]}'")
            model = model.set_params(**params) if params else model
        except (TypeError, ValueError) as error:
            raise ConfigError(f"The model cannot be set up: {error}") from None
        if isinstance(model, type) or not hasattr(model, "fit"):
            raise ConfigError(
                f"The model must be a scikit-learn classifier object, not {model!r:.60}."
            )
        for name, value in _settings(model).items():
            if name.endswith("class_weight") and isinstance(value, dict):  # TOML's keys are text
                model.set_params(**{name: {int(key): each for key, each in value.items()}})
            if name.endswith("random_state") and value is None:
                model.set_params(**{name: self.config.model.seed})
        return model if hasattr(model, "predict_proba") else CalibratedClassifierCV(model, cv=3)

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        cleaning, ordered = (
            training.cleaning(self.config.cleaning),
            training.take(np.argsort(training.rows)),
        )
        design = cleaning.design(cleaning.matrix(ordered.listings, ordered.rows))
        features, label = _rows(design), ordered.defaulted.astype(np.int64)
        model, odds = self._fit(features, label, params), 1.0
        if (self.config.model.balanced or _weighs_classes(model)) and np.bincount(label).min() > 1:
            # How far weights move a forecast depends on the model, so it is measured on a third.
            held = np.zeros(len(label), bool)
            held[np.argsort(label, kind="stable")[::3]] = True
            trial = self._fit(features[~held], label[~held], params)
            odds = _inflation(trial.predict_proba(features[held])[:, 1], float(label.mean()))
        last = model[-1] if hasattr(model, "steps") else model
        importance = shares(cleaning, _strength(cleaning, last, design))
        fitted = Fitted(cleaning, model, odds, float(label.mean()), importance)
        return Base(fitted, lambda later: self.prepare(later, params).model)

    def _fit(self, features: Array, label: Array, params: Params) -> Any:
        from sklearn.utils.validation import has_fit_parameter

        model, weights = self._new(params), len(label) / (2 * np.bincount(label))
        if not self.config.model.balanced or _weighs_classes(model):
            model.fit(features, label)
        elif has_fit_parameter(model, "sample_weight"):
            model.fit(features, label, sample_weight=weights[label])
        else:  # repeat the rarer class instead
            again = np.repeat(
                np.arange(len(label)), np.rint(weights / weights.min()).astype(int)[label]
            )
            model.fit(features[again], label[again])
        return model


def _settings(model: Any) -> dict[str, Any]:
    return model.get_params() if hasattr(model, "get_params") else {}


def _weighs_classes(model: Any) -> bool:
    settings = _settings(model).items()
    return any(
        name.endswith(CLASS_WEIGHTS) and value is not None and value is not False
        for name, value in settings
    )


def _inflation(p_default: Array, rate: float) -> float:
    """The factor on the odds whose removal brings these forecasts' mean to the real rate."""
    low, high = -10.0, 10.0
    for _ in range(30):
        odds = math.exp(middle := (low + high) / 2)
        too_high = (p_default / (p_default + odds * (1 - p_default))).mean() > rate
        low, high = (middle, high) if too_high else (low, middle)
    return odds


def _rows(design: Array) -> Array:
    return np.ascontiguousarray(design.T, np.float64)


def _named(name: str) -> Any:
    """Only a classifier in one of scikit-learn's public modules: a name can run nothing else."""
    import sklearn
    from sklearn.base import ClassifierMixin
    from sklearn.utils import all_estimators

    module, _, short = name.removeprefix("sklearn.").partition(".")
    kind = getattr(getattr(sklearn, module), short, None) if module in sklearn.__all__ else None
    if isinstance(kind, type) and issubclass(kind, ClassifierMixin):
        return kind
    known = (
        f"sklearn.{each.__module__.split('.')[1]}.{short}"
        for short, each in all_estimators("classifier")
    )
    raise ConfigError(
        f"model.kind: '{name}' is not a scikit-learn classifier.{did_you_mean(name, known)}"
    )


def _strength(cleaning: Cleaning, estimator: Any, design: Array) -> Array:
    weights = np.ravel(getattr(estimator, "coef_", ()))
    if len(weights) == len(design):
        return linear_strength(cleaning, weights, design)
    gains = np.ravel(getattr(estimator, "feature_importances_", ()))
    gains = gains if len(gains) == len(design) else np.zeros(len(design))
    return np.bincount(cleaning.owners, gains, len(cleaning.columns))
