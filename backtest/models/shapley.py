"""Shares out a tree's score among its features, as exact Shapley values against one loan.

A feature's value is the mean change in the score from giving the reference loan that feature,
over every order in which the features could be given. It needs only the tree, and no training set.
"""

from collections.abc import Sequence
from functools import cache
from math import comb

import numpy as np

from backtest.models.trees import Split
from backtest.months import Array

Path = dict[int, Array]  # for each feature on the way to a leaf, which loans its splits let through


def add_effects(effects: Array, splits: Sequence[Split], values: Array, moves: Array) -> None:
    """Add one tree's part to `effects`, with a row for each feature and a column for each loan.

    The last loan is the reference. `moves` says whether each split would move each loan.
    """
    paths: list[Path] = [{}]
    for split, moved in zip(splits, moves, strict=True):
        path = paths[split.leaf]
        so_far = path.get(split.column, np.True_)
        paths.append(path | {split.column: so_far & moved})
        path[split.column] = so_far & ~moved
    if splits:
        for leaf, path in enumerate(paths):
            _add_leaf(effects, path, values[leaf])


def _add_leaf(effects: Array, path: Path, value: float) -> None:
    """A blend of a loan and the reference ends in a leaf if each feature comes from one that fits.

    A feature that only the loan fits gains the leaf's value in the orders that bring it in last of
    those, and before any that only the reference fits. The first of the latter loses it again.
    """
    features = np.array(list(path))
    fits = np.array(list(path.values()))
    opening = ~fits[:, -1]
    loans = np.flatnonzero(fits[opening].all(axis=0))
    closing = ~fits[:, loans]
    gained, lost = _shares_of_orders(int(opening.sum()), len(features))[:, closing.sum(axis=0)]
    effects[features[:, None], loans] += value * np.where(opening[:, None], gained, -lost * closing)


@cache
def _shares_of_orders(opening: int, features: int) -> Array:
    """By the number of closing features: how often an opening one gains, and a closing loses."""
    shares = np.zeros((2, features + 1))
    for closing in range(features + 1):
        opened_first = 1 / comb(opening + closing, closing)
        shares[:, closing] = opened_first / max(opening, 1), opened_first / max(closing, 1)
    return shares
