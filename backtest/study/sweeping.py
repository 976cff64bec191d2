"""A config with a `[sweep]` as the strategies that it stands for."""

import itertools
import math
from collections import Counter

from backtest.config import Config
from backtest.errors import ConfigError

MAX_STRATEGIES = 500


def expanded(given: list[Config]) -> list[Config]:
    """A config for every combination of each one's sweep, each with a name of its own."""
    count = sum(math.prod(map(len, config.sweep.values())) for config in given)
    if count > MAX_STRATEGIES:
        raise ConfigError(
            f"That is {count:,} strategies, past the limit of {MAX_STRATEGIES}. Narrow the sweep."
        )
    if not given or not all(values for config in given for values in config.sweep.values()):
        raise ConfigError(
            "There is nothing to compare: give a config, and values for each key of a sweep."
        )
    strategies = []
    uses = Counter[str]()
    for config in given:
        for values in itertools.product(*config.sweep.values()):
            point = dict(zip(config.sweep, values, strict=True))
            parts = [f"{key.rpartition('.')[2]}={value}" for key, value in point.items()]
            name = ", ".join(parts if parts and len(given) == 1 else [config.name, *parts])
            uses[name] += 1
            if uses[name] > 1:
                name += f" ({uses[name]})"
            strategies.append(Config.load(config, point | {"name": name, "sweep": {}}))
    return strategies
