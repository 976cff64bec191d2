"""Any estimator with scikit-learn's interface, named in a config or passed as an object."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import polars as pl

from backtest.config.learning import ModelSettings
from backtest.config.specs import WalkSpec
from backtest.errors import ConfigError
from backtest.models import libraries
from backtest.models.inputs import Inputs, RawInputs, Table, inputs_for, tell_of_categories
from backtest.models.prepayment import Prepayment
from backtest.models.protocol import Base, Forecast, Model, Params
from backtest.models.timing import forecast_from
from backtest.models.training import TrainingSet
from backtest.months import Array
from backtest.tape.economics import Economics

CLASS_WEIGHTS = (
    *("class_weight", "class_weights", "is_unbalance", "scale_pos_weight"),
    *("priors", "class_prior"),
)
TARGETS = {"classifier": "default", "regressor": "return"}
CALIBRATION_FOLDS = 3  # for a classifier that gives no probabilities of its own
HOLD_OUT_EVERY = 3  # one loan in this many measures what class weights do to the odds
WIDEST_LOG_INFLATION = 10.0
LOG_INFLATION_STEP = 2 * WIDEST_LOG_INFLATION / 2**30  # as near as 30 halvings come


@dataclass(frozen=True)
class FittedEstimator:
    """A fitted scikit-learn classifier, with the effect of its class weights taken out."""

    inputs: Inputs
    estimator: Any
    inflation: float  # the factor that class weights put on the odds of default
    mean_p_default: float
    importance: dict[str, float]
    prepayment: Prepayment

    @property
    def columns(self) -> list[str]:
        """The listing columns that the estimator is given."""
        return self.inputs.columns

    @property
    def dropped(self) -> dict[str, str]:
        """The features that it is not given, with the reason for each."""
        return self.inputs.dropped

    def unseen(self, listings: pl.DataFrame) -> dict[str, int]:
        """How many listings hold a category that it never met, for each column that has any."""
        return self.inputs.unseen(listings)

    def predict(self, listings: pl.DataFrame, economics: Economics) -> Forecast:
        """Each listing's chance of default, and the yearly return that follows from it."""
        batches = by_issue_date(self.inputs, listings)
        p = np.concatenate([self.estimator.predict_proba(batch)[:, 1] for batch in batches])
        if not ((p >= 0) & (p <= 1)).all():
            raise ValueError("predict_proba gave values that are not probabilities")
        p_default = _deflated(p.astype(np.float64), self.inflation)
        return forecast_from(p_default, listings, economics, self.prepayment)


@dataclass(frozen=True)
class EstimatorLearner:
    """Fits `estimator`, or else the class that `model.kind` names, from scratch at every step."""

    spec: WalkSpec
    estimator: Any = None
    survival: ClassVar[bool] = False
    updates_cheaply: ClassVar[bool] = False
    stored_as: ClassVar[type[Model] | None] = None  # it would take a pickle, which can run code

    def check(self, params: Params) -> None:
        """Refuse parameters that the estimator does not have, or that a config may not set."""
        unfitted(self.spec.model, self.estimator, params)

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        """Fit a copy of the estimator, with loans in canonical order."""
        estimator = unfitted(self.spec.model, self.estimator, params)
        inputs = inputs_for(estimator, training, self.spec)
        ordered = training.take(np.argsort(training.rows))
        table = inputs.table(ordered.listings, ordered.rows)
        label = ordered.defaulted.astype(np.int64)
        with naming_columns(inputs):
            estimator = self._fit(inputs, table, label, params)

        inflation = 1.0
        weighted = self.spec.model.balanced or _weighs_classes(estimator)
        if weighted and np.bincount(label).min() > 1:
            inflation = self._measured_inflation(inputs, table, label, params)
        importance = inputs.importance(estimator, table)
        model = FittedEstimator(
            inputs, estimator, inflation, training.default_rate, importance, training.prepayment
        )
        return Base(model, lambda later: self.prepare(later, params).model)

    def _fit(self, inputs: Inputs, table: Table, label: Array, params: Params) -> Any:
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.utils.validation import has_fit_parameter

        estimator = unfitted(self.spec.model, self.estimator, params)
        tell_of_categories(estimator, inputs)
        if not hasattr(estimator, "predict_proba"):
            estimator = CalibratedClassifierCV(estimator, cv=CALIBRATION_FOLDS)
        class_weights = len(label) / (2 * np.bincount(label))
        if not self.spec.model.balanced or _weighs_classes(estimator):
            estimator.fit(table, label)
        elif has_fit_parameter(estimator, "sample_weight"):
            estimator.fit(table, label, sample_weight=class_weights[label])
        else:  # repeat the rarer class instead
            copies = np.rint(class_weights / class_weights.min()).astype(int)
            repeated = np.repeat(np.arange(len(label)), copies[label])
            estimator.fit(_rows(table, repeated), label[repeated])
        return estimator

    def _measured_inflation(
        self, inputs: Inputs, table: Table, label: Array, params: Params
    ) -> float:
        """How far weights move a forecast depends on the model, so it is tried on unseen loans."""
        held_out = np.zeros(len(label), bool)
        held_out[np.argsort(label, kind="stable")[::HOLD_OUT_EVERY]] = True
        trial = self._fit(inputs, _rows(table, ~held_out), label[~held_out], params)
        return _inflation(trial.predict_proba(_rows(table, held_out))[:, 1], float(label.mean()))


