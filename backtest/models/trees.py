"""Boosted trees as plain numbers, and scoring with them.

Scoring here, not in LightGBM, takes a column-major matrix as it is, needs no pickle or native
parser to open a stored model, and spares `backtest score` a slow import.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from backtest.months import Array

CELLS = 100_000  # trees times loans at a time, so that the work stays in the processor's cache
GRID = 2.0**32  # leaf values are rounded to multiples of 1 over this


@dataclass(frozen=True)
class Split:
    """Split number n moves the loans of `leaf` whose value exceeds `threshold` to leaf n + 1."""

    leaf: int
    column: int
    threshold: float
    missing_moves: bool


@dataclass(frozen=True)
class Tree:
    """Splits in the order that they were made, and the score of each leaf. Loans start in 0."""

    splits: tuple[Split, ...]
    values: tuple[float, ...]


def moved(trees: Sequence[Tree], place: Mapping[int, int]) -> tuple[Tree, ...]:
    """The same trees for another matrix, which has each of their columns at its `place`."""

    def anew(split: Split) -> Split:
        return Split(split.leaf, place[split.column], split.threshold, split.missing_moves)

    return tuple(Tree(tuple(map(anew, tree.splits)), tree.values) for tree in trees)


class Forest:
    """Trees laid out as tables, so that the nth split of every tree is made at once."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        depth = max((len(tree.splits) for tree in trees), default=0)
        idle = Split(leaf=0, column=0, threshold=np.inf, missing_moves=False)
        splits = [[*tree.splits, *[idle] * (depth - len(tree.splits))] for tree in trees]

        def table(field: str, kind: type) -> Array:
            """A row for each split number, and a column for each tree."""
            return np.array([[getattr(split, field) for split in row] for row in splits], kind).T

        self.leaf = table("leaf", np.uint8)[..., None]
        self.used, column = np.unique(table("column", np.intp), return_inverse=True)
        # `score` holds the used columns twice: with gaps as the least value, then as the most.
        self.row = np.where(table("missing_moves", bool), column + len(self.used), column)

        # Rounded down, a threshold parts float32 values exactly as the float64 one does.
        exact = table("threshold", np.float64)[..., None]
        near = exact.astype(np.float32)
        self.threshold = np.where(near > exact, np.nextafter(near, -np.inf), near)

        values = np.zeros((len(trees), depth + 1))
        for row, tree in zip(values, trees, strict=True):
            row[: len(tree.values)] = tree.values
        # On a binary grid, sums are exact in any order, so a loan's score ignores its batch.
        self.values = np.rint(values * GRID) / GRID

    def score(self, matrix: Array) -> Array:
        """The sum of the trees for each loan (a column of `matrix`)."""
        trees, most_leaves = self.values.shape
        total = np.zeros(matrix.shape[1])
        if not trees:
            return total
        size = max(CELLS // trees, 1)
        first_leaf = np.arange(trees)[:, None] * most_leaves
        for start in range(0, len(total), size):
            own = slice(start, start + size)
            leaves = self._leaves(matrix[self.used, own])
            total[own] = self.values.take(first_leaf + leaves).sum(axis=0)
        return total

    def moves(self, matrix: Array, tree: int, splits: int) -> Array:
        """Whether each of a tree's first splits (a row) would move each loan (a column)."""
        rows = self.row[:splits, tree]
        values = matrix[self.used[rows % len(self.used)]]
        missing_moves = (rows >= len(self.used))[:, None]
        return np.where(np.isnan(values), missing_moves, values > self.threshold[:splits, tree])

    def _leaves(self, used: Array) -> Array:
        """The leaf of each tree (a row) that each loan (a column) ends in."""
        filled = np.concatenate([np.fmax(used, -np.inf), np.fmin(used, np.inf)])
        leaves = np.zeros((len(self.values), used.shape[1]), np.uint8)
        splits = zip(self.leaf, self.row, self.threshold, strict=True)
        for new_leaf, (leaf, row, threshold) in enumerate(splits, start=1):
            moves = (filled.take(row, axis=0) > threshold) & (leaves == leaf)
            # `leaves[moves] = new_leaf` without a branch, as the new leaf has the highest number.
            np.maximum(leaves, moves.view(np.uint8) * np.uint8(new_leaf), out=leaves)
        return leaves
