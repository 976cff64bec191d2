"""The page that shows what is in some loan files."""

import textwrap
from collections import defaultdict

from backtest.report import performance, plots, words
from backtest.report.blocks import (
    Block,
    Chart,
    ChartChoice,
    Page,
    PageSection,
    PageTable,
    TableColumn,
)
from backtest.report.formats import Currency, count, percent, share, text
from backtest.report.plots import Axis
from backtest.results.performance_tables import Performance
from backtest.results.summary.inspection import DefaultRate, InspectionSummary
from backtest.results.summary.research import GroupReturns

LEAST_EMPTY_SHOWN = 0.005  # a smaller share would read as 0%
LONGEST_LIST = 240  # characters of column names in one sentence
EMPTIEST_CHARTED = 15
RATES: list[TableColumn[DefaultRate]] = [
    TableColumn("Loans", lambda row: row.loans, count),
    TableColumn("Paid", lambda row: row.paid, count),
    TableColumn("Defaulted", lambda row: row.defaulted, count),
    TableColumn("Default rate", lambda row: row.default_rate, share),
]
RETURNS: list[TableColumn[GroupReturns]] = [
    TableColumn("IRR", lambda row: row.irr, percent),
    TableColumn("Net loss", lambda row: row.net_loss, share),
]


def page(summary: InspectionSummary, tables: Performance) -> Page:
    """The page of an inspection, from its summary and its pool performance."""
    statuses = {
        "paid": summary.paid,
        "defaulted": summary.defaulted,
        "removed": summary.removed,
        "open": summary.open,
    }
    rates = {name.replace("_", " "): groups for name, groups in summary.default_rates.items()}
    returns = {name.replace("_", " "): groups for name, groups in (summary.returns or {}).items()}
    set_aside = [
        f"Loans set aside as {reason}: {count(loans)}."
        for reason, loans in summary.set_aside_by_reason.items()
    ]
    outcome_charts: list[Block] = [_status_chart(statuses)]
    outcome_charts += [_rate_chart(name, groups) for name, groups in rates.items()]
    if returns:
        figures = {name: _returns_figure(name, groups) for name, groups in returns.items()}
        outcome_charts.append(ChartChoice("Returns by", figures))
    currency = Currency(summary.currency)
    speeds = [performance.in_short("The loans", summary.performance)] if summary.performance else []
    return Page(
        title=f"{count(summary.loans)} {words.loans_of(summary.source, summary.synthetic)}",
        subtitle=f"Issued from {words.month(summary.first_issued)} to "
        f"{words.month(summary.last_issued)}; snapshot {summary.snapshot}",
        answers=[_lent(summary, statuses), *speeds, _used(summary), *_not_used(summary)],
        figures=[(count(loans), status) for status, loans in statuses.items()],
        tables=[_rate_table(name, groups, returns.get(name)) for name, groups in rates.items()],
        notes=[*set_aside, *summary.notes],
        sections=[
            PageSection("Outcomes", outcome_charts),
            *performance.pool_sections("The loans", summary.performance, tables, currency),
            *performance.drift_sections(tables.drift, performance.AGAINST_EARLIER),
            _columns_section(summary),
        ],
    )


def _lent(summary: InspectionSummary, statuses: dict[str, int]) -> str:
    listed = ", ".join(f"{count(loans)} {status}" for status, loans in statuses.items())
    said = (
        f"{Currency(summary.currency).whole(summary.funded)} was lent: {listed}. "
        "Default rates are of resolved loans, which overstates them for young vintages."
    )
    if summary.returns:
        said += " IRR and net loss are buy-all's, after fees, with open loans valued."
    return said


def _used(summary: InspectionSummary) -> str:
    names = []
    for name in summary.used:
        empty = summary.missing[name]
        names.append(f"{name} ({empty:.0%} empty)" if empty >= LEAST_EMPTY_SHOWN else name)
    return f"Used: {', '.join(names)}"


def _not_used(summary: InspectionSummary) -> list[str]:
    """A sentence for each kind of reason."""
    by_reason = defaultdict(list)
    for name, reason in summary.not_used.items():
        label = name
        kind = reason
        if reason.startswith("correlated"):
            label = f"{name} {reason.removeprefix('correlated ')}"
            kind = "correlated"
        if reason.endswith("empty"):
            kind = "too empty"
        by_reason[kind].append(label)
    return [
        f"Not used, {reason}: {textwrap.shorten(', '.join(names), LONGEST_LIST)}"
        for reason, names in by_reason.items()
    ]


def _rate_table(
    name: str, groups: list[DefaultRate], returns: list[GroupReturns] | None
) -> PageTable:
    rows = [(group.label, group) for group in groups]
    table = PageTable.of(f"By {name}", name.capitalize(), rows, RATES)
    if returns is None:
        return table
    earned = [[column.read(group) for column in RETURNS] for group in returns]
    return PageTable(
        title=table.title,
        header=table.header + [column.heading for column in RETURNS],
        rows=[counts + rates for counts, rates in zip(table.rows, earned, strict=True)],
        formats=table.formats + [column.show for column in RETURNS],
    )


def _returns_figure(name: str, groups: list[GroupReturns]) -> plots.Figure:
    return plots.bars(
        labels=[group.label for group in groups],
        series={"Buy all": [group.irr for group in groups]},
        x=Axis(name.capitalize(), "category"),
        y=Axis("IRR of buy-all, a year", "percent"),
    )


def _status_chart(statuses: dict[str, int]) -> Chart:
    series = {"Loans": list(statuses.values())}
    figure = plots.bars(list(statuses), series, Axis("Status", "category"), Axis("Loans"))
    return Chart("Loans by status", figure)


def _rate_chart(name: str, groups: list[DefaultRate]) -> Chart:
    figure = plots.bars(
        labels=[group.label for group in groups],
        series={"Default rate": [group.default_rate for group in groups]},
        x=Axis(name.capitalize(), "category"),
        y=Axis("Defaults among resolved loans", "percent"),
    )
    return Chart(f"Default rate by {name}", figure)


def _columns_section(summary: InspectionSummary) -> PageSection:
    names = summary.correlation.columns
    unnamed = Axis("", "category")
    heatmap = plots.heatmap(names, names, summary.correlation.matrix, unnamed, unnamed, Axis("r"))

    emptiest = sorted(summary.used, key=lambda name: -summary.missing[name])[:EMPTIEST_CHARTED]
    gaps = {name: summary.missing[name] for name in emptiest}
    bars = plots.ranked_bars(gaps, Axis("Share empty", "percent"))

    uses = dict.fromkeys(summary.used, "used") | summary.not_used
    table = PageTable(
        title="Every column",
        header=["Column", "Use", "Empty"],
        rows=[[name, use, summary.missing.get(name)] for name, use in uses.items()],
        formats=[text, text, share],
    )
    charts = Chart("Correlation", heatmap), Chart("Missing values in the columns used", bars)
    return PageSection("Columns", [*charts, table])
