"""A run's money: what went in, what came back, and when."""

from itertools import accumulate

import polars as pl

from backtest.portfolio.measures import ValuedReturns
from backtest.report import plots
from backtest.report.blocks import Block, Chart, PageSection, PageTable, TableColumn
from backtest.report.formats import Currency, percent
from backtest.report.plots import Axis
from backtest.results.summary.portfolio import PortfolioSummary
from backtest.results.summary.run import RunSummary

MONTH = Axis("Month", "date")
ISSUED = Axis("Issue month", "date")


def section(summary: RunSummary, cashflows: pl.DataFrame) -> PageSection:
    """Profit and cash over time, and the open loans' worth."""
    currency = Currency.of(summary.data)
    amounts = Axis.of_money(currency)
    any_valued = bool(summary.portfolio.valued)
    flows = cashflows.with_columns(
        pl.col("month").cast(pl.String),
        received=pl.col("payments") - pl.col("fees") + pl.col("recoveries"),
    )
    blocks: list[Block] = [
        _cumulative_profit(summary, amounts),
        _growth(flows, any_valued, amounts),
        _monthly_cash(flows, amounts),
        _bought(summary, amounts),
    ]
    if summary.portfolio.open_loans:
        blocks.append(_valuations(summary.portfolio, currency))
    return PageSection("The money", blocks)


def _cumulative_profit(summary: RunSummary, amounts: Axis) -> Chart:
    issued = summary.by_issue_month
    scale = summary.portfolio.invested / summary.buy_all.invested
    ours = list(accumulate(issued.profit))
    theirs = [scale * profit for profit in accumulate(issued.buy_all_profit)]
    curves = {
        "This strategy": (issued.months, ours),
        "Buy all, with as much money": (issued.months, theirs),
    }
    caption = "The whole-life profit of the loans bought up to each month."
    return Chart("Cumulative profit", plots.lines(curves, ISSUED, amounts), caption)


def _growth(flows: pl.DataFrame, any_valued: bool, amounts: Axis) -> Chart:
    months = flows["month"].to_list()
    net = {"Realised": flows["received"] - flows["invested"]}
    if any_valued:
        net["With open loans' value"] = flows["net"]
    curves = {name: (months, each.cum_sum().round(2).to_list()) for name, each in net.items()}
    caption = "All cash received, less all cash invested."
    return Chart("Growth of the money", plots.lines(curves, MONTH, amounts), caption)


def _monthly_cash(flows: pl.DataFrame, amounts: Axis) -> Chart:
    parts = {
        "Received": flows["received"],
        "Invested": -flows["invested"],
        "Valued": flows["valued"],
    }
    series = {name: part.round(2).to_list() for name, part in parts.items() if part.abs().sum()}
    figure = plots.bars(flows["month"].to_list(), series, MONTH, amounts, stacked=True)
    return Chart("Monthly cash flows", figure, "Net of fees.")


def _bought(summary: RunSummary, amounts: Axis) -> Chart:
    issued = summary.by_issue_month
    figure = plots.bars(issued.months, issued.bought, ISSUED, amounts, stacked=True)
    return Chart("What was bought", figure, "By grade.")


def _valuations(portfolio: PortfolioSummary, currency: Currency) -> PageTable:
    columns: list[TableColumn[ValuedReturns]] = [
        TableColumn("Cash counted", lambda row: row.valued, currency.whole),
        TableColumn("IRR", lambda row: row.irr, percent),
        TableColumn("ROI", lambda row: row.roi, percent),
    ]
    rows = portfolio.by_valuation.items()
    return PageTable.of("Under each valuation", "Open loans", rows, columns)
