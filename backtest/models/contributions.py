"""How far each feature moves a loan's score from that of a typical training loan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import polars as pl

from backtest.features.cleaning import Cleaning, Column
from backtest.models.risk import Score
from backtest.months import Array

NOISE = 1e-12  # a smaller effect is what rounding left of parts that cancel


@dataclass(frozen=True)
class Contribution:
    """One feature's part in one loan's score."""

    feature: str
    value: Any  # the loan's own; None if it has none
    typical: Any  # the training loans' median, or their commonest category
    effect: float


@dataclass(frozen=True, eq=False)
class Contributions:
    """For each loan, `base` and all the features' effects add up to its score."""

    scale: str  # what the score measures
    base: float  # the score of a loan that is typical in every feature
    scores: Array
    effects: Array  # a row for each feature, and a column for each loan
    values: pl.DataFrame  # a column for each feature
    typical: tuple[Any, ...]

    @classmethod
    def to(
        cls, scores: Sequence[Score], scale: str, cleaning: Cleaning, listings: pl.DataFrame
    ) -> Self:
        """The contributions to the sum of these scores, which read listings through `cleaning`."""
        typical = np.array([_typical_code(column) for column in cleaning.columns], np.float32)
        matrix = np.column_stack([cleaning.matrix(listings), typical])
        totals = np.sum([score.of(cleaning, matrix) for score in scores], axis=0)
        effects = np.sum([score.effects(cleaning, matrix) for score in scores], axis=0)
        return cls(
            scale=scale,
            base=float(totals[-1]),
            scores=totals[:-1],
            effects=effects[:, :-1],
            values=listings.select(cleaning.names),
            typical=tuple(_typical_value(each, listings[each.name]) for each in cleaning.columns),
        )

    def of(self, loan: int, most: int | None = None) -> tuple[Contribution, ...]:
        """The features that move the score of the loan at this place, the strongest first."""
        effects = self.effects[:, loan]
        order = np.argsort(-np.abs(effects), kind="stable")[:most]
        found = []
        for at in order[np.abs(effects[order]) > NOISE].tolist():
            cells = self.values.to_series(at)
            found.append(
                Contribution(cells.name, cells[loan], self.typical[at], float(effects[at]))
            )
        return tuple(found)


@runtime_checkable
class Explainable(Protocol):
    """A model whose score can be shared out among its features."""

    def contributions(self, listings: pl.DataFrame) -> Contributions:
        """Each feature's part in each listing's score."""


def _typical_code(column: Column) -> float:
    if column.commonest is not None:
        return column.commonest
    return int(column.median) if column.levels else column.median


def _typical_value(column: Column, cells: pl.Series) -> str | float:
    """A model keeps its levels in lower case, so the tape's own spelling is looked up."""
    if not column.levels:
        return column.median
    level = column.levels[int(_typical_code(column))]
    spellings = cells.dtype.categories if isinstance(cells.dtype, pl.Enum) else ()
    return next((text for text in spellings if text.lower() == level), level)
