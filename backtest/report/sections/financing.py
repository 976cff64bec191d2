"""A run's report on debt."""

from backtest.report.blocks import PageSection
from backtest.results.summary.run import RunSummary


def answers(summary: RunSummary) -> list[str]:
    """What the first screen says of it."""
    return []


def sections(summary: RunSummary) -> list[PageSection]:
    """Its sections, if it has any."""
    return []
