"""A config with a `[sweep]` as the strategies that it stands for."""

import itertools
import math
from collections.abc import Sequence

from backtest.config import Config, named
from backtest.errors import ConfigError

MAX_STRATEGIES = 500


def check_count(given: Sequence[Config]) -> None:
    """Refuse configs that stand for no strategy, or for too many."""
    count = sum(math.prod(map(len, config.sweep.values())) for config in given)
    if count > MAX_STRATEGIES:
        raise ConfigError(
            f"That is {count:,} strategies, past the limit of {MAX_STRATEGIES}. Narrow the sweep."
        )
    if not given or not all(values for config in given for values in config.sweep.values()):
        raise ConfigError(
            "There is nothing to compare: give a config, and values for each key of a sweep."
        )


def expanded(config: Config, alone: bool) -> list[Config]:
    """A config for every combination of its sweep. One that is `alone` is named by its values."""
    if not config.sweep:
        return [config]
    strategies = []
    for values in itertools.product(*config.sweep.values()):
        point = dict(zip(config.sweep, values, strict=True))
        parts = [f"{_short(key)}={value}" for key, value in point.items()]
        name = ", ".join(parts if alone else [config.name, *parts])
        strategies.append(Config.load(config, point | {"name": name, "sweep": {}}))
    return strategies


def _short(key: str) -> str:
    """A key without its section. That of a list's entry keeps the entry's name."""
    section, _, inner = key.partition(".")
    return inner if section in named.LISTS and inner else key.rpartition(".")[2]
