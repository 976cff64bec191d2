"""What Freddie Mac's files say of a credit event, and the loss, checked against the file's own."""

from dataclasses import replace

import polars as pl

from backtest.publishers.agencies.agency import RowError, lost_interest, removal_balance
from backtest.publishers.agencies.files import File, month_in, months_in
from backtest.publishers.freddie_mac.layout import PROCEEDS
from backtest.tables.cells import Cells

FIELDS = (
    *("repurchase", "code_month", "last_paid", *PROCEEDS, "expenses", "actual_loss"),
    *("removal_balance", "delinquent_interest", "cramdown"),
)
UNKNOWN, COVERED = "U", "C"  # what may stand in place of a sale's proceeds
SLACK_DOLLARS = 1.0  # between our loss and the file's


def figures(cells: Cells, file: File) -> pl.DataFrame:
    """The figures of rows that end a loan, with proceeds, costs and a loss all above zero.

    The zero-balance month is the month of the sale. Where the seller bought the loan back later
    still, the figures were rewritten then, so that month stands as the disposition. An actual loss
    of 0 beside no proceeds, or blank expenses, stands for one that was never worked out.
    """
    release_47 = "servicer" in file.header.names  # a workbook may lose the empty field after it
    inflow = -1 if release_47 else 1
    word = cells.text("proceeds_sale").str.to_uppercase()
    in_words = word.is_in([UNKNOWN, COVERED]).fill_null(False)
    sale = pl.when(~in_words).then(cells["proceeds_sale"]).alias("proceeds_sale")
    cells = replace(cells, frame=cells.frame.with_columns(sale))

    repurchase = cells.each("repurchase", _repurchase, pl.String)
    defect_settled = repurchase.str.to_date("%Y-%m-%d", strict=False)
    sold = pl.max_horizontal(months_in(cells, "period"), months_in(cells, "code_month"))
    expenses = cells.number("expenses")
    proceeds = cells.total(PROCEEDS)
    actual = cells.number("actual_loss")
    not_worked_out = (actual == 0) & ((proceeds == 0) | expenses.is_null())
    return pl.select(
        last_paid=months_in(cells, "last_paid"),
        foreclosure=pl.lit(None, pl.Date),
        disposition=pl.max_horizontal(sold, defect_settled),
        removal_balance=cells.number("removal_balance").fill_null(0),
        costs=-inflow * expenses.fill_null(0),
        proceeds=inflow * proceeds,
        sale=cells.number("proceeds_sale"),
        in_words=in_words,
        covered=repurchase.is_not_null() | word.eq_missing(COVERED),
        interest=cells.number("delinquent_interest"),
        cramdown=cells.number("cramdown").fill_null(0),
        actual_loss=pl.when(~not_worked_out).then(-inflow * actual),
        release_47=pl.repeat(release_47, len(cells.frame), eager=True),
    )


def _repurchase(text: str) -> str | None:
    """Y, or the day on which a defect was settled: the field is a flag in older releases."""
    flags = {"Y": "Y", "N": None}
    return flags[text.upper()] if text.upper() in flags else month_in(text).isoformat()


def with_losses(loans: pl.DataFrame, error: RowError) -> pl.DataFrame:
    """Net loss = balance + delinquent interest + expenses - proceeds, as the file must agree.

    That interest is already missing from the monthly cash, so the cash at the end is the balance
    and the interest, less the loss. A loan that was bought back or covered loses nothing. Where
    the proceeds are unknown the file's own loss stands, if it has one.
    """
    actual = pl.col("actual_loss")
    no_actual = actual.fill_null(0) == 0
    made_whole = pl.col("covered") & no_actual
    has_figures = ~pl.col("in_words") & (actual.is_not_null() | (pl.col("sale") != 0))
    _check_others_lost_nothing(loans, error)
    events = loans.with_row_index("place").filter(ending="defaulted")
    events = events.with_columns(worked_out=(has_figures & ~made_whole).fill_null(False))
    events = events.with_columns(interest=_interest())
    events = events.with_columns(loss=_counting_cramdown(_loss(pl.col("interest"))))
    _check(events.filter("worked_out", ~_agrees(pl.col("loss"))), error)

    net_loss = (
        pl.when("worked_out").then("loss").when(made_whole).then(0.0).when(~no_actual).then(actual)
    )
    cash = removal_balance() + pl.col("interest") - net_loss
    losses = events.select("place", net_loss=net_loss.round(2), cents=(cash * 100).round())
    losses = losses.cast({"cents": pl.Int64})
    return loans.with_row_index("place").join(losses, "place", "left", maintain_order="left")


def _loss(interest: pl.Expr) -> pl.Expr:
    return removal_balance() + interest + pl.col("costs") - pl.col("proceeds")


def _agrees(loss: pl.Expr) -> pl.Expr:
    """Null where the file gives no loss."""
    return (loss - pl.col("actual_loss")).abs() <= SLACK_DOLLARS


def _counting_cramdown(loss: pl.Expr) -> pl.Expr:
    """Cramdown costs are added to the expenses only where the file's own loss adds them."""
    with_cramdown = loss + pl.col("cramdown")
    return pl.when(~_agrees(loss) & _agrees(with_cramdown)).then(with_cramdown).otherwise(loss)


def _interest() -> pl.Expr:
    """Delinquent interest. In Release 47, with the sign that its file's losses bear out."""
    written = pl.col("interest")

    def borne_out(interest: pl.Expr) -> pl.Expr:
        agrees = _agrees(_counting_cramdown(_loss(interest)))
        return (agrees & pl.col("worked_out")).sum().over("file")

    as_written, negated = borne_out(written), borne_out(-written)
    interest = (
        pl.when(~pl.col("release_47") | (as_written > negated))
        .then(written)
        .when(negated > as_written)
        .then(-written)
        .otherwise(written.abs())
    )
    return interest.fill_null(lost_interest("last").round(2))


def _check_others_lost_nothing(loans: pl.DataFrame, error: RowError) -> None:
    at_par = loans.filter(pl.col("ending") != "defaulted")
    with_loss = at_par.filter(pl.col("actual_loss").abs() > SLACK_DOLLARS)
    if len(with_loss):
        raise error(
            with_loss["at"][0],
            f"has an actual loss of {with_loss['actual_loss'][0]:,.2f}, but its zero-balance code "
            f"is no credit event, so it would count as repaid (loans like it: {len(with_loss):,}). "
            "Correct the code, or download the file again.",
        )


def _check(disagreeing: pl.DataFrame, error: RowError) -> None:
    if disagreeing.is_empty():
        return
    loan = disagreeing.with_columns(balance=removal_balance()).row(0, named=True)
    signs = (
        "Release 47, where proceeds are negative"
        if loan["release_47"]
        else "the layout before Release 47, where expenses and a loss are negative"
    )
    raise error(
        loan["at"],
        f"has an actual loss of {loan['actual_loss']:z,.2f}, but its figures come to "
        f"{loan['loss']:z,.2f}: {loan['balance']:z,.2f} owed + {loan['interest']:z,.2f} interest + "
        f"{loan['costs']:z,.2f} expenses - {loan['proceeds']:z,.2f} proceeds (loans like it: "
        f"{len(disagreeing):,}). The file was read as {signs}. Correct the row, or download the "
        "file again.",
    )
