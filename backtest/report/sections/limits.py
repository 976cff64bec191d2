"""A run's report on limits, and on why it bought nothing."""

from backtest.portfolio.record import LimitUse, in_words
from backtest.report import plots
from backtest.report.blocks import Block, Chart, PageSection, PageTable, TableColumn
from backtest.report.formats import count, share, text
from backtest.results.summary.run import RunSummary

YARDSTICKS = "Buy-all and the highest rates keep to the same limits."
HOW_HELD = (
    "Shares are of the principal held just after a purchase, as it was known that day. Nothing is "
    "sold, so a share can pass its limit when other loans repay. No more of its loans are "
    "then bought. Once a portfolio has outgrown a start that was rounded up, the highest share "
    "leaves that start out."
)
COLUMNS: list[TableColumn[LimitUse]] = [
    TableColumn("On", lambda use: use.where or f"each {use.column}", text),
    TableColumn("At most", lambda use: use.share, share),
    TableColumn("Highest", lambda use: use.highest_share, share),
    TableColumn("Last", lambda use: use.last_share, share),
    TableColumn("Batches bound", lambda use: use.batches_bound, count),
    TableColumn("Loans passed over", lambda use: use.loans_passed_over, count),
]


def answers(summary: RunSummary) -> list[str]:
    """What the first screen says of it."""
    limits = summary.limits
    if limits is None:
        return []
    if limits.stopped_by:
        return [f"Of those, {in_words(limits.stopped_by)}."]
    return [" ".join([*(_how_it_bound(use, limits.batches) for use in limits.each), YARDSTICKS])]


def sections(summary: RunSummary) -> list[PageSection]:
    """Its sections, if it has any."""
    if summary.limits is None or not summary.limits.each:
        return []
    uses = summary.limits.each
    title = f"Over {count(summary.limits.batches)} batches"
    blocks: list[Block] = [PageTable.of(title, "Limit", [(use.name, use) for use in uses], COLUMNS)]
    if summary.portfolio.loans:
        blocks.append(_shares_held(uses))
    return [PageSection("Limits", blocks, [HOW_HELD, YARDSTICKS])]


def _how_it_bound(use: LimitUse, batches: int) -> str:
    bound = "never bound"
    if use.batches_bound:
        bound = f"bound in {count(use.batches_bound)} of {count(batches)} batches"
    words = (
        f"The limit '{use.name}', of {share(use.share)}, {bound}: the highest share held was "
        f"{share(use.highest_share)}, and the last {share(use.last_share)}."
    )
    if use.batches_rounded_up:
        words += (
            f" While the portfolio was small, {count(use.batches_rounded_up)} of the batches "
            "exceeded it, by rounding up to a whole loan."
        )
    return words


def _shares_held(uses: list[LimitUse]) -> Chart:
    series = {
        use.name: (list(use.share_by_month), list(use.share_by_month.values())) for use in uses
    }
    figure = plots.lines(series, plots.Axis("", "date"), plots.Axis("Principal held", "percent"))
    caption = "After each month's last purchase. For a column, the share of its largest value."
    return Chart("The share held under each limit", figure, caption)