def unfitted(model: ModelSettings, given: Any, params: Params) -> Any:
    """A seeded copy of the object given, or else a new one of the class that `model.kind` names."""
    try:
        estimator = (
            libraries.named(str(model.kind))() if given is None else libraries.copy_of(given)
        )
        _check_learns(estimator, model.target)
        libraries.check_settable(estimator, params)
        if params:
            estimator.set_params(**params)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"The model cannot be set up: {error}") from None
    for name, value in libraries.settings_of(estimator).items():
        if name.endswith("class_weight") and isinstance(value, dict):  # TOML's keys are text
            estimator.set_params(**{name: {int(key): each for key, each in value.items()}})
    libraries.make_repeatable(estimator, model.seed)
    return estimator


def _check_learns(estimator: Any, target: str) -> None:
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise ConfigError(
            "The model must be a scikit-learn classifier object, or a regressor object, not "
            f"{estimator!r:.60}."
        )
    role = "classifier" if hasattr(estimator, "predict_proba") else None
    with suppress(AttributeError):  # a class of the user's own need not have tags
        role = estimator.__sklearn_tags__().estimator_type or role
    if role in TARGETS and TARGETS[role] != target:
        raise ConfigError(
            f'{type(estimator).__name__} is a {role}, but model.target is "{target}". Set '
            f'model.target = "{TARGETS[role]}", or use another model.'
        )


def by_issue_date(inputs: Inputs, listings: pl.DataFrame) -> Iterator[Table]:
    """A table for each issue date: a matrix product's last bits depend on the batch's length."""
    table = inputs.table(listings)
    starts = np.flatnonzero(np.diff(listings["issued"].to_numpy())) + 1
    for start, stop in pairwise([0, *starts, len(listings)]):
        yield _rows(table, np.arange(start, stop))


@contextmanager
def naming_columns(inputs: Inputs) -> Iterator[None]:
    """Add to the error of a fit on a frame what the frame held, which is the usual cause."""
    try:
        yield
    except (KeyError, ValueError) as error:
        if not isinstance(inputs, RawInputs):
            raise
        raise ValueError(
            f"{str(error).rstrip('.')}. It was given a pandas frame of {', '.join(inputs.columns)}."
        ) from error


def _rows(table: Table, which: Array) -> Table:
    """A copy of some rows, by their places or by a mask."""
    if isinstance(table, np.ndarray):
        return table[which]
    return table.iloc[which].reset_index(drop=True)


def _weighs_classes(estimator: Any) -> bool:
    return any(
        name.endswith(CLASS_WEIGHTS) and value is not None and value is not False
        for name, value in libraries.settings_of(estimator).items()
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
