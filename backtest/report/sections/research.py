"""A run's returns by listing column, and by the number of notes held."""

from backtest.portfolio.sizing import Size
from backtest.report import plots, slices
from backtest.report.blocks import Block, Chart, ChartChoice, PageSection, PageTable, TableColumn
from backtest.report.formats import Currency, count, percent, points, share
from backtest.report.plots import Axis
from backtest.results.summary.research import SliceReturns
from backtest.results.summary.run import RunSummary


def sections(summary: RunSummary) -> list[PageSection]:
    """None for a run that was stored without these figures."""
    research = summary.research
    found = []
    if research and research.by:
        found.append(_by_column(research.by, Currency.of(summary.data)))
    if research and research.sizing:
        found.append(_sizing(research.sizing, summary))
    return found


def _by_column(by: dict[str, list[SliceReturns]], currency: Currency) -> PageSection:
    caption = (
        f"Whiskers are 95% intervals. A pale bar has {slices.THIN}, and a star in the tables. "
        f"{slices.MANY_LOOKS} `backtest slice` takes any other column."
    )
    figures = {name: slices.figure(name, rows) for name, rows in by.items()}
    blocks: list[Block] = [ChartChoice("Returns by", figures, caption)]
    parts = [(name, found) for name, rows in by.items() if (found := slices.lift_parts(rows))]
    if parts:
        columns: list[TableColumn[tuple[float, float]]] = [
            TableColumn("Mix", lambda row: row[0], points),
            TableColumn("Selection", lambda row: row[1], points),
            TableColumn("Lift", sum, points),
        ]
        blocks.append(PageTable.of("Why it won or lost", "By", parts, columns))
    for name, rows in by.items():
        blocks.append(slices.returns_table(name, rows, currency, folded=True))
        blocks.append(slices.lift_table(name, rows, folded=True))
    return PageSection("Slices", blocks, slices.why(*next(iter(by.items()))))


def _sizing(sizes: list[Size], summary: RunSummary) -> PageSection:
    figure = plots.fan(
        [size.notes for size in sizes],
        ("Median", [size.irr_median for size in sizes]),
        {
            "9 in 10": ([size.irr_p5 for size in sizes], [size.irr_p95 for size in sizes]),
            "Half": ([size.irr_p25 for size in sizes], [size.irr_p75 for size in sizes]),
        },
        Axis("Notes held"),
        Axis("IRR, a year", "percent"),
    )
    caption = (
        "Equal notes drawn at random from the picks, by the money in each, over the whole period. "
        "This is the luck of which loans you hold. More notes do nothing against a worse economy."
    )
    if summary.portfolio.open_loans:
        caption += " Each open loan is given an ending, drawn by the projection's chances."
        if summary.assumptions.valuation != "projected":
            caption += " So these are projected returns, which the headline is not."
    columns: list[TableColumn[Size]] = [
        TableColumn("5th percentile", lambda size: size.irr_p5, percent),
        TableColumn("Median IRR", lambda size: size.irr_median, percent),
        TableColumn("95th percentile", lambda size: size.irr_p95, percent),
        TableColumn("Chance of a loss", lambda size: size.chance_of_loss, share),
    ]
    rows = [(count(size.notes), size) for size in sizes]
    blocks: list[Block] = [
        Chart("Return by the number of notes", figure, caption),
        PageTable.of("Portfolios of each size", "Notes", rows, columns),
    ]
    ends = dict.fromkeys((sizes[0], sizes[-1]))
    return PageSection("How many notes do I need?", blocks, [_spread(size) for size in ends])


def _spread(size: Size) -> str:
    return (
        f"With {count(size.notes)} notes, nine portfolios in ten earned from "
        f"{percent(size.irr_p5)} to {percent(size.irr_p95)} a year, and "
        f"{share(size.chance_of_loss)} lost money."
    )
