"""Logistic and Poisson regression with a Gaussian prior, by Newton's method.

The prior is what the library fitters lack: it lets a fit carry on from an earlier one's
posterior, and lets each group of weights be shrunk by its own amount.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from backtest.months import Array

Family = Callable[[Array], tuple[Array, Array]]  # from raw scores to means and variances

BLOCK_LOANS = 1024  # summed at a time, so that the work stays in the processor's cache
WIDEST_LOG_ODDS = 35  # keeps a probability strictly between 0 and 1
LARGEST_LOG_COUNT = 5
INTERCEPT_PENALTY = 1e-6  # next to none
DAMPING = 1e-7  # the share added to the diagonal, so that alike columns can still be solved for
MOST_STEPS = 25
LONGEST_STEP = 1.0  # a full step from far away can overshoot
CONVERGED_BELOW = 3e-3  # the largest change in any weight


@dataclass(frozen=True)
class Gaussian:
    """A belief about the weights. The last is the intercept."""

    mean: Array
    precision: Array  # the inverse of the covariance matrix

    @property
    def slopes(self) -> Array:
        """The likeliest weight for each row of the design."""
        return self.mean[:-1]

    @property
    def intercept(self) -> float:
        """The likeliest intercept."""
        return float(self.mean[-1])


def expit(raw: Array) -> Array:
    """Probabilities from log odds."""
    return 1 / (1 + np.exp(-np.clip(raw, -WIDEST_LOG_ODDS, WIDEST_LOG_ODDS)))


def binomial(raw: Array) -> tuple[Array, Array]:
    """The mean and variance of a yes or no with these log odds."""
    p = expit(raw)
    return p, p * (1 - p)


def poisson(raw: Array) -> tuple[Array, Array]:
    """The mean and variance of a count whose mean has this log."""
    mean = np.exp(np.minimum(raw, LARGEST_LOG_COUNT))
    return mean, mean


def ridge(penalties: Array, slopes: Array | None = None, intercept: float = 0.0) -> Gaussian:
    """A prior that pulls each weight toward `slopes`, or zero. A penalty is 1 over a variance."""
    centre = np.zeros(len(penalties)) if slopes is None else slopes
    return Gaussian(np.append(centre, intercept), np.diag([*penalties, INTERCEPT_PENALTY]))


def fit(
    design: Array,
    label: Array,
    offset: Array,
    weight: Array,
    family: Family,
    prior: Gaussian,
    start: Array | None = None,
    steps: int = MOST_STEPS,
    curvature: Array | None = None,
) -> Gaussian:
    """The posterior of the weights. `design` has a row for each weight but the intercept.

    `label`, `offset` (added to the raw score) and `weight` have a value for each loan.
    `curvature` is what these loans added to the precision in a fit that ended near by. Working it
    out is most of a step's cost.
    """
    weights = prior.mean if start is None else start
    for _ in range(steps):
        raw = weights[:-1].astype(np.float32) @ design + (weights[-1] + offset)
        mean, variance = family(raw)
        residual = weight * (label - mean)
        gradient = np.append(design @ residual.astype(np.float32), residual.sum())
        gradient += prior.precision @ (prior.mean - weights)
        of_loans = _curvature(design, weight * variance) if curvature is None else curvature
        precision = prior.precision + of_loans
        step = np.linalg.solve(precision + DAMPING * np.diag(np.diag(precision)), gradient)
        largest = np.abs(step).max()
        weights = weights + step / max(largest / LONGEST_STEP, 1.0)
        if largest < CONVERGED_BELOW:
            break
    return Gaussian(weights, precision)


def _curvature(design: Array, variance: Array) -> Array:
    """The sum over loans of each one's variance times its design, intercept and all, squared."""
    deviation = np.sqrt(variance).astype(np.float32)
    total = np.zeros((len(design) + 1, len(design) + 1))
    room = np.empty((len(total), min(BLOCK_LOANS, len(deviation))), np.float32)
    for first in range(0, len(deviation), BLOCK_LOANS):
        own = slice(first, first + BLOCK_LOANS)
        block = room[:, : len(deviation[own])]
        np.multiply(design[:, own], deviation[own], out=block[:-1])
        block[-1] = deviation[own]
        total += block @ block.T
    return total
