"""What the same picks would have earned at another price, and the price that earns a target."""

from dataclasses import replace

import numpy as np

from backtest.money.returns import irr
from backtest.months import Array
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.pricing import Priced
from backtest.portfolio.stress import Totals

MOST_RESIZINGS = 4
SAME_MIX_WITHIN = 1e-4  # of each note's share of the principal


def irr_at(totals: Totals, scale: float, loss_multiple: float) -> float | None:
    """The IRR had every price been `scale` times as high, for the same principal."""
    return irr(totals.scaled(loss=loss_multiple) - (scale - 1) * totals.invested)


def scale_for(totals: Totals, target_irr: float, loss_multiple: float) -> float:
    """The multiple of every price at which the same principal earns the target. 0 if none would."""
    returned = totals.scaled(loss=loss_multiple) + totals.invested
    return max(_worth(returned, target_irr) / _worth(totals.invested, target_irr), 0.0)


def multiple_for(priced: Priced, prices: Array, target_irr: float) -> float:
    """The multiple of these `prices`, one for each of the tape's loans, that earns the target.

    It is 0 if none would. A note is a sum of money, so the principal that it buys depends on the
    price. Where that changes the mix, as when one price replaces a grid, the notes are sized again.
    """
    pool = priced.pool
    multiple = _multiple_for(pool, prices, target_irr)
    for _ in range(MOST_RESIZINGS):
        if not multiple:
            break
        principal = _principal_at(priced, multiple * prices)
        mix = pool.principal / pool.principal.sum()
        if np.allclose(principal / principal.sum(), mix, rtol=SAME_MIX_WITHIN, atol=0):
            break
        pool = Pool(pool.book, Picks(pool.rows, pool.dollars * principal / pool.principal))
        multiple = _multiple_for(pool, prices, target_irr)
    return multiple


def _multiple_for(pool: Pool, prices: Array, target_irr: float) -> float:
    book = pool.book
    paid = np.bincount(book.issued[pool.rows], pool.principal * prices[pool.rows], book.width)
    returned = (pool.net + pool.invested).sum(axis=0)
    return max(_worth(returned, target_irr) / _worth(paid, target_irr), 0.0)


def _principal_at(priced: Priced, prices: Array) -> Array:
    """What each pick's note would buy at these prices. It is never quite nothing."""
    desk = priced.desk
    rows = priced.pool.rows
    cents = replace(desk.offer, price=prices).cents(rows, desk.market.selection.weight)
    principal: Array = np.maximum(cents, 1) / 100 / prices[rows]
    return principal


def _worth(flows: Array, yearly_rate: float) -> float:
    """In the book's first month."""
    return float(flows @ (1 + yearly_rate) ** (-np.arange(len(flows)) / 12))
