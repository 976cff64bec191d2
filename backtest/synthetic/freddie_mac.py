"""Synthetic mortgages in either of Freddie Mac's layouts."""

import polars as pl

from backtest.publishers.agencies.agency import LOSS_PUBLISHED_MONTHS, SERVICING
from backtest.publishers.freddie_mac import layout
from backtest.synthetic.mortgages import SNAPSHOT, Chunk
from backtest.synthetic.quarters import fields

SERVICER = "SYNTHETIC SERVICER"
ID_DIGITS = 7
DATE_FORM = "%Y%m"
# The fields past the seller, of which the last ends the row.
LEGACY_ORIGINATION = layout.ORIGINATION | {"servicer": 25, "mi_cancelled": 32}
ORIGINATION_47 = layout.ORIGINATION | {"vantage_score": 31}
LEGACY_WIDTH = 32
WIDTH_47 = 35


def legacy(chunk: Chunk) -> dict[str, pl.DataFrame]:
    """An origination and a performance file, as they were before Release 47."""
    loans = _originations(chunk)
    months = _months(chunk, loans["id"])
    origination = fields(loans, LEGACY_ORIGINATION, max(LEGACY_ORIGINATION.values()), DATE_FORM)
    performance = fields(months, layout.PERFORMANCE, LEGACY_WIDTH, DATE_FORM)
    return {
        f"historical_data_{chunk.quarter}.txt": origination,
        f"historical_data_time_{chunk.quarter}.txt": performance,
    }


def release_47(chunk: Chunk) -> dict[str, pl.DataFrame]:
    """The pair since Release 47, which reversed the signs."""
    loans = _originations(chunk)
    months = _months(chunk, loans["id"]).with_columns(
        -pl.col("proceeds_sale", "expenses", "actual_loss"),
        pl.col("delinquent").str.zfill(2),
        mi_cancelled=pl.lit("7"),
        servicer=pl.lit(SERVICER),
    )
    origination = fields(loans, ORIGINATION_47, max(ORIGINATION_47.values()), DATE_FORM)
    performance = fields(months, layout.RELEASE_47, WIDTH_47, DATE_FORM)
    return {f"orig_{chunk.quarter}.txt": origination, f"perf_{chunk.quarter}.txt": performance}


def _originations(chunk: Chunk) -> pl.DataFrame:
    number = pl.int_range(pl.len()) + chunk.first + 1
    return chunk.loans.with_columns(
        id=f"F{chunk.quarter[2:]}" + number.cast(pl.String).str.zfill(ID_DIGITS),
        maturity=pl.col("first_payment") + pl.col("term") - 1,
        mi_percent=pl.col("mi_percent").fill_null(0),
        purpose=pl.col("purpose").replace("R", "N"),
        zip3=pl.col("zip3") + "00",
        penalty=pl.lit("N"),
        servicer=pl.lit(SERVICER),
        mi_cancelled=pl.lit("7"),
        vantage_score=layout.MISSING["credit_score"],
    )


def _until_sold(months: pl.DataFrame) -> pl.DataFrame:
    """A bad loan's rows run on until its home is sold."""
    wait = (pl.col("sold") - pl.col("period")).fill_null(0)
    waiting = months.with_columns(waited=pl.int_ranges(wait + 1)).explode("waited")
    return waiting.with_columns(
        pl.col("period", "age", "months_late") + pl.col("waited"),
        repossessed=pl.col("code") == "09",
        code=pl.when(pl.col("waited") == wait).then("code"),
    ).filter(pl.col("period") <= SNAPSHOT)


def _months(chunk: Chunk, ids: pl.Series) -> pl.DataFrame:
    """Monthly rows, with the signs that they had before Release 47."""
    months = _until_sold(chunk.months)
    final = pl.col("code").is_not_null()
    published = final & (pl.col("sold") + LOSS_PUBLISHED_MONTHS <= SNAPSHOT)
    owed = pl.col("owed")
    is_young = pl.col("age") <= layout.ROUNDED_MONTHS
    shown = pl.when(is_young).then((owed / 1000).round() * 1000).otherwise(owed)
    monthly_rate = (pl.col("current_rate") / 100 - SERVICING) / 12
    interest = (owed * monthly_rate * (pl.col("sold") - pl.col("last_paid"))).round(2)
    gain = pl.col("proceeds") - pl.col("costs") - owed - interest
    late = pl.col("months_late").cast(pl.String)
    return months.with_columns(
        id=ids.gather(months["loan"]),
        balance=pl.when(final).then(0.0).otherwise(shown),
        delinquent=pl.when("repossessed").then(pl.lit("RA")).otherwise(late),
        months_left=chunk.loans["term"].gather(months["loan"]) - months["age"],
        code_month=pl.when(final).then("period"),
        non_interest_bearing=0.0,
        last_paid=pl.when(final).then("last_paid"),
        proceeds_sale=pl.when(published).then("proceeds"),
        expenses=pl.when(published).then(-pl.col("costs")),
        actual_loss=pl.when(published).then(gain.round(2)),
        removal_balance=pl.when(final).then(owed),
        delinquent_interest=pl.when(published).then(interest),
    )
