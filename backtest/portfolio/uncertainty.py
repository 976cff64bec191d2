"""How much of a result could be luck: a paired, seeded block bootstrap over issue months.

Each strategy comes as its net flows with a row for each issue month. Every strategy meets the
same draws. Neighbouring months share an economy, so they are drawn in blocks.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from backtest.money.returns import EXTREME_RATES, USUAL_RATES, bracket, monthly_log_rate, wiped_out
from backtest.months import Array

DRAWS = 2_000
LEAST_MONTHS = 12
LEVEL = 0.05
# Monthly log rates either side of the actual one, at which each draw is valued.
OFFSETS = np.concatenate([-EXTREME_RATES[::-1], USUAL_RATES[::2], EXTREME_RATES]) / 2
LARGEST_EXPONENT = 600  # a float ends near e to the 709th
HIGHEST_RATE = EXTREME_RATES[-1]
ROUNDING_SLACK = 1e-9
LEAST_NORM = 1e-12  # keeps a pair with no gap from dividing by zero
Interval = tuple[float, float] | None


class Bootstrap:
    """One set of draws from so many issue months. With `too_few`, it gives no answers."""

    def __init__(self, months: int, seed: int) -> None:
        self.months = months
        self.seed = seed
        self.block = max(int(months ** (1 / 3) + ROUNDING_SLACK), 1)  # the cube root rule
        self.blocks = -(-months // self.block)
        self.too_few = months < LEAST_MONTHS

    @cached_property
    def _counts(self) -> Array:
        """How often each draw holds each month. Blocks wrap round, so all are equally likely."""
        rng = np.random.default_rng([self.seed, 0])
        starts = rng.integers(self.months, size=(DRAWS, self.blocks, 1))
        in_blocks = (starts + np.arange(self.block)) % self.months
        drawn = in_blocks.reshape(DRAWS, -1)[:, : self.months]
        cells = (drawn + np.arange(DRAWS)[:, None] * self.months).ravel()
        return np.bincount(cells, minlength=DRAWS * self.months).reshape(DRAWS, -1).astype(float)

    def irrs(self, flows: Array) -> Array:
        """The IRR in each draw, interpolated on a grid that is finest at the actual IRR."""
        centre = monthly_log_rate(flows.sum(axis=0))
        if self.too_few or centre is None:
            return np.full(DRAWS, np.nan)
        grid = np.minimum(centre + OFFSETS, HIGHEST_RATE)
        values = self._counts @ (flows @ _discounts(flows, grid))
        step, found = bracket(values, grid, centre)
        low, high = values[np.arange(DRAWS), step], values[np.arange(DRAWS), step + 1]
        part = low / np.where(found, low - high, np.inf)
        rates = np.expm1(12 * (grid[step] + (grid[step + 1] - grid[step]) * part))
        rates[~found] = np.where(wiped_out(self._counts[~found] @ flows), -1, np.nan)
        return rates

    def interval(self, draws: Array) -> Interval:
        """The middle 95%, widened as Student's t is, since it rests on few blocks."""
        from scipy.special import ndtri, stdtrit  # scipy.stats takes four times as long to import

        if np.isnan(draws).mean() > LEVEL:
            return None
        low, middle, high = np.nanquantile(draws, [LEVEL / 2, 0.5, 1 - LEVEL / 2])
        freedom = self.blocks - 1
        t_over_normal = stdtrit(freedom, 1 - LEVEL / 2) / ndtri(1 - LEVEL / 2)
        wider = np.sqrt(self.blocks / freedom) * t_over_normal
        floor = -1 if low >= -1 else -np.inf  # widening cannot lose more than everything
        low = max(middle - (middle - low) * wider, floor)
        high = middle + (high - middle) * wider
        return float(low), float(high)

    def p_value(self, pairs: Sequence[tuple[Array, Array]], chosen: int = 0) -> float | None:
        """The chance that luck gives any of these pairs a gap as clear as the chosen pair's.

        With no real gap, each block's share of a gap is as likely to have the other sign. Flipping
        whole blocks for all pairs at once, and keeping the largest statistic, allows for how many
        were tried and for how alike they are.
        """
        if self.too_few:
            return None
        starts = range(0, self.months, self.block)
        shares = np.array([np.add.reduceat(_gap_by_month(*pair), starts) for pair in pairs])
        shares /= np.maximum(np.linalg.norm(shares, axis=1, keepdims=True), LEAST_NORM)
        signs = np.random.default_rng([self.seed, 1]).choice([-1.0, 1.0], (self.blocks, DRAWS))
        clearest = np.abs(shares @ signs).max(axis=0)
        as_clear = clearest >= abs(shares[chosen].sum()) - ROUNDING_SLACK
        return float((as_clear.sum() + 1) / (DRAWS + 1))


def _from_middle(weights: Array) -> Array:
    """Each month's distance from the weighted mean month."""
    months = np.arange(len(weights))
    return months - np.average(months, weights=weights)


def _discounts(flows: Array, log_rates: Array) -> Array:
    """A column of factors for each monthly log rate, which value flows at their middle month."""
    exponents = -np.outer(_from_middle(np.abs(flows).sum(axis=0)), log_rates)
    return np.exp(np.clip(exponents, -LARGEST_EXPONENT, LARGEST_EXPONENT))


def _gap_by_month(first: Array, second: Array) -> Array:
    """Each issue month's share of the difference between two IRRs, to first order."""
    rates = [monthly_log_rate(flows.sum(axis=0)) for flows in (first, second)]
    if rates[0] is None or rates[1] is None:
        return np.zeros(len(first))
    between = np.mean(np.array(rates), keepdims=True)
    shares = []
    for flows in (first, second):
        present = flows * _discounts(flows, between).T
        total = present.sum(axis=0)
        slope = total @ _from_middle(np.abs(total))
        if not slope:  # everything was lost, at any rate
            return np.zeros(len(first))
        shares.append(present.sum(axis=1) / slope)
    gap: Array = shares[0] - shares[1]
    return gap
