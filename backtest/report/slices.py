"""Returns by slice, as a table, a chart and a sentence, and the page of `backtest slice`."""

from collections.abc import Sequence

from backtest.report import plots, words
from backtest.report.blocks import Page, PageTable, TableColumn
from backtest.report.formats import Currency, count, percent, points, share
from backtest.report.plots import Axis, Figure
from backtest.results.slice_tables import THIN_BELOW_LOANS
from backtest.results.summary.research import SliceReturns
from backtest.results.summary.run import RunSummary

OURS = "This strategy"
THEIRS = "Buy all"
THIN = f"under {THIN_BELOW_LOANS} loans"
MANY_LOOKS = "Of many slices, a few will stand out by luck alone."
LEAST_SHOWN = 0.00005  # a smaller part of the lift would read as 0.00 points
Rows = Sequence[SliceReturns]


def figure(name: str, rows: Rows) -> Figure:
    """Each slice's IRR, with its interval, beside buy-all's."""
    return plots.bars(
        [row.label for row in rows],
        {OURS: [row.irr for row in rows], THEIRS: [row.buy_all_irr for row in rows]},
        Axis(name, "category"),
        Axis("IRR, a year", "percent"),
        intervals={OURS: [(row.irr_low, row.irr_high) for row in rows]},
        thin={
            OURS: [row.thin for row in rows],
            THEIRS: [row.buy_all_loans < THIN_BELOW_LOANS for row in rows],
        },
    )


def _labelled(rows: Rows) -> list[tuple[str, SliceReturns]]:
    return [(f"{row.label} *" if row.thin else row.label, row) for row in rows]


def returns_table(name: str, rows: Rows, currency: Currency, folded: bool = False) -> PageTable:
    """The picks' returns in each slice. A star marks a thin one."""
    columns: list[TableColumn[SliceReturns]] = [
        TableColumn("Loans", lambda row: row.loans, count),
        TableColumn("Invested", lambda row: row.invested, currency.whole),
        TableColumn("Profit", lambda row: row.profit, currency.whole),
        TableColumn("ROI", lambda row: row.roi, share),
        TableColumn("IRR", lambda row: row.irr, percent),
        TableColumn("Low", lambda row: row.irr_low, share),
        TableColumn("High", lambda row: row.irr_high, share),
        TableColumn("Net loss", lambda row: row.net_loss, share),
    ]
    return PageTable.of(f"The picks by {name}", name, _labelled(rows), columns, folded)


def lift_table(name: str, rows: Rows, folded: bool = False) -> PageTable:
    """Buy-all in each slice, and the slice's part of the lift."""
    columns: list[TableColumn[SliceReturns]] = [
        TableColumn("Loans", lambda row: row.buy_all_loans, count),
        TableColumn("ROI", lambda row: row.buy_all_roi, share),
        TableColumn("IRR", lambda row: row.buy_all_irr, percent),
        TableColumn("Net loss", lambda row: row.buy_all_net_loss, share),
        TableColumn("Picks' IRR", lambda row: row.irr, percent),
        TableColumn("Mix", lambda row: row.mix, points),
        TableColumn("Selection", lambda row: row.selection, points),
    ]
    title = f"Buy all by {name}, and the lift"
    return PageTable.of(title, name, _labelled(rows), columns, folded)


def lift_parts(rows: Rows) -> tuple[float, float] | None:
    """Mix and selection in all, if there is any lift to explain."""
    mix = sum(row.mix or 0 for row in rows)
    selection = sum(row.selection or 0 for row in rows)
    return (mix, selection) if max(abs(mix), abs(selection)) >= LEAST_SHOWN else None


def why(name: str, rows: Rows) -> list[str]:
    """A sentence on where the lift came from, if there is any."""
    parts = lift_parts(rows)
    if parts is None:
        return []
    mix, selection = parts
    return [
        f"By {name}, the notes' lift of {points(mix + selection)} points over buy-all is "
        f"{points(mix)} from mix (how much went into each slice) and {points(selection)} from "
        "selection (which loans were picked within each)."
    ]


def page(summary: RunSummary, name: str, rows: Rows) -> Page:
    """What `backtest slice` prints."""
    bought = [row for row in rows if row.loans]
    tables = [returns_table(name, bought, Currency.of(summary.data)), lift_table(name, rows)]
    earned = (
        f"The {count(summary.portfolio.loans)} picks earned {percent(summary.portfolio.irr)} a "
        f"year (IRR), and buy-all {percent(summary.buy_all.irr)}."
    )
    key = f"Low and High are the IRR's 95% interval. * marks a thin slice, of {THIN} picked."
    return Page(
        title=f"{summary.name} by {name}",
        subtitle=words.subtitle(summary),
        answers=[earned, *why(name, rows)],
        figures=[],
        tables=tables,
        notes=[f"{key} {MANY_LOOKS}", *summary.notes],
    )
