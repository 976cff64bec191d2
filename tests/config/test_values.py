"""A config's halves are values, and its parameters survive being stored."""

import math
import tomllib

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from backtest import Config
from backtest.errors import ConfigError


def load(**overrides):
    return Config.load("safe-high-yield", overrides)


def test_a_selection_changes_the_strategy_and_not_the_walk_spec():
    configs = [load(), load(**{"selection.share": 0.1}), load(**{"model.params.max_depth": 2})]
    assert len({config.walk_spec for config in configs[:2]}) == 1
    assert len({config.strategy for config in configs[:2]}) == 2
    assert len({config.walk_spec for config in configs[::2]}) == 2
    assert len({config.strategy for config in configs[::2]}) == 1


def test_only_the_order_of_features_makes_a_difference():
    caps = {"grade": 0.5, "purpose": 0.4}
    assert load(selection={"caps": caps}) == load(selection={"caps": dict(reversed(caps.items()))})
    sql = {"a": "dti * 2", "b": "dti * 3"}
    first, second = (load(features={"sql": each}) for each in (sql, dict(reversed(sql.items()))))
    assert first.walk_spec != second.walk_spec


def test_numpy_numbers_and_infinity_are_stored_and_read_back():
    config = load(model={"params": {"C": math.inf}}, tuning={"grid": {"n": list(np.arange(3, 5))}})
    stored = Config.model_validate(tomllib.loads(config.to_toml()))
    assert (stored.model.params, stored.tuning.grid) == ({"C": math.inf}, {"n": [3, 4]})


def test_an_object_as_a_parameter_is_refused():
    with pytest.raises(ConfigError, match="pass a whole model object"):
        load(model={"params": {"estimator": GaussianNB()}})
