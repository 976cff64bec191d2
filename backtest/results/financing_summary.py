"""A run's figures on debt."""

from backtest.config import Config
from backtest.portfolio.pricing import Priced
from backtest.results.summary.financing import FinancingSummary


def summarise_financing(config: Config, priced: Priced) -> FinancingSummary | None:
    """None where there is nothing to say."""
    return None
