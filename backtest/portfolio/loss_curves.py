"""How each vintage's losses built up with age."""

import numpy as np

from backtest.portfolio.pool import Pool

CURVE_DECIMALS = 5


def net_loss_curves(pool: Pool) -> dict[str, list[float]]:
    """For each vintage: charge-offs less recoveries by each month of age, over its money.

    A curve stops at the age of the vintage's youngest loan, unless all its loans have ended.
    Beyond that age only the older loans could lose anything, and it would seem to flatten.
    """
    book = pool.book
    issued = book.issued[pool.rows]
    closed = np.flatnonzero(~pool.is_open)
    recovered = pool.each_recovery
    pick = np.concatenate([closed, recovered.pick])
    month = np.concatenate([book.closed[pool.rows[closed]], recovered.month])
    lost = np.concatenate([pool.unpaid[closed], -recovered.dollars])
    age = np.maximum(month - issued[pick], 0)
    age_reached = np.maximum(book.seen_to[pool.rows] - issued, 0)

    vintage = book.vintage.of_loan[pool.rows]
    vintage_of_loss = vintage[pick]
    curves = {}
    for number, label in enumerate(book.vintage.labels):
        own = vintage == number
        if not own.any():
            continue
        losses = vintage_of_loss == number
        last_age = age_reached[own].min() if pool.is_open[own].any() else age[losses].max()
        by_age = np.bincount(age[losses], lost[losses], last_age + 1)[: last_age + 1]
        shares = np.cumsum(by_age) / pool.dollars[own].sum()
        curves[label] = shares.round(CURVE_DECIMALS).tolist()
    return curves
