"""What the rest of the engine asks of a learner and of its models.

A step's model is its epoch's base plus one update.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import polars as pl

from backtest.config.specs import WalkSpec
from backtest.models.training import TrainingSet
from backtest.money.expected import Expected
from backtest.money.terms import Terms
from backtest.money.yields import Yields
from backtest.months import Array
from backtest.tape.economics import Economics

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Forecast:
    """What a model expects of each loan. The chance and the return are fractions."""

    p_default: Array  # over the loan's whole life
    expected_return: Array  # a yearly rate, net of fees, at a price of 1
    # The timing of the expected cash, as in `Yields`. Without it, a price's effect is approximated.
    duration_years: Array | None = None
    convexity: Array | None = None

    @classmethod
    def of(cls, expected: Expected, terms: Terms, economics: Economics) -> Self:
        """The forecast that loans' expected cash comes to."""
        found = Yields.of(expected, terms.annual_rate, economics)
        return cls(expected.p_default, found.yearly_return, found.duration_years, found.convexity)

    @classmethod
    def joined(cls, parts: Sequence[Self], places: Array) -> Self:
        """One forecast from several. `places` says where each of their loans belongs in it."""
        order = np.argsort(places)
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column)[order] for column in columns))


class Model(Protocol):
    """A fitted model, which forecasts from listings alone."""

    @property
    def columns(self) -> Sequence[str]:
        """The listing columns that it reads, besides those of the loan's terms.

        A learner chooses them from its layout's `features` and `description`.
        """

    @property
    def dropped(self) -> dict[str, str]:
        """The features that it judged unfit to use, with the reason for each."""

    @property
    def importance(self) -> dict[str, float]:
        """Each column's share of what the model learned, as a fraction, largest first."""

    @property
    def mean_p_default(self) -> float:
        """Over the training loans: the cut-off, unless the config sets one."""

    def unseen(self, listings: pl.DataFrame) -> dict[str, int]:
        """How many listings hold a category that it never met, for each column that has any."""

    def predict(self, listings: pl.DataFrame, economics: Economics) -> Forecast:
        """A forecast for each listing, which must not depend on loans with another issue date.

        `issued` is no feature: in cross-validation, all listings get the same date.
        """


@dataclass(frozen=True)
class Base:
    """A model fitted from scratch, and the way to bring it up to a later training set.

    An update with too little to learn from may return the last model again.
    """

    model: Model
    update: Callable[[TrainingSet], Model]


class Learner(Protocol):
    """One `model.kind`: it fits models to training sets."""

    # Whether it learns from open loans too.
    survival: ClassVar[bool]
    # Whether an update costs much less than a fit. If not, each month gets a base of its own.
    updates_cheaply: ClassVar[bool]
    # The class of its models, if that is a dataclass of plain values, which a ledger can store
    # as JSON. With None, `score` fits the model again.
    stored_as: ClassVar[type[Model] | None]

    def __init__(self, spec: WalkSpec) -> None: ...

    def check(self, params: Params) -> None:
        """Raise a ConfigError for a parameter that it does not have, or a value out of range."""

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        """Fit a model from scratch. The same inputs must give the same model, to the last bit."""
