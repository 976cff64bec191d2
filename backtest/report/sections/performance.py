"""A run's report on pool performance."""

from backtest.report.blocks import PageSection
from backtest.results.summary.run import RunSummary


def sections(summary: RunSummary) -> list[PageSection]:
    """Its sections, if it has any."""
    return []
