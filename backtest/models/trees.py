"""Boosted trees as plain numbers, and scoring with them.

Scoring here, not in LightGBM, takes a column-major matrix as it is, needs no pickle or native
parser to open a stored model, and spares `backtest score` a slow import.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from backtest.months import Array

CELLS = 100_000  # trees times loans at a time, so that the work stays in the processor's cache


@dataclass(frozen=True)
class Split:
    """Split number n moves the loans of `leaf` whose value exceeds `threshold` to leaf n + 1."""

    leaf: int
    column: int
    threshold: float
    missing_moves: bool


@dataclass(frozen=True)
class Tree:
    splits: tuple[Split, ...]
    values: tuple[float, ...]


def renumbered(trees: Sequence[Tree], kept: Sequence[int]) -> tuple[Tree, ...]:
    """The same trees for a matrix that has only the `kept` columns, in that order."""
    place = {column: at for at, column in enumerate(kept)}
    return tuple(
        Tree(
            tuple(replace(split, column=place[split.column]) for split in tree.splits), tree.values
        )
        for tree in trees
    )


class Forest:
    def __init__(self, trees: Sequence[Tree]) -> None:
        depth = max((len(tree.splits) for tree in trees), default=0)
        idle = Split(0, 0, np.inf, False)
        splits = [[*tree.splits, *[idle] * (depth - len(tree.splits))] for tree in trees]

        def table(field: str, kind: type) -> Array:
            return np.array([[getattr(split, field) for split in row] for row in splits], kind).T

        self.leaf = table("leaf", np.uint8)[..., None]
        self.used, column = np.unique(table("column", np.intp), return_inverse=True)
        self.row = column + len(self.used) * table("missing_moves", bool)
        exact = table("threshold", np.float64)[..., None]
        near = exact.astype(np.float32)
        self.threshold = np.where(near > exact, np.nextafter(near, -np.inf), near)
        values = np.zeros((len(trees), depth + 1))
        for row, tree in zip(values, trees, strict=True):
            row[: len(tree.values)] = tree.values
        # On a binary grid, sums are exact in any order, so a loan's score ignores its batch.
        self.values = np.rint(values * 2.0**32) / 2.0**32

    def score(self, matrix: Array) -> Array:
        """The sum of the trees for each loan (a column of `matrix`)."""
        trees, loans = len(self.values), matrix.shape[1]
        total = np.zeros(loans)
        size = max(CELLS // max(trees, 1), 1)
        offsets = np.arange(trees)[:, None] * self.values.shape[1]
        for start in range(0, loans * bool(trees), size):
            part = matrix[self.used, start : start + size]
            filled = np.concatenate([np.fmax(part, -np.inf), np.fmin(part, np.inf)])
            leaves = np.zeros((trees, part.shape[1]), np.uint8)
            for at, (leaf, row, threshold) in enumerate(
                zip(self.leaf, self.row, self.threshold, strict=True)
            ):
                moves = (filled.take(row, axis=0) > threshold) & (leaves == leaf)
                np.maximum(leaves, moves.view(np.uint8) * np.uint8(at + 1), out=leaves)
            total[start : start + size] = self.values.take(leaves + offsets).sum(axis=0)
        return total
