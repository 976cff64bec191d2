"""A run's figures on pool performance."""

from backtest.config import Config
from backtest.portfolio.pricing import Priced
from backtest.results.summary.performance import PerformanceSummary
from backtest.tape.core import Tape


def summarise_performance(config: Config, priced: Priced, tape: Tape) -> PerformanceSummary | None:
    """None where there is nothing to say."""
    return None
