"""The internal rate of return of monthly flows."""

import numpy as np

from backtest.months import Array

# Monthly log rates to bracket a root between: -99.75% to 40,000% a year, closest near zero.
USUAL_RATES = np.sinh(np.linspace(-6, 6, 241)) / np.sinh(6) / 2
# Beyond those, as far as a trillion dollars that become a cent in a month, or the reverse.
EXTREME_RATES = np.geomspace(0.5, 40, 21)[1:]
ALL_RATES = np.concatenate([-EXTREME_RATES[::-1], USUAL_RATES, EXTREME_RATES])
HALVINGS = 45
DUST = 1e-6  # what rounding leaves of flows that cancel
WIPED_OUT_BELOW = 0.1  # the share of the outlay that came back


def bracket(values: Array, grid: Array, near: float = 0.0) -> tuple[Array, Array]:
    """For each row of values on a grid: the step nearest `near` with a sign change, if any."""
    changes = np.sign(values[:, :-1]) != np.sign(values[:, 1:])
    distance = np.where(changes, np.abs(grid[:-1] + grid[1:] - 2 * near), np.inf)
    return distance.argmin(axis=1), changes.any(axis=1)


def wiped_out(flows: Array) -> Array:
    """Whether next to nothing came back. If no rate fits such flows, their rate is -100%."""
    received = np.maximum(flows, 0).sum(axis=-1)
    spent = np.maximum(-flows, 0).sum(axis=-1)
    return received < WIPED_OUT_BELOW * spent


def monthly_log_rate(flows: Array) -> float | None:
    """The rate at which monthly flows are worth zero. Where several fit, the one nearest zero.

    Bisection on a bracket cannot run off as Newton's method does on long flows.
    """
    months = np.flatnonzero(np.abs(flows) > DUST)
    if not len(months):
        return None
    flows = flows[months]
    for grid in (USUAL_RATES, ALL_RATES):
        (step,), (found,) = bracket(_worth(flows, months, grid[None, :]), grid)
        if found:
            return _bisect(flows, months, grid[step], grid[step + 1])
    return float(ALL_RATES[0]) if wiped_out(flows) else None


def monthly_log_rates(flows: Array) -> list[float]:
    """Every rate at which monthly flows are worth zero, but for any that the grid cannot part."""
    months = np.flatnonzero(np.abs(flows) > DUST)
    if not len(months):
        return []
    flows = flows[months]
    is_gain = _worth(flows, months, ALL_RATES) > 0
    steps = np.flatnonzero(is_gain[:-1] != is_gain[1:])
    return [_bisect(flows, months, ALL_RATES[step], ALL_RATES[step + 1]) for step in steps]


def _bisect(flows: Array, months: Array, low: float, high: float) -> float:
    until_first = (months[0] - months).astype(float)
    until_last = (months[-1] - months).astype(float)

    def sign_at(log_rate: float) -> int:
        """Of `_worth`, which takes thrice as long for one rate."""
        worth = float(np.exp(log_rate * (until_last if log_rate < 0 else until_first)).dot(flows))
        return (worth > 0) - (worth < 0)

    sign_at_low = sign_at(low)
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        if sign_at(middle) == sign_at_low:
            low = middle
        else:
            high = middle
    return float(high)


def _worth(flows: Array, months: Array, log_rates: Array | float) -> Array:
    """The flows' worth at each rate, in the month in which that cannot overflow."""
    rates = np.asarray(log_rates)[..., None]
    elapsed = months - np.where(rates < 0, months[-1], months[0])
    return np.exp(-rates * elapsed) @ flows


def irr(flows: Array) -> float | None:
    """The effective yearly rate of monthly flows: -1 if all was lost, None if no rate exists.

    >>> round(irr(np.array([-100.0, *[0] * 11, 110])), 6)
    0.1
    """
    rate = monthly_log_rate(flows)
    return None if rate is None else float(np.expm1(12 * rate))
