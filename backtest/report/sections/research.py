"""A run's returns by listing column, and by the number of notes held."""

from backtest.report.blocks import PageSection
from backtest.results.summary.run import RunSummary


def sections(summary: RunSummary) -> list[PageSection]:
    """None for a run that was stored without these figures."""
    return []
