"""What is paid for each loan, and the return to expect at that price."""

import numpy as np
import polars as pl

from backtest.config.purchase import Purchase
from backtest.months import Array
from backtest.tape.core import Tape

AT_PAR = Purchase()


def prices(tape: Tape, purchase: Purchase) -> Array:
    """What each loan costs, as a share of its principal."""
    return np.full(len(tape), float(purchase.price))


def at_price(forecasts: pl.DataFrame, price: Array) -> pl.DataFrame:
    """Each loan's forecasts as a selection sees them."""
    return forecasts
