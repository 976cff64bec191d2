"""When each loan was bought, how it ended and when that was known, and where the tape stops."""

import numpy as np
import polars as pl

from backtest.config.data import Data
from backtest.months import Array, month_number, month_of, month_start
from backtest.tape.core import OPEN, STATUS
from backtest.tape.monthly import Outline, check_no_month_is_missing, spelled
from backtest.tape.monthly.histories import MANY_LOANS
from backtest.tape.terms import AGE, PURCHASE_BALANCE


def as_bought(listings: pl.DataFrame, loans: pl.DataFrame) -> pl.DataFrame:
    """The listings on the day of purchase: at origination, or as the month of their balance ends.

    `listings` are dated by their origination, and `loans` is as in `Cash`.
    """
    made = month_number(pl.col("issued"))
    balance = pl.lit(loans["funded"]) / 100
    after = pl.lit(loans["after"])
    month = pl.max_horizontal(made, pl.lit(loans["first"]) - (~after).cast(pl.Int32))
    untouched = ((balance - pl.col("amount")).abs() < 0.005) | (made == pl.lit(loans["first"]))
    is_new = (month == made) & untouched & ~after
    return listings.with_columns(
        (month - made).cast(pl.Int16).alias(AGE),
        balance.alias(PURCHASE_BALANCE),
        issued=pl.when(is_new).then("issued").otherwise(month_start(month).dt.month_end()),
    )


def last_month(outline: Outline, loans: pl.DataFrame, data: Data) -> int:
    """The last period. The months before it must all be there, and most loans must reach it."""
    latest, now = outline.latest
    if data.snapshot and month_of(data.snapshot) < now:
        raise outline.error(
            latest, "is after data.snapshot. To see the tape as it stood earlier, use data.as_of."
        )
    first, last = loans["first"].to_numpy(), loans["last"].to_numpy()
    check_no_month_is_missing(outline, last)
    _check_no_month_is_empty(outline, last)
    stops = (loans["status"] == OPEN).to_numpy() & (last < now)
    if stops.any() and not data.snapshot:
        _check_few_vanish_at_once(outline, first, last, stops)
    return now


def _check_no_month_is_empty(outline: Outline, last: Array) -> None:
    """However few the loans, a month with no rows at all is a file that was left out."""
    gaps = outline.gaps(last)
    outline.refuse(
        gaps.filter(outline.rows_in(gaps["month"].to_numpy() + 1) == 0),
        lambda month, back: (
            f"has no next row until {spelled(back)}, and no loan has a row for "
            f"{spelled(month + 1)}. A file is missing, or a period is mistyped. Give every "
            "month's rows."
        ),
    )


def _check_few_vanish_at_once(outline: Outline, first: Array, last: Array, stops: Array) -> None:
    for month, count in zip(*np.unique(last[stops], return_counts=True), strict=True):
        staying = np.count_nonzero((first <= month) & (last > month))
        if count >= MANY_LOANS and count > staying:
            latest, now = outline.latest
            raise outline.error(
                latest,
                f"is in the tape's last month, but {count:,} of {count + staying:,} open loans "
                f"have no row after {spelled(month)}. A file is missing or cut short, or a period "
                f'is mistyped. If those loans really left, set data.snapshot = "{spelled(now)}".',
            )


def outcomes(loans: pl.DataFrame, issued: Array, now: int) -> pl.DataFrame:
    """`issued` is each loan's month of purchase, and `now` the last period.

    A loan that vanishes is removed, but on no day is that `known`: an earlier tape could not have
    told it from one that skips some months and comes back.
    """
    last = pl.col("last")
    ended = pl.col("status") != OPEN
    by_rows = pl.lit(STATUS.categories.cast(STATUS)).gather(pl.col("status"))
    status = pl.when(~ended & (last < now)).then(pl.lit("removed", STATUS)).otherwise(by_rows)
    return loans.select(
        "funded",
        "late",
        performance_count=pl.col("unbroken") - pl.lit(issued) + 1,  # with the month of purchase
        status=status,
        ending=status,
        known=pl.when(ended).then(month_start(last + 1)),
        seen=month_start(pl.when("closed").then(now).otherwise(last) + 1),
        stopped=pl.when(status == "defaulted").then(last),
        closed=pl.when("closed").then(last),
        rebuilt=False,
        fee_share=pl.lit(None, pl.Float64),
    )


def with_write_downs(
    outcomes: pl.DataFrame, write_downs: pl.DataFrame, annual_rate: pl.Series
) -> pl.DataFrame:
    """Principal that is charged off an open loan is no longer owed."""
    if write_downs.is_empty():
        return outcomes
    rows = write_downs.with_columns(annual_rate=annual_rate.gather(write_downs["loan"]), deferred=0)
    changes = rows.group_by("loan").agg(changes=pl.struct(pl.exclude("loan")))
    numbered = outcomes.with_row_index("loan")
    return numbered.join(changes, "loan", "left", maintain_order="left").drop("loan")
