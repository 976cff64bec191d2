"""A run's losses over time, and its returns had things gone worse."""

from backtest.portfolio.stress import Repricing, Stressed
from backtest.report import plots
from backtest.report.blocks import Block, Chart, PageSection, PageTable, TableColumn
from backtest.report.formats import percent
from backtest.report.plots import Axis
from backtest.results.summary.run import RunSummary


def section(summary: RunSummary) -> PageSection:
    """The loss curves, the stress tests and the break-even multiple."""
    sentences = []
    multiple = summary.stress.break_even_loss_multiple
    if multiple is not None:
        sentences.append(f"The strategy breaks even at {multiple:.2f} times its net credit losses.")
    blocks: list[Block] = [_stress_tests(summary.stress)]
    if summary.performance is None:  # or else that section has the curves
        blocks.insert(0, _loss_curves(summary))
    return PageSection("Risk", blocks, sentences)


def in_short(stress: Stressed) -> str:
    """The worst stress test, for the first screen."""
    worst = stress.all_three
    return (
        f"Under stress (losses {_times(worst.loss_multiple)}, recoveries "
        f"{_times(worst.recovery_multiple)}, fees {_times(worst.fee_multiple)}) the notes would "
        f"earn {percent(worst.irr)} a year."
    )


def _loss_curves(summary: RunSummary) -> Chart:
    by_vintage = summary.net_loss_curves
    lost = "Lost so far, of money invested"
    caption = "Net of recoveries, and only to the age that the whole vintage has reached."
    if by_vintage is None:  # stored by 0.1.0
        by_vintage = summary.loss_curves or {}
        lost = "Share of money charged off"
        caption = "Before recoveries. A young vintage flattens where few of its loans are that old."
    curves = {vintage: (range(len(curve)), curve) for vintage, curve in by_vintage.items()}
    figure = plots.lines(curves, Axis("Months since issue"), Axis(lost, "percent"))
    return Chart("Cumulative losses by vintage", figure, caption)


def _stress_tests(stress: Stressed) -> PageTable:
    rows = [
        ("Higher losses", stress.higher_losses),
        ("Lower recoveries", stress.lower_recoveries),
        ("Higher fees", stress.higher_fees),
        ("All three", stress.all_three),
    ]
    columns: list[TableColumn[Repricing]] = [
        TableColumn("IRR", lambda row: row.irr, percent),
        TableColumn("ROI", lambda row: row.roi, percent),
        TableColumn("Losses", lambda row: row.loss_multiple, _times),
        TableColumn("Recoveries", lambda row: row.recovery_multiple, _times),
        TableColumn("Fees", lambda row: row.fee_multiple, _times),
    ]
    return PageTable.of("The same picks, repriced", "Stress", rows, columns)


def _times(multiple: float) -> str:
    return f"{multiple:g}x"
