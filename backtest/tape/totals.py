"""Outcomes and monthly cash for a file that has only a status, a date or two and cash totals."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.money.amortisation import accumulated, balance_after, instalment
from backtest.months import Array, first_days, months_of
from backtest.tables.cells import Cells
from backtest.tape.core import DEFAULTED, OPEN, PAID, STATUS, Late, Tape, Terms
from backtest.workers import in_threads

MAX_DOLLARS = 1e11
MAX_TERM_MONTHS = 600
LATEST_MONTHS_PAST_TERM = 120
SLICE_LOANS = 50_000


@dataclass(frozen=True, kw_only=True)
class Totals:
    """One file's view of how each loan went. Cash is in dollars; a null is unknown."""

    status: Array
    late: Array
    funded: pl.Series
    instalment: pl.Series
    paid: pl.Series  # without recoveries
    principal: pl.Series
    recovered: pl.Series
    recovery_fee: pl.Series
    service_fees: pl.Series | None = None
    last_payment: pl.Series
    closed: pl.Series
    other_dates: tuple[pl.Series, ...] = ()  # they too show how recent the file is


def cents(dollars: pl.Series) -> Array:
    return (dollars.fill_null(0) * 100).round().cast(pl.Int64).to_numpy()


def is_monthly(days: pl.Series) -> bool:
    return all(day.day == 1 for day in days.unique().drop_nulls())


def usable_from(days: pl.Series, monthly: bool) -> pl.Series:
    """Rule 1: the first of the next month for a month, and the next day for a day."""
    if monthly:
        return first_days(months_of(days) + 1).zip_with(days.is_not_null(), days)
    return (days.to_physical() + 1).cast(pl.Date)


def check_loan_terms(cells: Cells, listings: pl.DataFrame, columns: Mapping[str, str]) -> None:
    """Refuse a listing that no loan could have. `columns` gives the file's name for each term."""
    for name, fits, expected in (
        ("issued", pl.col("issued").is_not_null(), "an issue date"),
        ("amount", pl.col("amount").is_between(0.01, MAX_DOLLARS), "an amount above zero"),
        (
            "annual_rate",
            pl.col("annual_rate").is_between(0, 4),
            "a yearly rate, in the stated unit",
        ),
        ("term_months", pl.col("term_months").is_between(1, MAX_TERM_MONTHS), "a term in months"),
    ):
        wrong = ~listings.select(fits.fill_null(False)).to_series()
        cells.refuse(
            wrong, columns[name], f"Every loan needs {expected}. Correct or remove the row."
        )


def term_in_months(text: str) -> int:
    number, _, unit = text.lower().partition(" ")
    try:
        months = float(number.replace(",", ".")) * (12 if unit.startswith("y") else 1)
    except ValueError:
        months = 0.5
    if not (0 < months <= MAX_TERM_MONTHS and months.is_integer() and unit[:1] in ("", "m", "y")):
        raise ValueError("Expected a term such as '36' or '36 months'.")
    return int(months)


