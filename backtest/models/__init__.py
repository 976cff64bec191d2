"""The learner protocol and its implementations."""

from collections.abc import Callable
from typing import Any

from backtest.config import Config
from backtest.models.classifiers import LightGBMLearner, LogisticLearner
from backtest.models.estimator import EstimatorLearner
from backtest.models.hazard import HazardLearner
from backtest.models.protocol import Learner


def learner_for(config: Config, estimator: Any = None) -> Learner:
    """The learner that a config names, or the one that wraps a scikit-learn classifier."""
    if estimator is None and config.model.kind in ("lightgbm", "logistic", "hazard"):
        kinds: dict[str, Callable[[Config], Learner]] = {
            "lightgbm": LightGBMLearner,
            "logistic": LogisticLearner,
            "hazard": HazardLearner,
        }
        return kinds[config.model.kind](config)
    return EstimatorLearner(config, estimator)
