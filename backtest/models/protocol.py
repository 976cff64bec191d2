"""What the walk asks of a learner. A step's model is its epoch's base plus one update."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from backtest.features.cleaning import Cleaning
from backtest.models.training import TrainingSet
from backtest.months import Array
from backtest.tape.core import Terms

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Forecast:
    p_default: Array  # over the loan's whole life
    expected_return: Array  # a yearly rate, net of fees


class Model(Protocol):
    @property
    def cleaning(self) -> Cleaning: ...

    @property
    def mean_p_default(self) -> float:
        """Over the training loans: the cut-off, unless the config sets one."""

    @property
    def importance(self) -> dict[str, float]: ...

    def predict(self, listings: pl.DataFrame, terms: Terms) -> Forecast:
        """A loan's forecast must not depend on loans with another issue date."""


@dataclass(frozen=True)
class Base:
    """A model fitted from scratch, and the way to bring it up to a later training set.

    An update with too little to learn from may return the last model again.
    """

    model: Model
    update: Callable[[TrainingSet], Model]


class Learner(Protocol):
    @property
    def survival(self) -> bool:
        """Whether it learns from open loans too."""

    @property
    def refit_below(self) -> float:
        """Training sets smaller than this are fitted from scratch every month."""

    def check(self, params: Params) -> None:
        """Refuse parameters that it does not have."""

    def prepare(self, training: TrainingSet, params: Params) -> Base: ...
