"""Splits the lift over buy-all into mix and selection, and each of those among the slices.

Between buy-all and the picks stands a blend: buy-all's loans, with the picks' share of the money
in each slice. Mix is the blend's IRR less buy-all's. Selection is the picks' IRR less the blend's.
"""

import numpy as np

from backtest.money.row_returns import discounts, elapsed, monthly_log_rates
from backtest.months import Array
from backtest.portfolio.slice_cash import SliceCash

NO_GAP = 1e-12  # between two monthly log rates


def mix_and_selection(ours: SliceCash, buy_all: SliceCash) -> tuple[Array, Array]:
    """Each slice's part of the two, as yearly rates. NaN if one of the three has no IRR."""
    unknown = np.full(len(ours.net), np.nan)
    if not ours.invested.any():
        return unknown, unknown
    picked = ours.net / ours.invested.sum()
    everything = buy_all.net / buy_all.invested.sum()
    our_share = ours.invested / ours.invested.sum()
    their_share = buy_all.invested / buy_all.invested.sum()
    blend = everything * (our_share / np.where(their_share > 0, their_share, 1))[:, None]

    totals = np.array([flows.sum(axis=0) for flows in (everything, blend, picked)])
    base_rate, blend_rate, our_rate = monthly_log_rates(totals * ours.invested.sum())
    with np.errstate(all="ignore"):
        mix = _parts_of_gap(blend, blend_rate, everything, base_rate)
        selection = _parts_of_gap(picked, our_rate, blend, blend_rate)
    if not np.isfinite([mix, selection]).all():
        return unknown, unknown
    return mix, selection


def _parts_of_gap(flows: Array, log_rate: float, others: Array, others_log_rate: float) -> Array:
    """Each slice's part of one IRR less another.

    At the others' rate they are worth nothing in all, so whatever `flows` are worth at that rate
    is the gap, in money. Each slice has its own part of that money, and so of the gap.
    """
    width = flows.shape[1]
    (discount,) = discounts(np.array([others_log_rate]), width)
    gap = log_rate - others_log_rate
    if abs(gap) < NO_GAP:
        gap = NO_GAP
    # The same as `flows @ discount` in all, but with its digits intact when the gap is small.
    worth_of_gap = (flows.sum(axis=0) * discount) @ -np.expm1(-gap * elapsed(width))
    yearly_gap = np.exp(12 * others_log_rate) * np.expm1(12 * gap)
    parts: Array = (flows - others) @ discount * (yearly_gap / worth_of_gap)
    return parts
