"""What `score` says of each listing's price, and of the price to bid for it."""

import polars as pl

from backtest.config import Config
from backtest.config.purchase import Purchase
from backtest.models.prepayment import ASSUMED_CPR
from backtest.months import Array
from backtest.portfolio.purchase import AT_PAR, lacking_durations, yields_of
from backtest.tape.core import Tape

PRICED = ("price", "bid")  # the last columns, each only where [purchase] calls for it
NO_BIDS = (
    "A bid needs an expected return, and this run has no model. Its purchase.price_for_target is "
    "the price for its picks as a whole."
)
LOW_BIDS = (
    "These bids may be several points too low. This model learns from resolved loans, and while "
    "others are still open, too many of those are early defaults. To bid, run with "
    'model.kind = "hazard", or with model.labels = "seasoned".'
)
APPROXIMATE = (
    "Bids and returns at a price are approximate: this model gives no durations, so they are taken "
    f"from each contract, with {ASSUMED_CPR:.0%} of loans prepaying each year."
)


def columns(
    forecasts: pl.DataFrame, tape: Tape, price: Array, purchase: Purchase
) -> list[pl.Series]:
    """Those of `PRICED` that apply."""
    found = []
    if purchase.price != 1:
        found.append(pl.Series("price", price))
    if purchase.target_irr is not None:
        bid = yields_of(forecasts, tape).price_for(purchase.target_irr)
        found.append(pl.Series("bid", bid, nan_to_null=True))
    return found


def notes(forecasts: pl.DataFrame, config: Config, predicts: bool) -> list[str]:
    """Why bids are missing, low or approximate, if they are."""
    bids = config.purchase.target_irr is not None
    if bids and not predicts:
        return [NO_BIDS]
    found = []
    if bids and config.model.kind != "hazard" and config.model.labels_in_force == "resolved":
        found.append(LOW_BIDS)
    if config.purchase != AT_PAR and lacking_durations(forecasts).any():
        found.append(APPROXIMATE)
    return found
