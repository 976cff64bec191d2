"""A table of real payments, which replaces the rebuilt cash of the loans that it covers."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl

from backtest.config.data import Data, PaymentColumns
from backtest.errors import DataError
from backtest.months import month_number, month_of, month_start
from backtest.publishers.lending_club import history
from backtest.publishers.mapping import signed
from backtest.tables import Table, one_table
from backtest.tables.base import plain
from backtest.tables.cells import ROW, Cells
from backtest.tape.core import OPEN, PAID, Tape
from backtest.tape.monthly import Histories
from backtest.tape.part import Part
from backtest.tape.partitions import Partitions
from backtest.tape.spans import ends_a_loan
from backtest.tape.totals import MAX_DOLLARS

CASH = ("paid", "principal_paid", "recoveries", "recovery_fees")
# A loan's records are complete if they come this close to its total, as a share of the loan.
TOLERANCE = 0.02
MOST_OF_THE_LOAN = 2  # times the amount lent, for any kind of cash but payments


@dataclass(frozen=True)
class Records:
    """What the table at `data.payments` says of a tape's loans."""

    months: pl.DataFrame  # cents of each kind of cash, by `loan` and `month`
    statuses: Histories[history.StatusRows] | None  # in Lending Club's history


def records_of(tape: Tape, data: Data) -> Records:
    """Read the table. Receipts are summed by the month in which they came."""
    table = one_table(str(data.payments))
    columns = data.payment_columns or history.columns_of(table)
    cells = _read(table, columns, is_history=data.payment_columns is None)
    loan = cells.ids(plain(columns.id)).replace_strict(
        tape.listings["loan_id"], np.arange(len(tape), dtype=np.uint32), default=None
    )
    records = _records(tape, cells, loan, columns, data)
    statuses = None
    if data.payment_columns is None:
        statuses = history.histories(cells, loan)
        records = history.as_whole_loans(records, tape.outcomes["funded"] / 100, CASH)
    if data.mapping and not data.mapping.paid:
        unpaid = np.setdiff1d(np.flatnonzero(tape.status == PAID), records["loan"])
        if len(unpaid):
            raise DataError(
                f"{table.name} has no payment for {len(unpaid):,} repaid loans, such as "
                f"{tape.listings['loan_id'][int(unpaid[0])]}. Export the whole history."
            )
    cents = (pl.col(CASH) * 100).round().cast(pl.Int64)
    months = records.group_by("loan", "month").agg(cents.sum()).sort("loan", "month")
    _check_sums(tape, months, table.name)
    return Records(months, statuses)


def with_totals(loans: Part, records: Records) -> Part:
    """Loans that came with no totals get those of their records, which can then be checked."""
    sums = records.months.group_by("loan").agg(
        total=pl.col("paid").sum(), last=pl.col("month").filter(pl.col("paid") > 0).max()
    )
    facts = loans.facts.with_row_index("loan").join(sums, "loan", "left", maintain_order="left")
    last_payment = pl.when(pl.col("status") == OPEN).then(month_start(pl.col("last")))
    facts = facts.with_columns(
        pl.col("last_payment").fill_null(last_payment), paid=pl.col("total").fill_null(0)
    )
    facts = facts.with_columns(latest=pl.max_horizontal("latest", "last_payment"))
    headings = {**loans.headings, "paid": "data.payments"}
    return replace(loans, facts=facts.drop("loan", "total", "last"), headings=headings)


def with_payments(tape: Tape, records: Records, data: Data) -> Tape:
    """The tape with real flows, for each loan whose records add up to its total."""
    arrears = history.arrears(records.statuses, tape) if records.statuses else None
    if arrears is not None:
        tape = replace(tape, arrears=arrears, layout=replace(tape.layout, records_lateness=True))
    months = records.months
    loans = len(tape)
    gap = np.abs(np.bincount(months["loan"], months["paid"], loans) - tape.cents_paid)
    covered = gap <= TOLERANCE * tape.outcomes["funded"].to_numpy()
    if data.mapping is None or data.mapping.paid:
        covered &= np.bincount(months["loan"], minlength=loans) > 0
    months = months.filter(covered[months["loan"]])
    columns = data.payment_columns
    stated = columns is None or bool(columns.principal_paid)
    payments = _payments(tape, months.filter(pl.col("paid") != 0), stated)
    recoveries = tape.recoveries
    if columns is None or columns.recoveries:
        dated = months.filter((pl.col("recoveries") != 0) | (pl.col("recovery_fees") != 0)).select(
            "loan", cents="recoveries", fee="recovery_fees", month="month", assumed=False
        )
        kept = recoveries.filter(~covered[recoveries["loan"]])
        recoveries = pl.concat([kept, dated], how="diagonal_relaxed").sort("loan", "month")
    kept = tape.payments.filter(~covered[tape.payments["loan"]])
    note = (
        f"Loans with real payments: {covered.sum():,}. The other {(~covered).sum():,} have none, "
        "or records that do not add up to their totals, so their cash is rebuilt."
    )
    return replace(
        tape,
        outcomes=tape.outcomes.with_columns(rebuilt=~covered),
        cash=Partitions.of(pl.concat([kept, payments], how="diagonal_relaxed")),
        recoveries=recoveries,
        notes=tape.notes if covered.all() else (*tape.notes, note),
    )


