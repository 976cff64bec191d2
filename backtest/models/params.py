"""The parameters that a config may give the built-in models. None names a file or a host."""

from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from backtest.errors import ConfigError, did_you_mean
from backtest.models.protocol import Params

Share = Annotated[float, Field(gt=0, le=1)]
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


def given(params: Params) -> dict[str, Any]:
    """The parameters that have a value. For a built-in model, None means the default."""
    return {name: value for name, value in params.items() if value is not None}


def check(params: Params, allowed: dict[str, Any], model: str) -> None:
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
