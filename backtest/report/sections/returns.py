"""A run's returns by vintage, grade and term, and where the gross rate went."""

from backtest.portfolio.measures import Bridge, Measures
from backtest.report import plots, words
from backtest.report.blocks import Chart, PageSection, PageTable, TableColumn
from backtest.report.formats import Currency, count, percent, share, years
from backtest.report.plots import Axis
from backtest.results.summary.portfolio import GroupMeasures
from backtest.results.summary.run import RunSummary


def section(summary: RunSummary) -> PageSection:
    """A chart and a table for each breakdown, and the bridge to the net return."""
    ours, theirs = summary.portfolio, summary.buy_all
    charts = [
        _beside_buy_all("vintage", ours.by_vintage, theirs.by_vintage),
        _beside_buy_all("grade", ours.by_grade, theirs.by_grade),
        _beside_buy_all("term", ours.by_term, theirs.by_term),
    ]
    if ours.bridge:
        charts.append(_bridge(ours.bridge))
    tables = [
        _measures("vintage", ours.by_vintage, summary, folded=False),
        _measures("grade", ours.by_grade, summary, folded=True),
        _measures("term", ours.by_term, summary, folded=True),
    ]
    sentences = []
    if worst := ours.worst_vintage:
        sentences.append(f"The worst vintage was {worst.label}, at {percent(worst.irr)} a year.")
    sentences.append(words.NET_LOSS)
    return PageSection("Returns", [*charts, *tables], sentences)


def _beside_buy_all(name: str, ours: list[GroupMeasures], theirs: list[GroupMeasures]) -> Chart:
    labels = [group.label for group in ours]
    their_irr = {group.label: group.irr for group in theirs}
    series = {
        "This strategy": [group.irr for group in ours],
        "Buy all": [their_irr.get(label) for label in labels],
    }
    across = Axis(name.capitalize(), "category")
    figure = plots.bars(labels, series, across, Axis("IRR, a year", "percent"))
    return Chart(f"Returns by {name}", figure)


def _bridge(bridge: Bridge) -> Chart:
    steps = {
        "Interest": bridge.interest,
        "Fees": bridge.fees,
        "Losses": bridge.losses,
        "Recoveries": bridge.recoveries,
    }
    base = "principal owed"
    if bridge.price:
        steps["Premium" if bridge.price < 0 else "Discount"] = bridge.price
        base = "principal at cost"
    steps["Compounding"] = bridge.compounding
    figure = plots.waterfall(steps, "Net", Axis(f"A year, on {base}", "percent"))
    caption = "Realised so far. The net figure is the Net Annualized Return."
    return Chart("From gross rate to net return", figure, caption)


def _measures(
    name: str, groups: list[GroupMeasures], summary: RunSummary, folded: bool
) -> PageTable:
    columns: list[TableColumn[Measures]] = [
        TableColumn("Loans", lambda row: row.loans, count),
        TableColumn("Invested", lambda row: row.invested, Currency.of(summary.data).whole),
        TableColumn("IRR", lambda row: row.irr, percent),
        TableColumn("ROI", lambda row: row.roi, percent),
        TableColumn("Net annualized", lambda row: row.net_annualized_return, percent),
        TableColumn("Adjusted", lambda row: row.adjusted_net_annualized_return, percent),
        TableColumn("Rate", lambda row: row.weighted_rate, percent),
        TableColumn("Years lent so far", lambda row: row.average_life_years, years),
        TableColumn("Charged off", lambda row: row.charge_off_rate, share),
        TableColumn("Lost so far", lambda row: row.loss_rate, share),
        TableColumn("Net loss", lambda row: row.net_loss, share),
        TableColumn("Valued", lambda row: row.valued_share, share),
    ]
    rows: list[tuple[str, Measures]] = [(group.label, group) for group in groups]
    rows.append(("All", summary.portfolio))
    return PageTable.of(f"Measures by {name}", name.capitalize(), rows, columns, folded)
