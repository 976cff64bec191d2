"""A model object in words that are the same in every process: its class and its parameters."""

import inspect
from collections.abc import Iterator
from typing import Any

from backtest.errors import ConfigError
from backtest.features.identity import short_digest, text_of
from backtest.models.libraries import copy_of

LONGEST_TEXT = 80  # a longer value is cut short, and ends in its digest


def described(estimator: Any) -> dict[str, str]:
    """Its class, and each parameter that is not at its default, under scikit-learn's names.

    >>> described(make_pipeline(StandardScaler(), Ridge(alpha=3)))["ridge__alpha"]
    '3'
    """
    try:
        unfitted = copy_of(estimator)
        return {key or "class": _short(text) for key, text in _entries("", unfitted)}
    except (TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise ConfigError(f"The model object cannot be copied and identified: {error}") from error


def _entries(key: str, value: Any) -> Iterator[tuple[str, str]]:
    prefix = f"{key}__" if key else ""
    if not _is_estimator(value):
        yield key, text_of(value)
        return
    yield key, text_of(type(value))
    for name, setting in _chosen(value).items():
        if not _is_steps(setting):
            yield from _entries(f"{prefix}{name}", setting)
            continue
        yield f"{prefix}{name}", text_of([(step, *columns) for step, _, *columns in setting])
        for step, inner, *_ in setting:
            yield from _entries(f"{prefix}{step}", inner)


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _is_steps(value: Any) -> bool:
    """Whether it lists the named parts of a pipeline, a column transformer or an ensemble."""
    if not isinstance(value, list | tuple):
        return False
    named = all(isinstance(step, tuple) and len(step) > 1 for step in value)
    return named and any(_is_estimator(step[1]) for step in value)


def _chosen(estimator: Any) -> dict[str, Any]:
    """Its parameters less the defaults, and what it has learned, if cloning keeps that."""
    defaults: dict[str, Any] = {}
    for kind in type(estimator).__mro__[::-1]:
        parameters = inspect.signature(kind.__init__).parameters  # type: ignore[misc]
        defaults |= {name: each.default for name, each in parameters.items()}
    chosen = {
        name: value
        for name, value in sorted(estimator.get_params(deep=False).items())
        if name not in defaults or text_of(value) != text_of(defaults[name])
    }
    learned = {name: value for name, value in vars(estimator).items() if name.endswith("_")}
    return chosen | dict(sorted(learned.items()))


def _short(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}... #{short_digest(text)}"
