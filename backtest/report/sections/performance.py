"""A run's report on pool performance."""

from backtest.report import performance
from backtest.report.blocks import PageSection
from backtest.report.formats import Currency
from backtest.results.performance_tables import Performance
from backtest.results.summary.model import ModelSummary
from backtest.results.summary.run import RunSummary
from backtest.walk.forecasts import OUTSIDE_SCORES


def sections(summary: RunSummary, tables: Performance | None) -> list[PageSection]:
    """Its sections. A run that was stored without the tables has none."""
    if tables is None:
        return []
    learned = isinstance(summary.model, ModelSummary) and summary.model.kind != OUTSIDE_SCORES
    against = performance.AGAINST_TRAINING if learned else performance.AGAINST_EARLIER
    currency = Currency.of(summary.data)
    return [
        *performance.pool_sections("The picks", summary.performance, tables, currency),
        *performance.drift_sections(tables.drift, against),
    ]
