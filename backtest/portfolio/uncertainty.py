"""How much of a result could be luck: a paired, seeded block bootstrap over issue months.

Each strategy comes as its net flows with a row for each issue month. Every strategy meets the
same draws. Neighbouring months share an economy, so they are drawn in blocks.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from backtest.money.returns import GRID, bracket, discounts, irr
from backtest.months import Array

DRAWS, LEAST_MONTHS, LEVEL = 2_000, 12, 0.05
Interval = tuple[float, float] | None


class Bootstrap:
    def __init__(self, months: int, seed: int) -> None:
        self.months, self.seed = months, seed
        self.block = max(int(months ** (1 / 3) + 1e-9), 1)
        self.blocks = -(-months // self.block)
        self.too_few = months < LEAST_MONTHS

    @cached_property
    def _counts(self) -> Array:
        """How often each draw holds each month. Blocks wrap round, so all are equally likely."""
        starts = np.random.default_rng([self.seed, 0]).integers(
            self.months, size=(DRAWS, self.blocks, 1)
        )
        drawn = ((starts + np.arange(self.block)) % self.months).reshape(DRAWS, -1)[
            :, : self.months
        ]
        cells = (drawn + np.arange(DRAWS)[:, None] * self.months).ravel()
        return np.bincount(cells, minlength=DRAWS * self.months).reshape(DRAWS, -1).astype(float)

    def irrs(self, flows: Array) -> Array:
        """The IRR in each draw, interpolated on a grid that is finest at the actual IRR."""
        rate = irr(flows.sum(axis=0))
        if self.too_few or rate is None:
            return np.full(DRAWS, np.nan)
        centre = np.log1p(rate) / 12
        grid = centre + GRID[::2] / 2
        elapsed = np.arange(flows.shape[1]) - np.average(
            np.arange(flows.shape[1]), weights=np.abs(flows).sum(axis=0)
        )
        values = self._counts @ (flows @ np.exp(-np.outer(elapsed, grid)))
        step, found = bracket(values, grid, centre)
        low, high = values[np.arange(DRAWS), step], values[np.arange(DRAWS), step + 1]
        roots = grid[step] + (grid[step + 1] - grid[step]) * low / np.where(found, low - high, 1)
        return np.where(found, np.expm1(12 * roots), np.nan)

    def interval(self, draws: Array) -> Interval:
        """The middle 95%, widened as Student's t is, since it rests on few blocks."""
        if np.isnan(draws).mean() > LEVEL:
            return None
        low, middle, high = np.nanquantile(draws, [LEVEL / 2, 0.5, 1 - LEVEL / 2])
        freedom = self.blocks - 1
        wider = np.sqrt(self.blocks / freedom) * (1 + 1.21 / freedom + 1.44 / freedom**2)
        return float(middle - (middle - low) * wider), float(middle + (high - middle) * wider)

    def p_value(self, pairs: Sequence[tuple[Array, Array]], chosen: int = 0) -> float | None:
        """The chance that luck gives any of these pairs a gap as clear as the chosen pair's.

        With no real gap, each block's share of a gap is as likely to have the other sign. Flipping
        whole blocks for all pairs at once, and keeping the largest statistic, allows for how many
        were tried and for how alike they are.
        """
        if self.too_few:
            return None
        shares = np.array(
            [
                np.add.reduceat(_gap_by_month(*pair), range(0, self.months, self.block))
                for pair in pairs
            ]
        )
        shares /= np.maximum(np.linalg.norm(shares, axis=1, keepdims=True), 1e-12)
        signs = np.random.default_rng([self.seed, 1]).choice([-1.0, 1.0], (self.blocks, DRAWS))
        as_clear = np.abs(shares @ signs).max(axis=0) >= abs(shares[chosen].sum()) - 1e-9
        return float((as_clear.sum() + 1) / (DRAWS + 1))


def _gap_by_month(first: Array, second: Array) -> Array:
    """Each issue month's share of the difference between two IRRs, to first order."""
    rates = [irr(flows.sum(axis=0)) for flows in (first, second)]
    if rates[0] is None or rates[1] is None:
        return np.zeros(len(first))
    between = np.log1p(np.array([rates[0], rates[1]])).mean(keepdims=True) / 12
    shares = []
    for flows in (first, second):
        present = flows * discounts(between, flows.shape[1])
        total = present.sum(axis=0)
        months = np.arange(len(total)) - np.average(np.arange(len(total)), weights=np.abs(total))
        shares.append(present.sum(axis=1) / (total @ months))
    gap: Array = shares[0] - shares[1]
    return gap
