"""A comparison's strategies beside each other: their returns, and how their settings differ."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate

from backtest.report import plots, ranking, words
from backtest.report.blocks import Block, Chart, PageSection, PageTable
from backtest.report.formats import text
from backtest.report.plots import Axis, Estimate
from backtest.results.summary.comparison import ComparisonSummary, ProfitCurves, StrategyRow
from backtest.results.summary.plain import ABSENT
from backtest.results.summary.provenance import Settings


def section(summary: ComparisonSummary) -> PageSection:
    """Charts of the strategies that have an IRR, and tables of them all."""
    rated = [row for row in summary.strategies if row.irr is not None]
    blocks: list[Block] = []
    if rated:
        blocks.append(_lifts(rated))
        blocks.append(_cumulative_profit(summary.by_issue_month, rated))
        blocks.append(_return_against_loss(rated))
    if rated and summary.sweep:
        blocks.append(_sweep(summary, rated))
    blocks.append(ranking.everything(summary))
    blocks += _differences([summary.configs[row.name] for row in summary.strategies])
    return PageSection("Side by side", blocks)


def _lifts(rated: list[StrategyRow]) -> Chart:
    lifts = [
        Estimate(row.name, row.lift, *ranking.lift_interval(row))
        for row in rated[: ranking.SHOWN]
        if row.lift is not None
    ]
    figure = plots.intervals(lifts, Axis("IRR above buy-all", "percent"))
    allowing = "before allowing" if rated[0].joint_lift_low is ABSENT else "allowing"
    caption = f"95% intervals, {allowing} for the number tried."
    return Chart("Lift over buy-all", figure, caption)


def _cumulative_profit(issued: ProfitCurves, rated: list[StrategyRow]) -> Chart:
    invested = {row.name: row.invested for row in rated}
    curves = {
        name: (issued.months, [total / invested[name] for total in accumulate(profit)])
        for name, profit in issued.profit.items()
        if invested.get(name)
    }
    of_invested = Axis("Of all money invested", "percent")
    figure = plots.lines(curves, Axis("Issue month", "date"), of_invested)
    caption = "Of the best five: the whole-life profit of the loans bought up to each month."
    return Chart("Cumulative profit", figure, caption)


def _return_against_loss(rated: list[StrategyRow]) -> Chart:
    figure = plots.dots(
        names=[row.name for row in rated],
        xs=[ranking.net_loss(row) for row in rated],
        ys=[row.irr for row in rated],
        x=Axis("Net loss", "percent"),
        y=Axis("IRR, a year", "percent"),
    )
    return Chart("Return against loss", figure, words.NET_LOSS)


def _sweep(summary: ComparisonSummary, rated: list[StrategyRow]) -> Chart:
    """IRR over the first two keys swept. A sweep of one key has one unnamed row."""
    x_key = summary.sweep[0]
    y_key = summary.sweep[1] if len(summary.sweep) > 1 else ""

    def cell_of(settings: Settings) -> tuple[str, str]:
        x = str(settings.get(x_key))
        y = str(settings.get(y_key)) if y_key else ""
        return x, y

    title, rate_of = _swept_rate(summary.sweep[:2])
    best: dict[tuple[str, str], float | None] = {}
    for row in rated:  # best first
        best.setdefault(cell_of(summary.configs[row.name]), rate_of(row))
    cells = [cell_of(settings) for settings in summary.configs.values()]
    xs = list(dict.fromkeys(x for x, _ in cells))
    ys = list(dict.fromkeys(y for _, y in cells))
    rates = [[best.get((x, y)) for x in xs] for y in ys]
    figure = plots.heatmap(
        xs, ys, rates, Axis(x_key, "category"), Axis(y_key, "category"), Axis(title, "percent")
    )
    return Chart("The sweep", figure, f"{title}; where more keys were swept, the best over those.")


def _swept_rate(keys: list[str]) -> tuple[str, Callable[[StrategyRow], float | None]]:
    """The rate that these keys move: neither debt nor a scenario changes the notes' own."""
    of_debt = any(key.startswith("financing.") for key in keys)
    entries = [key.rpartition(".")[0] for key in keys]
    names = [each.removeprefix("scenarios.") for each in entries if each.startswith("scenarios.")]
    if names and of_debt:
        return f"Equity IRR: {names[0]}", partial(ranking.scenario_equity_irr, names[0])
    if names:
        return f"IRR: {names[0]}", partial(ranking.scenario_irr, names[0])
    if of_debt:
        return "Equity IRR", ranking.equity_irr
    return "IRR", lambda row: row.irr


def _differences(configs: list[Settings]) -> list[PageTable]:
    """A table of the settings on which the strategies disagree, if there are any."""
    keys = dict.fromkeys(key for config in configs for key in config if key != "name")
    differing = [
        key for key in keys if any(config.get(key) != configs[0].get(key) for config in configs)
    ]
    if not differing:
        return []
    table = PageTable(
        title="Settings that differ",
        header=["Strategy", *differing],
        rows=[[config["name"], *map(config.get, differing)] for config in configs],
        formats=[text, *(_setting for _ in differing)],
        folded=len(configs) > ranking.SHOWN,
    )
    return [table]


def _setting(value: object) -> str:
    return "" if value is None else str(value)
