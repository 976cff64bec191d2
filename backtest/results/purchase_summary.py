"""A run's figures on what was paid."""

from backtest.config import Config
from backtest.portfolio.pricing import Priced
from backtest.results.summary.purchase import PurchaseSummary


def summarise_purchase(config: Config, priced: Priced) -> PurchaseSummary | None:
    """None where there is nothing to say."""
    return None
