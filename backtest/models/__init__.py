"""The learner protocol and its implementations. Only this package knows the kinds of model.

To add a learner, write the module `backtest/models/<kind>.py`, whose `LEARNER` is a class that
follows `protocol.Learner`, and add its kind to `LEARNERS` in `config/learning.py`.
"""

from importlib import import_module
from typing import Any

from pydantic import TypeAdapter

from backtest.config import learning
from backtest.config.specs import WalkSpec
from backtest.errors import ConfigError
from backtest.models.estimator import EstimatorLearner
from backtest.models.protocol import Learner, Model
from backtest.models.returns import EstimatorOnReturns, TreesOnReturns


def learner_for(spec: WalkSpec, estimator: Any = None) -> Learner:
    """The learner that a config names, or the one that wraps a scikit-learn estimator."""
    model = spec.model
    if estimator is None:
        _check_named(model)
        return _learner_class(str(model.kind), model.target)(spec)
    if model.target == "return":
        return EstimatorOnReturns(spec, estimator)
    return EstimatorLearner(spec, estimator)


def as_stored(kind: str, model: Model, target: str = "default") -> Any | None:
    """A model of this `model.kind` as values that JSON holds, or None if it cannot be stored."""
    stored_as = _learner_class(kind, target).stored_as
    if stored_as is None:
        return None
    return TypeAdapter(stored_as).dump_python(model, mode="json")


def restored(kind: str, stored: Any, target: str = "default") -> Model:
    """The model that `as_stored` gave these values for. No code is run from them."""
    stored_as = _learner_class(kind, target).stored_as
    assert stored_as is not None
    return TypeAdapter(stored_as).validate_python(stored)


def _check_named(model: learning.ModelSettings) -> None:
    """Refuse what `model.kind` cannot do. A model object would take its place, so none is given."""
    if model.is_object:
        name = str(model.kind).removeprefix(learning.OBJECT)
        raise ConfigError(
            f"This config is of a run that learned with a model object ({name}), which no file can "
            "hold. Pass the same object in Python, as backtest.run(config, data, model=...). To "
            "run another model, set model.kind and choose another --out."
        )
    if model.kind not in learning.LEARNERS:
        return
    if model.inputs == "raw":
        raise ConfigError(
            f'model.inputs = "raw" is for an estimator of your own, and the {model.kind} model '
            "cleans its inputs itself. Pass a model object, or set model.kind to a class such as "
            "lightgbm.LGBMClassifier."
        )
    if model.target == "return" and model.kind != "lightgbm":
        raise ConfigError(
            f'model.target = "return" needs a regressor, and the {model.kind} model learns '
            "defaults. Add --set model.kind=lightgbm, or name a class such as "
            "sklearn.linear_model.Ridge."
        )


def _learner_class(kind: str, target: str) -> type[Learner]:
    if target == "return":
        return TreesOnReturns if kind == "lightgbm" else EstimatorOnReturns
    if kind in learning.LEARNERS:
        return import_module(f"{__name__}.{kind}").LEARNER
    return EstimatorLearner