def _check_sums(tape: Tape, months: pl.DataFrame, source: str) -> None:
    """Payments are checked against each loan's total. The other kinds of cash are checked here."""
    funded = tape.outcomes["funded"].to_numpy()
    for kind in ("principal_paid", "recoveries", "recovery_fees"):
        cents = np.bincount(months["loan"], months[kind], len(tape))
        for at in np.flatnonzero(np.abs(cents) > MOST_OF_THE_LOAN * funded).tolist():
            raise DataError(
                f"{source}: loan {tape.listings['loan_id'][at]} has {cents[at] / 100:,.2f} of "
                f"{kind}, on {funded[at] / 100:,.2f} lent. Correct its rows, or the column's unit."
            )


def _read(table: Table, columns: PaymentColumns, is_history: bool) -> Cells:
    """A history has one row for each period, so a row that is repeated counts once."""
    kinds: dict[str, type[pl.DataType]] = {
        plain(columns.id): pl.String,
        plain(columns.date): pl.Categorical,
        **{plain(name): pl.Float64 for kind in CASH for name in getattr(columns, kind)},
    }
    header = table.header(kinds)
    table.require(header, kinds)
    cells = table.read(header, kinds | history.KINDS if is_history else kinds)
    if not (is_history and history.PERIOD in cells):
        return cells
    return cells.filter(cells.frame.drop(ROW).hash_rows().is_first_distinct())


def _records(
    tape: Tape, cells: Cells, loan: pl.Series, columns: PaymentColumns, data: Data
) -> pl.DataFrame:
    """`loan`, `month` and dollars of each kind of cash, for the loans on the tape."""
    id_name = plain(columns.id)
    date_name = plain(columns.date)
    cash = {kind: [signed(name) for name in getattr(columns, kind)] for kind in CASH}
    (day,) = cells.dates(
        [date_name], data.date_order or (None if data.payment_columns else "month-first")
    )
    records = pl.DataFrame({kind: cells.total(names) for kind, names in cash.items()}).with_columns(
        loan=loan,
        month=month_number(pl.lit(day)),
        opening=history.opening_balance(cells),
    )
    moved = records.select(pl.any_horizontal(pl.col(CASH) != 0)).to_series()
    huge = records.select(pl.any_horizontal(pl.col(CASH).abs() > MAX_DOLLARS)).to_series()
    cells.refuse(huge, cash["paid"][0], "That row's cash is too large for a loan.")
    now = month_of(tape.outcomes["seen"].top_k(1)[0] - timedelta(1))
    issued = pl.Series(tape.issue_months).gather(records["loan"])
    cells.refuse(
        moved & (records["month"] < issued), date_name, "That is before the loan was issued."
    )
    if data.payment_columns:
        cells.refuse(moved & day.is_null(), date_name, "Every payment needs a date.")
        cells.refuse(records["loan"].is_null(), id_name, "No loan on the tape has this id.")
        if data.snapshot is None:
            problem = (
                f"That is after the loan file's last date, {tape.snapshot}. Set data.snapshot."
            )
            cells.refuse(moved & (records["month"] > now), date_name, problem)
    # Lending Club dates no receipt on the row of a charge-off, which carries the recovery.
    recovered = (
        tape.outcomes["closed"].gather(records["loan"]) + tape.economics.recovery_delay_months
    )
    records = records.with_columns(pl.col("month").fill_null(recovered.clip(None, now)))
    return records.filter(pl.col("loan").is_not_null(), pl.col("month") <= now)


def _payments(tape: Tape, months: pl.DataFrame, principal_stated: bool) -> pl.DataFrame:
    """A run of one month for each record. Unless stated, cash pays accrued interest first."""
    loan = months["loan"].to_numpy()
    month = months["month"].to_numpy()
    paid = months["paid"].to_numpy()
    funded = tape.outcomes["funded"].to_numpy()
    owed = funded.copy()
    since = tape.issue_months.copy()
    rate = tape.listings["annual_rate"].to_numpy() / 12
    principal = months["principal_paid"].to_numpy().copy()
    opening = np.zeros(len(months))
    turns = months.select(turn=pl.int_range(pl.len()).over("loan")).with_row_index("row")
    for _, group in turns.sort("turn").group_by("turn", maintain_order=True):
        rows = group["row"].to_numpy()
        own = loan[rows]
        opening[rows] = owed[own] * (month[rows] - since[own])
        if not principal_stated:
            principal[rows] = np.clip(paid[rows] - np.rint(opening[rows] * rate[own]), 0, owed[own])
        owed[own] -= principal[rows]
        since[own] = month[rows]
    # A repaid loan owes nothing: its last payment takes up the rounding.
    last = np.flatnonzero(ends_a_loan(loan))
    payoffs = last[tape.status[loan[last]] == PAID]
    principal[payoffs] += owed[loan[payoffs]]
    return months.select(
        "loan",
        pl.col("month").cast(pl.Int16),
        months=pl.lit(1, pl.Int16),
        cents="paid",
        principal=principal,
        balance=opening.astype(np.float32),
    )
