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


def scale_for(totals: Totals, target_irr: float, loss_multiple: float = 1) -> float:
    """The multiple of every price at which the pool earns the target. 0 if none would."""
    returned = totals.scaled(loss=loss_multiple) + totals.invested
    return max(_worth(returned, target_irr) / _worth(totals.invested, target_irr), 0.0)


def one_price_for(priced: Priced, target_irr: float) -> float:
    """The single share of principal at which the same loans earn the target. 0 if none would.

    A note is a sum of money, so the principal that it buys depends on the price. Where that
    changes the mix, as when one price replaces a grid, the notes are sized again.
    """
    pool = priced.pool
    price = _one_price_for(pool, target_irr)
    for _ in range(MOST_RESIZINGS):
        if not price:
            break
        principal = _principal_at(priced, price)
        mix = pool.principal / pool.principal.sum()
        if np.allclose(principal / principal.sum(), mix, rtol=SAME_MIX_WITHIN, atol=0):
            break
        pool = Pool(pool.book, Picks(pool.rows, pool.dollars * principal / pool.principal))
        price = _one_price_for(pool, target_irr)
    return price


def _one_price_for(pool: Pool, target_irr: float) -> float:
    book = pool.book
    bought = np.bincount(book.issued[pool.rows], pool.principal, book.width)
    returned = (pool.net + pool.invested).sum(axis=0)
    return max(_worth(returned, target_irr) / _worth(bought, target_irr), 0.0)


def _principal_at(priced: Priced, price: float) -> Array:
    """What each pick's note would buy at one price. It is never quite nothing."""
    desk = priced.desk
    offer = replace(desk.offer, price=np.full(len(desk.book.tape), price))
    cents = offer.cents(priced.pool.rows, desk.market.selection.weight)
    return np.maximum(cents, 1) / 100 / price


def _worth(flows: Array, yearly_rate: float) -> float:
    """In the book's first month."""
    return float(flows @ (1 + yearly_rate) ** (-np.arange(len(flows)) / 12))
