"""The table of a comparison's strategies, in short for the first screen and in full."""

from backtest.report.blocks import PageTable, TableColumn
from backtest.report.formats import Currency, count, percent, points, share
from backtest.results.summary.comparison import ComparisonSummary, RankedBy, StrategyRow
from backtest.results.summary.plain import ABSENT, or_none

SHOWN = 15  # strategies on the first screen and in the interval chart


def best(summary: ComparisonSummary) -> PageTable:
    """The leading strategies' returns, with their intervals."""
    title = "Ranking, with 95% intervals; lift is in points over buy-all"
    rows = [(row.name, row) for row in summary.strategies[:SHOWN]]
    return PageTable.of(title, "Strategy", rows, _return_columns(summary))


def everything(summary: ComparisonSummary) -> PageTable:
    """Every strategy, with its size and its losses too."""
    rows = [(row.name, row) for row in summary.strategies]
    columns: list[TableColumn[StrategyRow]] = [
        *_return_columns(summary),
        TableColumn("ROI", lambda row: row.roi, percent),
        TableColumn("Loans", lambda row: row.loans, count),
        TableColumn("Invested", lambda row: row.invested, Currency.of(summary.data).whole),
        TableColumn("Net loss", lambda row: row.loss_rate, share),
        TableColumn("Valued", lambda row: row.valued_share, share),
    ]
    return PageTable.of("Every strategy", "Strategy", rows, columns, folded=len(rows) > SHOWN)


def ranked_rate(row: StrategyRow, ranked_by: RankedBy) -> float | None:
    """The rate that a strategy was ranked by."""
    return or_none(row.account_irr) if ranked_by == "account_irr" else row.irr


def later_rate(row: StrategyRow, ranked_by: RankedBy) -> float | None:
    """The same rate on the holdout."""
    return or_none(row.holdout_account_irr if ranked_by == "account_irr" else row.holdout_irr)


def _return_columns(summary: ComparisonSummary) -> list[TableColumn[StrategyRow]]:
    columns: list[TableColumn[StrategyRow]] = [
        TableColumn("IRR", lambda row: row.irr, percent),
        TableColumn("Low", lambda row: row.irr_low, percent),
        TableColumn("High", lambda row: row.irr_high, percent),
        TableColumn("Lift", lambda row: row.lift, points),
        TableColumn("Low", lambda row: row.lift_low, points),
        TableColumn("High", lambda row: row.lift_high, points),
    ]
    if any(row.account_irr is not ABSENT for row in summary.strategies):
        columns.append(TableColumn("Account IRR", lambda row: or_none(row.account_irr), percent))
    if summary.holdout:
        ranked_by = summary.ranked_by
        columns.append(TableColumn("Later IRR", lambda row: later_rate(row, ranked_by), percent))
        columns.append(TableColumn("Later rank", lambda row: row.holdout_rank, count))
    return columns
