"""What a config says of the model that a run really used."""

from typing import Any

from backtest.config import Config


def declared(config: Config, estimator: Any) -> Config:
    """The config with its kind of model written out."""
    implied = "lightgbm" if config.selection.reads_forecasts else "none"
    kind = "none" if config.model.scores else config.model.kind or implied
    return config.model_copy(update={"model": config.model.model_copy(update={"kind": kind})})
