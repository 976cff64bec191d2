"""A fitted risk score as plain data: linear weights, trees, or both."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from backtest.features.cleaning import Cleaning
from backtest.models import shapley
from backtest.models.trees import Forest, Tree
from backtest.months import Array

VARIANCE_LOANS = 5_000  # about this many, evenly spaced, give a row of the design its variance
SHARE_DECIMALS = 5


@dataclass(frozen=True)
class Score:
    """Log odds for a classifier, and log relative hazard for a hazard model."""

    intercept: float
    weights: tuple[float, ...] = ()  # for the rows of the cleaning's design
    trees: tuple[Tree, ...] = ()

    @cached_property
    def _forest(self) -> Forest:
        return Forest(self.trees)

    def of(self, cleaning: Cleaning, matrix: Array) -> Array:
        """The score of each loan, which is a column of the cleaning's `matrix`."""
        raw = np.full(matrix.shape[1], self.intercept)
        if self.weights:  # row by row: a matrix product's last bits depend on the batch's length
            for term in self._terms(cleaning, matrix):
                raw += term
        if self.trees:
            raw += self._forest.score(matrix)
        return raw

    def effects(self, cleaning: Cleaning, matrix: Array) -> Array:
        """How far each feature (a row) moves each loan's score from that of the last loan."""
        effects = np.zeros(matrix.shape)
        if self.weights:
            for owner, term in zip(cleaning.owners, self._terms(cleaning, matrix), strict=True):
                effects[owner] += term.astype(np.float64) - float(term[-1])
        for number, tree in enumerate(self.trees):
            moves = self._forest.moves(matrix, number, len(tree.splits))
            shapley.add_effects(effects, tree.splits, self._forest.values[number], moves)
        return effects

    def _terms(self, cleaning: Cleaning, matrix: Array) -> Iterator[Array]:
        for weight, row in zip(self.weights, cleaning.design_rows(matrix), strict=True):
            yield weight * row


def shares(cleaning: Cleaning, strength: Array) -> dict[str, float]:
    """Each used column's share of a model's total gain or weight, largest first."""
    total = strength.sum()
    names = cleaning.names
    return {
        names[at]: round(float(strength[at] / total), SHARE_DECIMALS)
        for at in np.argsort(-strength, kind="stable")
        if strength[at] > 0
    }


def linear_strength(cleaning: Cleaning, weights: Array, design: Array) -> Array:
    """How much each column moves a linear score: the variance of its terms."""
    stride = max(design.shape[1] // VARIANCE_LOANS, 1)
    variance = design[:, ::stride].var(axis=1)
    return np.bincount(cleaning.owners, weights**2 * variance, len(cleaning.columns))
