"""The built-in models' parameters: those that a config may give, and the trees' defaults.

None names a file or a host.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from backtest.config.fields import Share
from backtest.errors import ConfigError, did_you_mean
from backtest.models.protocol import Params

Penalty = Annotated[float, Field(ge=0, le=1e12)]

TREES: dict[str, Any] = {
    "n_estimators": Annotated[int, Field(ge=1, le=10_000)],
    "learning_rate": Share,
    "num_leaves": Annotated[int, Field(ge=2, le=255)],
    "max_depth": Annotated[int, Field(ge=-1, le=255)],
    "min_child_samples": Annotated[int, Field(ge=1, le=10**9)],
    "min_child_weight": Penalty,
    "min_split_gain": Penalty,
    "reg_alpha": Penalty,
    "reg_lambda": Penalty,
    "colsample_bytree": Share,
    "subsample": Share,
    "max_bin": Annotated[int, Field(ge=3, le=255)],
    "extra_trees": bool,
}
LOGISTIC: dict[str, Any] = {"C": Annotated[float, Field(gt=0, le=1e6)]}

SMALLEST_UP_TO_DEFAULTS = 300
FULL_SIZE_FROM_DEFAULTS = 60_000


def tree_settings(defaults: float, params: Params, seed: int) -> dict[str, Any]:
    """LightGBM's settings for a fit on this many defaults. What `params` sets is kept."""
    return {
        "n_estimators": round(by_size(defaults, 30, 35)),
        "learning_rate": by_size(defaults, 0.1, 0.32),
        "num_leaves": round(by_size(defaults, 3, 10)),
        "min_child_samples": round(by_size(defaults, 20, 200)),
        "reg_lambda": by_size(defaults, 20, 100),
        "colsample_bytree": by_size(defaults, 0.5, 1),
        "max_bin": 31,
        "seed": seed,
        **params,
        "subsample_freq": 1 if params.get("subsample", 1) < 1 else 0,  # 0 ignores `subsample`
    }


def by_size(defaults: float, smallest: float, largest: float) -> float:
    """A setting that moves from one value to another as a fit has more defaults to learn from.

    Credit data is noisy: a few hundred defaults carry stumps, and only many carry more.
    """
    sizes = np.log([SMALLEST_UP_TO_DEFAULTS, FULL_SIZE_FROM_DEFAULTS])
    return float(np.interp(np.log(max(defaults, 1)), sizes, [smallest, largest]))


def given(params: Params) -> dict[str, Any]:
    """The parameters that have a value. For a built-in model, None means the default."""
    return {name: value for name, value in params.items() if value is not None}


def check(params: Params, allowed: dict[str, Any], model: str) -> None:
    """Refuse a parameter that `allowed` does not name, or a value that its type there rules out."""
    for name, value in params.items():
        if name not in allowed:
            hint = did_you_mean(name, allowed) or f" It has: {', '.join(allowed)}."
            raise ConfigError(f"The {model} model has no parameter '{name}'.{hint}")
        if value is None:
            continue
        try:
            TypeAdapter(allowed[name]).validate_python(value, strict=True)
        except ValidationError as error:
            raise ConfigError(
                f"The parameter {name} = {value!r}: {error.errors()[0]['msg']}."
            ) from None
