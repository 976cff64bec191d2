"""The learner protocol and its implementations. Only this package knows the kinds of model.

To add a learner, write the module `backtest/models/<kind>.py`, whose `LEARNER` is a class that
follows `protocol.Learner`, and add its kind to `LEARNERS` in `config/learning.py`.
"""

from importlib import import_module
from typing import Any

from pydantic import TypeAdapter

from backtest.config import learning
from backtest.config.specs import WalkSpec
from backtest.models.estimator import EstimatorLearner
from backtest.models.protocol import Learner, Model


def learner_for(spec: WalkSpec, estimator: Any = None) -> Learner:
    """The learner that a config names, or the one that wraps a scikit-learn classifier."""
    if estimator is not None:
        return EstimatorLearner(spec, estimator)
    return _learner_class(str(spec.model.kind))(spec)


def as_stored(kind: str, model: Model) -> Any | None:
    """A model of this `model.kind` as values that JSON holds, or None if it cannot be stored."""
    stored_as = _learner_class(kind).stored_as
    if stored_as is None:
        return None
    return TypeAdapter(stored_as).dump_python(model, mode="json")


def restored(kind: str, stored: Any) -> Model:
    """The model that `as_stored` gave these values for. No code is run from them."""
    stored_as = _learner_class(kind).stored_as
    assert stored_as is not None
    return TypeAdapter(stored_as).validate_python(stored)


def _learner_class(kind: str) -> type[Learner]:
    if kind in learning.LEARNERS:
        return import_module(f"{__name__}.{kind}").LEARNER
    return EstimatorLearner