def from_totals(
    cells: Cells, listings: pl.DataFrame, totals: Totals, terms: Terms, snapshot: date | None
) -> Tape:
    """One file's loans, still in the file's order."""
    _check(cells, listings, totals)
    snapshot, seen = _snapshot(cells.source, listings["issued"], totals, snapshot)
    issued, now = months_of(listings["issued"]), int(months_of(pl.Series([snapshot]))[0])
    rate, funded, paid = (
        listings["annual_rate"].to_numpy(),
        cents(totals.funded),
        cents(totals.paid),
    )
    level = np.rint(instalment(funded, rate, listings["term_months"].to_numpy())).astype(np.int64)
    level = np.maximum(np.where((stated := cents(totals.instalment)) > 0, stated, level), 1)
    count = _payments_made(totals, issued, now, -(-paid // level))
    principal = np.where(
        totals.principal.is_null().to_numpy(),
        funded - np.rint(balance_after(funded, rate, paid / np.maximum(count, 1), count)),
        cents(totals.principal),
    )
    principal = np.where(totals.status == PAID, funded, np.clip(principal, 0, funded))

    defaulted, ended = totals.status == DEFAULTED, np.isin(totals.status, (PAID, DEFAULTED))
    last = totals.last_payment.fill_null(_plus_months(listings["issued"], count))
    charged_off = _plus_months(last, terms.default_delay_months * defaulted)
    monthly = is_monthly(totals.last_payment) if totals.last_payment.count() else None
    known = usable_from(totals.closed, is_monthly(totals.closed)).fill_null(
        usable_from(charged_off, is_monthly(listings["issued"]) if monthly is None else monthly)
    )
    closed = pl.Series(months_of(totals.closed.fill_null(charged_off)))
    fees = totals.service_fees
    outcomes = pl.DataFrame({"status": pl.Series(STATUS.categories, dtype=STATUS)[totals.status]})
    outcomes = outcomes.with_columns(
        known=pl.when(pl.Series(totals.status != OPEN)).then(known),
        seen=seen,
        performance_count=pl.when(pl.Series(ended)).then(closed).otherwise(now) - issued + 1,
        funded=funded,
        stopped=pl.when(pl.Series(defaulted)).then(closed),
        closed=pl.when(pl.Series(ended)).then(closed),
        late=totals.late.astype(np.int8),
        rebuilt=True,
        fee_share=pl.lit(None, pl.Float64) if fees is None else cents(fees) / np.maximum(paid, 1),
    )
    recoveries = (
        pl.DataFrame({"cents": cents(totals.recovered), "fee": cents(totals.recovery_fee)})
        .with_row_index("loan")
        .with_columns(month=outcomes["closed"].fill_null(now), assumed=defaulted)
        .filter((pl.col("cents") != 0) | (pl.col("fee") != 0))
    )
    loans = (
        np.arange(len(issued)),
        issued,
        count,
        level,
        paid,
        principal.astype(np.int64),
        funded,
        rate,
    )

    def rebuilt(start: int) -> pl.DataFrame:
        return rebuild(*(values[start : start + SLICE_LOANS] for values in loans))

    return Tape(
        listings=listings,
        outcomes=outcomes,
        payments=pl.concat(in_threads(rebuilt, range(0, len(issued), SLICE_LOANS)), rechunk=True),
        recoveries=recoveries,
        terms=terms,
        snapshot=snapshot,
    )


def rebuild(
    loan: Array,
    issued: Array,
    count: Array,
    level: Array,
    paid: Array,
    principal: Array,
    funded: Array,
    annual_rate: Array,
) -> pl.DataFrame:
    """Two runs a loan that add up to `paid`: the instalment each month, then the remainder.

    The remainder comes `count` months after issue. Where the total is too small for the
    instalments before it, it is spread evenly instead. Amounts are in cents.
    """
    regular = np.maximum(count - 1, 0)
    level = np.where(paid > level * regular, level, paid // np.maximum(count, 1))
    last = paid - level * regular
    scheduled = np.rint(funded - balance_after(funded, annual_rate, level, regular))
    early = np.where(regular > 0, np.clip(scheduled, principal - last, principal), 0).astype(
        np.int64
    )
    # The balance falls by a share of `early` that grows at the loan's rate.
    grown = np.maximum(accumulated(annual_rate, regular), 1)
    repaid = (grown / np.maximum(regular, 1) - 1) / (np.maximum(annual_rate, 1e-6) / 12) / grown

    def both(first: Array, second: Array | int, kind: type) -> Array:
        pair: Array = np.empty((len(first), 2), kind)
        pair[:, 0], pair[:, 1] = first, second
        return pair.ravel()

    runs = pl.DataFrame(
        {
            "loan": both(loan, loan, np.uint32),
            "month": both(issued + 1, issued + count, np.int16),
            "months": both(regular, 1, np.int16),
            "cents": both(level, last, np.int64),
            "principal": both(early, principal - early, np.int64),
            "balance": both(funded - early * np.clip(repaid, 0, 1), funded - early, np.float32),
        }
    )
    return runs.filter(pl.col("months") > 0, (pl.col("cents") != 0) | (pl.col("principal") != 0))


def _payments_made(totals: Totals, issued: Array, now: int, covered: Array) -> Array:
    """Months from issue to the last payment: for an undated bad loan, as far as its cash goes."""
    until = np.where(totals.closed.is_null().to_numpy(), now, months_of(totals.closed)) - issued
    on_time = (totals.status != DEFAULTED) & (totals.late == Late.CURRENT) & (covered > 0)
    guess = np.where(on_time, until, np.clip(covered, 0, until))
    dated = totals.last_payment.is_not_null().to_numpy()
    return np.where(dated, months_of(totals.last_payment) - issued, guess)


def _plus_months(days: pl.Series, months: Array) -> pl.Series:
    if is_monthly(days):
        return first_days(months_of(days) + months)
    return days.dt.offset_by(pl.Series(months).cast(pl.String) + "mo")


def _snapshot(
    source: str, issued: pl.Series, totals: Totals, stated: date | None
) -> tuple[date, date]:
    """The file's date (rule 9), and the first day that it says nothing about."""
    events = [days for days in (issued, totals.last_payment, totals.closed) if days.count()]
    columns = events + [days for days in totals.other_dates if days.count() and not stated]
    latest = [days.top_k(1) for days in columns]
    seen = max(
        usable_from(day, is_monthly(days))[0] for day, days in zip(latest, columns, strict=True)
    )
    snapshot = max(day[0] for day in latest)
    if stated and stated < snapshot:
        raise DataError(
            f"data.snapshot is {stated}, but {source} has events up to {snapshot}. "
            "To see the tape as it stood earlier, set data.as_of."
        )
    if stated:
        day = pl.Series([stated]).dt.truncate("1mo") if is_monthly(issued) else pl.Series([stated])
        return stated, max(seen, usable_from(day, is_monthly(issued))[0])
    return snapshot, seen


def _check(cells: Cells, listings: pl.DataFrame, totals: Totals) -> None:
    issued = listings["issued"]
    latest = months_of(issued) + listings["term_months"].to_numpy() + LATEST_MONTHS_PAST_TERM
    for days in (totals.last_payment, totals.closed):
        too_late = pl.Series(months_of(days) > latest) & days.is_not_null()
        cells.refuse(too_late, days.name, "That is over ten years past the loan's term.")
        earliest = (
            issued.dt.truncate("1mo") if is_monthly(days) and not is_monthly(issued) else issued
        )
        cells.refuse(days < earliest, days.name, "That is before the loan was issued.")
    if totals.closed.count():
        late = totals.last_payment.dt.truncate("1mo") > totals.closed
        cells.refuse(late, totals.last_payment.name, "That is after the loan was closed.")
    undated = totals.last_payment.is_null() & totals.closed.is_null()
    never_paid = pl.Series(totals.status == DEFAULTED) & (totals.last_payment.name in cells)
    name = totals.closed.name or totals.last_payment.name
    cells.refuse(
        undated & pl.Series(totals.status != OPEN) & ~never_paid,
        name,
        "A loan that has ended needs the date, or its outcome would be known too soon.",
    )
    cash = (totals.funded, totals.instalment, totals.paid, totals.principal, totals.recovered)
    for dollars in (*cash, totals.recovery_fee):
        cells.refuse(dollars.abs() > MAX_DOLLARS, dollars.name, "That is too large for a loan.")
    cells.refuse(totals.paid < -1, totals.paid.name, "Less recoveries, that is below zero.")
