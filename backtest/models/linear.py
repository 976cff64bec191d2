"""Logistic and Poisson regression with a Gaussian prior, by Newton's method.

The prior is what the library fitters lack: it lets a fit carry on from an earlier one's
posterior, and lets each group of weights be shrunk by its own amount.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from backtest.months import Array

Family = Callable[[Array], tuple[Array, Array]]  # from raw scores to means and variances
BLOCK = 4096


@dataclass(frozen=True)
class Gaussian:
    """A belief about the weights. The last is the intercept."""

    mean: Array
    precision: Array


def expit(raw: Array) -> Array:
    p: Array = 1 / (1 + np.exp(-np.clip(raw, -35, 35)))
    return p


def binomial(raw: Array) -> tuple[Array, Array]:
    p = expit(raw)
    return p, p * (1 - p)


def poisson(raw: Array) -> tuple[Array, Array]:
    mean = np.exp(np.minimum(raw, 5))
    return mean, mean


def ridge(penalties: Array) -> Gaussian:
    return Gaussian(np.zeros(len(penalties) + 1), np.diag([*penalties, 1e-6]))


def fit(
    design: Array,
    label: Array,
    offset: Array,
    weight: Array,
    family: Family,
    prior: Gaussian,
    start: Array | None = None,
    steps: int = 25,
) -> Gaussian:
    """The posterior of the weights. `design` has a row for each weight but the intercept."""
    weights = prior.mean if start is None else start
    for _ in range(steps):
        gradient, precision = prior.precision @ (prior.mean - weights), prior.precision.copy()
        for first in range(0, len(label), BLOCK):
            own = slice(first, first + BLOCK)
            block = np.vstack([design[:, own], np.ones(len(label[own]), np.float32)])
            mean, variance = family(weights.astype(np.float32) @ block + offset[own])
            gradient += block @ (weight[own] * (label[own] - mean)).astype(np.float32)
            block *= np.sqrt(weight[own] * variance).astype(np.float32)
            precision += block @ block.T
        step = np.linalg.solve(precision + 1e-7 * np.diag(np.diag(precision)), gradient)
        largest = np.abs(step).max()
        weights = weights + step / max(largest, 1.0)  # a full step from far away can overshoot
        if largest < 3e-3:
            break
    return Gaussian(weights, precision)
