"""A stored summary, read back into its type."""

import json
from pathlib import Path

from backtest.results.folder import read_file
from backtest.results.summary.comparison import ComparisonSummary
from backtest.results.summary.plain import from_plain
from backtest.results.summary.run import RunSummary
from backtest.tables.own import SUMMARY


def read_summary(folder: Path) -> RunSummary | ComparisonSummary:
    """A folder's summary, after checking it against its checksum."""
    plain = json.loads(read_file(folder, SUMMARY))
    if "strategies" in plain:
        return from_plain(ComparisonSummary, plain)
    return from_plain(RunSummary, plain)


def is_from_first_release(summary: RunSummary | ComparisonSummary) -> bool:
    """Whether 0.1.0 stored it, which kept no count of outdated predictions."""
    return summary.ledger is None or summary.ledger.outdated_predictions is None
