"""The table of a comparison's strategies, in short for the first screen and in full."""

from dataclasses import replace
from functools import partial

from backtest.report import words
from backtest.report.blocks import PageTable, TableColumn
from backtest.report.formats import Currency, count, percent, points, share
from backtest.results.summary.comparison import ComparisonSummary, StrategyRow
from backtest.results.summary.plain import ABSENT, or_none

SHOWN = 15  # strategies on the first screen and in the interval chart


def best(summary: ComparisonSummary) -> list[PageTable]:
    """The leading strategies' returns with their intervals, and then on any holdout."""
    yardstick = "buying every loan"
    if prices_differ(summary) or any(map(words.has_limits, summary.configs.values())):
        yardstick = "buy-all at each one's price and limits"
    title = f"Ranking, with 95% intervals; lift is in points over {yardstick}"
    rows = [(row.name, row) for row in summary.strategies[:SHOWN]]
    tables = [PageTable.of(title, "Strategy", rows, _return_columns(summary))]
    for whose, columns in _outlook_columns(summary).items():
        tables.append(
            PageTable.of(f"{whose}, which the ranking ignores", "Strategy", rows, columns)
        )
    if summary.holdout:
        tables.append(PageTable.of("On the holdout", "Strategy", rows, _later_columns(summary)))
    return tables


def prices_differ(summary: ComparisonSummary, among: list[StrategyRow] | None = None) -> bool:
    """Whether these strategies, by default all, pay different prices."""
    configs = [summary.configs[row.name] for row in among or summary.strategies]
    return len({config.get("purchase.price", 1) for config in configs}) > 1


def everything(summary: ComparisonSummary) -> PageTable:
    """Every strategy, with its size and its losses too."""
    rows = [(row.name, row) for row in summary.strategies]
    columns: list[TableColumn[StrategyRow]] = [
        *_return_columns(summary),
        *(
            replace(column, heading=f"{whose}: {column.heading}")
            for whose, own in _outlook_columns(summary).items()
            for column in own
        ),
        *_later_columns(summary),
        TableColumn("ROI", lambda row: row.roi, percent),
        TableColumn("Loans", lambda row: row.loans, count),
        TableColumn("Invested", lambda row: row.invested, Currency.of(summary.data).whole),
        TableColumn("Net loss", net_loss, share),
        TableColumn("Valued", lambda row: row.valued_share, share),
    ]
    return PageTable.of("Every strategy", "Strategy", rows, columns, folded=len(rows) > SHOWN)


def net_loss(row: StrategyRow) -> float | None:
    """0.1.0 stored it as `loss_rate`."""
    return row.loss_rate if row.net_loss is ABSENT else row.net_loss


def lift_interval(row: StrategyRow) -> tuple[float | None, float | None]:
    """The one that allows for the number tried, as the verdicts do. 0.1.0 stored none such."""
    if row.joint_lift_low is ABSENT:
        return row.lift_low, row.lift_high
    return row.joint_lift_low, or_none(row.joint_lift_high)


def account_rate(row: StrategyRow) -> float | None:
    """The headline of the strategy's account, if it has one."""
    return or_none(row.account_irr if row.account_active_irr is ABSENT else row.account_active_irr)


def later_account_rate(row: StrategyRow) -> float | None:
    """The same on the holdout."""
    active = row.holdout_account_active_irr
    return or_none(row.holdout_account_irr if active is ABSENT else active)


def _any_account(summary: ComparisonSummary) -> bool:
    return any(row.account_irr is not ABSENT for row in summary.strategies)


def _return_columns(summary: ComparisonSummary) -> list[TableColumn[StrategyRow]]:
    columns: list[TableColumn[StrategyRow]] = [
        TableColumn("Notes' IRR" if _any_account(summary) else "IRR", lambda row: row.irr, percent),
        TableColumn("IRR low", lambda row: row.irr_low, percent),
        TableColumn("IRR high", lambda row: row.irr_high, percent),
        TableColumn("Lift", lambda row: row.lift, points),
        TableColumn("Lift low", lambda row: lift_interval(row)[0], points),
        TableColumn("Lift high", lambda row: lift_interval(row)[1], points),
    ]
    if _any_account(summary):
        columns.append(TableColumn("Account IRR", account_rate, percent))
    return columns


def _outlook_columns(summary: ComparisonSummary) -> dict[str, list[TableColumn[StrategyRow]]]:
    """The notes' IRR in each scenario, and the equity's, where any strategy has them."""
    rows = summary.strategies
    names = dict.fromkeys(name for row in rows for name in row.scenario_irrs or {})
    found = {}
    if names:
        found["IRR in scenarios"] = [
            TableColumn(name, partial(scenario_irr, name), percent) for name in names
        ]
    if any(row.equity_irr is not ABSENT for row in rows):
        found["Equity IRR"] = [
            TableColumn("Base case", equity_irr, percent),
            *(TableColumn(name, partial(scenario_equity_irr, name), percent) for name in names),
        ]
    return found


def equity_irr(row: StrategyRow) -> float | None:
    """After debt, if the strategy has any."""
    return or_none(row.equity_irr)


def scenario_irr(name: str, row: StrategyRow) -> float | None:
    """The notes' IRR in a scenario, if the strategy has one of that name."""
    return (row.scenario_irrs or {}).get(name)


def scenario_equity_irr(name: str, row: StrategyRow) -> float | None:
    """The same for its equity."""
    return (row.scenario_equity_irrs or {}).get(name)


def _later_columns(summary: ComparisonSummary) -> list[TableColumn[StrategyRow]]:
    if not summary.holdout:
        return []
    heading = "Later notes' IRR" if _any_account(summary) else "Later IRR"
    columns: list[TableColumn[StrategyRow]] = [
        TableColumn("Later rank", lambda row: row.holdout_rank, count),
        TableColumn(heading, lambda row: or_none(row.holdout_irr), percent),
    ]
    if summary.ranked_by != "irr":
        columns.append(TableColumn("Later account IRR", later_account_rate, percent))
    return columns
