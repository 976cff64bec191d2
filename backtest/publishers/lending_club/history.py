"""Lending Club's payment history: a row for each loan and month, of the investors' share."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.config.data import PaymentColumns
from backtest.errors import DataError
from backtest.months import Array, month_of, months_of
from backtest.tables import Table
from backtest.tables.cells import ROW, Cells
from backtest.tape.core import NEVER, Late, Tape
from backtest.tape.monthly import Histories, Rows, Streamed, id_runs, joined, slices
from backtest.tape.monthly.lateness import months_from_bands

SCALE_KINDS: dict[str, type[pl.DataType]] = dict.fromkeys(
    ("mob", "pbal_beg_period", "pbal_beg_period_investors"), pl.Float64
)
PERIOD, STATUS = "month", "period_end_lstat"
KINDS = SCALE_KINDS | dict.fromkeys((PERIOD, STATUS), pl.Categorical)
LATE = {
    **dict.fromkeys(("issued", "current", "fully paid"), Late.CURRENT),
    "in grace period": Late.GRACE,
    "late (16-30 days)": Late.DAYS_16_30,
    "late (31-120 days)": Late.DAYS_31_120,
    **dict.fromkeys(("default", "charged off"), Late.OVER_120),
}
SLACK_MONTHS = 2  # between a loan's own dates and those of its first and last periods
NEARLY_ALL = 0.99


@dataclass(frozen=True)
class StatusRows(Rows):
    """A period runs from a due date in its own month, so `month` is the next one, when it ends."""

    late: Array


def columns_of(table: Table) -> PaymentColumns:
    """The mapping of this history: whole loans' cash if it has that, else the investors'."""
    names = table.header(["loan_id", "received_d"]).names
    if "received_d" not in names:
        raise DataError(
            f"{table.name} is not Lending Club's payment history. Map it in [data.payment_columns]."
        )
    share = "" if "prncp_paid" in names else "_investors"
    return PaymentColumns(
        id="loan_id",
        date="received_d",
        paid=(f"prncp_paid{share}", f"int_paid{share}", f"fee_paid{share}"),
        principal_paid=(f"prncp_paid{share}",),
        recoveries=(f"pco_recovery{share}",),
        recovery_fees=(f"pco_collection_fee{share}",),
    )


def opening_balance(cells: Cells) -> pl.Expr:
    """What the records are a share of: the balance in a loan's first month on the books."""
    name = "pbal_beg_period" if "pbal_beg_period" in cells else "pbal_beg_period_investors"
    return pl.when(cells.number("mob") == 1).then(cells.number(name))


def as_whole_loans(records: pl.DataFrame, funded: pl.Series, cash: tuple[str, ...]) -> pl.DataFrame:
    """Scale the investors' share up to the whole loan. Records that start late cannot be."""
    scale = pl.lit(funded.gather(records["loan"])) / pl.col("opening").max().over("loan")
    return records.with_columns(pl.col(cash) * scale).filter(pl.col("paid").is_finite())


def histories(cells: Cells, loan: pl.Series) -> Histories[StatusRows] | None:
    """Each loan's status by month, if the rows give it. `loan` is each row's place on the tape."""
    try:
        (period,) = cells.dates([PERIOD], "month-first")
    except DataError:  # the cash needs no periods, so it can still be used
        return None
    late = cells.each(STATUS, lambda word: LATE.get(word.lower()), pl.Int8)
    usable = loan.is_not_null() & period.is_not_null() & late.is_not_null()
    if not usable.any():
        return None
    rows = StatusRows(
        month=months_of(period.filter(usable)).astype(np.int16) + 1,
        line=cells[ROW].filter(usable).to_numpy(),
        late=late.filter(usable).to_numpy(),
    )
    return joined([Streamed(cells.source, rows, id_runs(loan.filter(usable)))])


def arrears(history: Histories[StatusRows], tape: Tape) -> pl.DataFrame | None:
    """`Tape.arrears`, if the history follows nearly every loan for all its life on the tape."""
    loan = history.ids.to_numpy()
    month = history.rows.month
    closed = tape.outcomes["closed"].fill_null(NEVER).to_numpy()
    until = np.minimum(closed - 1, tape.last_seen_months)
    until = np.minimum(until, month_of(tape.snapshot))
    is_followed = until - tape.issue_months <= SLACK_MONTHS
    starts_in_time = month[history.starts[:-1]] - 1 <= tape.issue_months[loan] + SLACK_MONTHS
    is_followed[loan] |= starts_in_time & (
        month[history.starts[1:] - 1] >= until[loan] - SLACK_MONTHS
    )
    if is_followed.mean() < NEARLY_ALL:
        return None
    parts = []
    for rows in slices(history):
        months_late = months_from_bands(rows, history.rows.late[rows.span])
        live = month[rows.span] <= rows.each_row(until[loan[rows.own]])
        parts.append(rows.arrears(month[rows.span], months_late, live))
    found = pl.concat(parts)
    found = found.with_columns(loan=history.ids.gather(found["loan"]))
    return found.filter(found["month"] <= until[found["loan"]]).sort("loan", "month")
