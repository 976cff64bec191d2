"""A run's figures on limits."""

from backtest.config import Config
from backtest.portfolio.pricing import Priced
from backtest.results.summary.limits import LimitsSummary


def summarise_limits(config: Config, priced: Priced) -> LimitsSummary | None:
    """None for a strategy that has no limits and bought something."""
    record = priced.record
    if not (config.limits or record.stopped_by):
        return None
    batches = len(priced.desk.offer.batches)
    return LimitsSummary(batches=batches, each=record.limits, stopped_by=record.stopped_by)
