"""A run's figures on limits."""

from backtest.config import Config
from backtest.portfolio.pricing import Priced
from backtest.results.summary.limits import LimitsSummary


def summarise_limits(config: Config, priced: Priced) -> LimitsSummary | None:
    """None where there is nothing to say."""
    return None
