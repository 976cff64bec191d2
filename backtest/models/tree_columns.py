"""Which columns are worth growing trees on. A fit's time goes by its columns, and most add nothing.

The judge is a ridge regression, which costs a small part of what the trees do.
"""

import math

import numpy as np

from backtest.features.cleaning import Cleaning
from backtest.months import Array
from backtest.tape.layout import Layout

MOST_COLUMNS = 24
JUDGED_LOANS = 60_000  # up to this many, evenly spaced
RIDGE = 0.1  # in units of a column's variance, so that alike columns share their credit
LEAST_DEVIATION = 1e-6


def worth_trees(cleaning: Cleaning, layout: Layout, matrix: Array, excess: Array) -> list[int]:
    """The places of the columns that tell most about `excess`, and of the lender's ranking.

    `excess` is each loan's outcome, less what is expected of it already. A column tells by its
    slope, by a bend around its middle, or by being empty.
    """
    if len(matrix) <= MOST_COLUMNS:
        return list(range(len(matrix)))
    spaced = slice(None, None, math.ceil(len(excess) / JUDGED_LOANS))
    values = matrix[:, spaced]
    unexplained = (excess[spaced] - excess[spaced].mean()).astype(np.float32)

    pairs = zip(cleaning.columns, values, strict=True)
    straight = _scaled(np.array([column.graded(cells) for column, cells in pairs]))
    gaps = _scaled(np.isnan(values).astype(np.float32))
    bends = _scaled(np.abs(straight))
    strength = np.zeros(len(values))
    for view in (straight, gaps, bends):
        slopes = _ridge(view, unexplained)
        unexplained -= slopes @ view
        strength += slopes**2

    strength[cleaning.ordered_place(layout.risk_rank)] = np.inf
    return sorted(np.argsort(-strength, kind="stable")[:MOST_COLUMNS].tolist())


def _ridge(rows: Array, target: Array) -> Array:
    covariance = rows @ rows.T / len(target) + RIDGE * np.eye(len(rows))
    return np.linalg.solve(covariance, rows @ target / len(target)).astype(np.float32)


def _scaled(rows: Array) -> Array:
    """Each row with a mean of 0 and a deviation of 1, in place."""
    rows -= rows.mean(axis=1, keepdims=True)
    deviation = np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])
    rows /= np.maximum(deviation, LEAST_DEVIATION)[:, None]
    return rows
