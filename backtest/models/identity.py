"""What a config says of the model that a run really used."""

from typing import Any

from backtest.config import Config
from backtest.config.learning import OBJECT, ModelSettings
from backtest.errors import ConfigError
from backtest.models.describing import described

DIFFERENCES_SHOWN = 5


def declared(config: Config, estimator: Any) -> Config:
    """The config with its kind of model, its labels and any model object written out."""
    model = config.model
    written: dict[str, Any] = {"labels": model.labels_in_force, "object": None}
    if model.scores:
        written["kind"] = "none"
    elif estimator is not None:
        written["kind"] = f"{OBJECT}{type(estimator).__name__}"
        written["object"] = _recognised(estimator, model)
    elif model.is_object:
        written["object"] = model.object
    elif model.kind is None:
        written["kind"] = "lightgbm" if config.reads_forecasts else "none"
    return config.model_copy(update={"model": model.model_copy(update=written)})


def _recognised(estimator: Any, model: ModelSettings) -> dict[str, str]:
    """The object's description, unless the config was written for another object."""
    now = described(estimator)
    was = model.object
    if not model.is_object or was is None or was == now:
        return now
    differences = [
        f"{key} was {was.get(key, 'unset')}, and is now {now.get(key, 'unset')}"
        for key in was | now
        if was.get(key) != now.get(key)
    ]
    raise ConfigError(
        f"The run was made with another model object: {'; '.join(differences[:DIFFERENCES_SHOWN])}."
        " Pass the same one. To start a new run with this one, give another `out` and "
        'overrides={"model.kind": None}.'
    )
