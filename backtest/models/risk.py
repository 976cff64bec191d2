"""A fitted risk score as plain data: linear weights, trees, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from backtest.features.cleaning import Cleaning
from backtest.models import shapley
from backtest.models.trees import Forest, Tree
from backtest.months import Array

VARIANCE_LOANS = 5_000  # about this many, evenly spaced, give a row of the design its variance
SHARE_DECIMALS = 5
LENDER_SPREAD = 0.5  # the prior standard deviation of the weight of the lender's own ranking


@dataclass(frozen=True)
class Score:
    """Log odds for a classifier, and log relative hazard for a hazard model."""

    intercept: float
    weights: tuple[float, ...] = ()  # for the rows of the cleaning's design
    trees: tuple[Tree, ...] = ()

    @cached_property
    def forest(self) -> Forest:
        """The trees, laid out for scoring."""
        return Forest(self.trees)

    def of(self, cleaning: Cleaning, matrix: Array) -> Array:
        """The score of each loan, which is a column of the cleaning's `matrix`."""
        return scores_of([self], cleaning, matrix)[0]

    def effects(self, cleaning: Cleaning, matrix: Array) -> Array:
        """How far each feature (a row) moves each loan's score from that of the last loan."""
        effects = np.zeros(matrix.shape)
        if self.weights:
            for at, (term,) in cleaning.terms(matrix, np.array([self.weights])):
                effects[at] += term.astype(np.float64) - float(term[-1])
        for number, tree in enumerate(self.trees):
            moves = self.forest.moves(matrix, number, len(tree.splits))
            shapley.add_effects(effects, tree.splits, self.forest.values[number], moves)
        return effects


def scores_of(scores: Sequence[Score], cleaning: Cleaning, matrix: Array) -> Array:
    """A row for each score, and a column for each loan. Each feature is standardised once."""
    raw = np.empty((len(scores), matrix.shape[1]))
    weights = np.zeros((len(scores), len(cleaning.owners)))
    for at, score in enumerate(scores):
        raw[at] = score.intercept
        weights[at, : len(score.weights)] = score.weights
    # Term by term: a matrix product's last bits depend on the batch's length.
    for _, terms in cleaning.terms(matrix, weights):
        raw += terms
    for at, score in enumerate(scores):
        if score.trees:
            raw[at] += score.forest.score(matrix)
    return raw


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
