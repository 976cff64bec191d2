"""The internal rate of return of monthly flows."""

import numpy as np

from backtest.months import Array

# Monthly log rates to bracket a root between: -99.75% to 40,000% a year, closest near zero.
GRID = np.sinh(np.linspace(-6, 6, 241)) / np.sinh(6) / 2


def discounts(log_rates: Array, months: int) -> Array:
    """A row of discount factors for each monthly log rate, scaled so that none overflows."""
    factors: Array = np.exp(-np.outer(log_rates, np.arange(months) - months / 2))
    return factors


def bracket(values: Array, grid: Array, near: float = 0.0) -> tuple[Array, Array]:
    """For each row of values on a grid: the step nearest `near` with a sign change, if any."""
    changes = np.sign(values[:, :-1]) != np.sign(values[:, 1:])
    distance = np.where(changes, np.abs(grid[:-1] + grid[1:] - 2 * near), np.inf)
    return distance.argmin(axis=1), changes.any(axis=1)


def irrs(flows: Array) -> Array:
    """The effective yearly rate at which each row of monthly flows is worth zero, or NaN.

    Bisection on a bracket cannot run off as Newton's method does on long flows. Where several
    rates fit, this is the one nearest zero.
    """
    months = flows.shape[1]
    values = flows @ discounts(GRID, months).T
    step, found = bracket(values, GRID)
    low, high, sign = GRID[step], GRID[step + 1], np.sign(values[np.arange(len(flows)), step])
    for _ in range(45):
        middle = (low + high) / 2
        before_root = np.sign((flows * discounts(middle, months)).sum(axis=1)) == sign
        low, high = np.where(before_root, middle, low), np.where(before_root, high, middle)
    both_ways = (flows > 0).any(axis=1) & (flows < 0).any(axis=1)
    return np.where(found & both_ways, np.expm1(12 * high), np.nan)


def irr(flows: Array) -> float | None:
    """The yearly rate of one series of monthly flows, or None where no rate exists.

    >>> round(irr(np.array([-100.0, *[0] * 11, 110])), 6)
    0.1
    """
    rate = float(irrs(flows[None, :])[0])
    return None if np.isnan(rate) else rate
