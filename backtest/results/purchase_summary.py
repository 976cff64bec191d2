"""A run's figures on what was paid."""

from dataclasses import replace

import numpy as np

from backtest.config import Config
from backtest.portfolio import bids
from backtest.portfolio.desk import Desk
from backtest.portfolio.pricing import Priced
from backtest.portfolio.purchase import lacking_durations
from backtest.portfolio.stress import Totals
from backtest.results.summary.purchase import AtPrice, PurchaseSummary

PRICE_STEPS = (-0.05, -0.02, -0.01, 0.0, 0.01, 0.02, 0.05)  # from the price that was paid
LOSS_MULTIPLES = (0.5, 1.0, 1.5, 2.0)  # with that of [stress]


def summarise_purchase(config: Config, priced: Priced) -> PurchaseSummary | None:
    """None if nothing was bought."""
    pool = priced.pool
    if not len(pool.rows):
        return None
    principal = float(pool.principal.sum())
    price = float(pool.dollars.sum()) / principal
    totals = Totals.of(pool)
    multiples = sorted({*LOSS_MULTIPLES, float(config.stress.loss_multiple)})
    by_price = [
        AtPrice(price + step, [bids.irr_at(totals, 1 + step / price, loss) for loss in multiples])
        for step in PRICE_STEPS
    ]
    summary = PurchaseSummary(
        principal=round(principal, 2),
        price=price,
        price_varies=bool(np.ptp(pool.book.price[pool.rows])),
        picks_depend_on_price=_picks_depend_on_price(config, priced),
        loss_multiples=multiples,
        by_price=by_price,
        approximated_loans=_approximated(priced.desk),
    )
    target = config.purchase.target_irr
    if target is None:
        return summary
    by_loss = [price * bids.scale_for(totals, target, loss) for loss in multiples]
    return replace(
        summary,
        target_irr=target,
        price_for_target=bids.multiple_for(priced, np.ones(len(pool.book.tape)), target),
        scale_for_target=bids.multiple_for(priced, pool.book.price, target),
        price_for_target_by_loss=by_loss,
    )


def _picks_depend_on_price(config: Config, priced: Priced) -> bool:
    selection = config.selection
    reads_return = "expected_return" in {word.lower() for word in config.strategy.words}
    by_return = reads_return or selection.min_expected_return is not None
    by_money = selection.budget or priced.statement
    by_principal = config.limits and _mix_depends_on_price(config, priced.desk)
    return bool(by_return or by_money or by_principal or priced.by_rule)


def _mix_depends_on_price(config: Config, desk: Desk) -> bool:
    """A note buys less principal as the price rises, but a loan that is smaller stays whole."""
    some_are_whole = config.selection.weight != "size" and np.ptp(desk.every_loan.dollars) > 0
    return bool(isinstance(config.purchase.price, str) or some_are_whole)


def _approximated(desk: Desk) -> int:
    rows = desk.offer.rows
    lacking = lacking_durations(desk.forecasts.by_loan)[rows]
    return int(np.count_nonzero(lacking & (desk.book.price[rows] != 1)))
