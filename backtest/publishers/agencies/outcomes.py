"""How each mortgage ended and when that was known, and the month that the files run to."""

import numpy as np
import polars as pl

from backtest.config.data import Data
from backtest.errors import DataError
from backtest.months import first_day, month_of, month_start
from backtest.publishers.agencies.agency import FORECLOSURES, LOSS_PUBLISHED_MONTHS
from backtest.tape.core import STATUS


def last_month(loans: pl.DataFrame, data: Data) -> int:
    """The snapshot's month: the last period or, if no loan was still open then, the last sale.

    Loss figures are written back into earlier rows, so rows cut off at a period still show later
    sales. Nothing else of those months is there, so they do not count as observed.
    """
    last_period = int(loans["last"].to_numpy().max())
    if data.snapshot:
        if month_of(data.snapshot) < last_period:
            raise DataError(
                f"data.snapshot is before the files' last month, {first_day(last_period)}."
            )
        return month_of(data.snapshot)
    if (loans.filter(last=last_period)["ending"] == "open").any():
        return last_period
    sales = loans.filter(pl.col("cents").is_not_null())["disposition"]
    return int(np.max(sales.to_numpy(), initial=last_period))


def with_settlements(loans: pl.DataFrame, now: int) -> pl.DataFrame:
    """Add the month in which a credit event's loss was `settled`, if it was sold by `now`."""
    sold = pl.col("cents").is_not_null() & (pl.col("disposition") <= now)
    return loans.with_columns(
        settled=pl.when(sold).then(pl.col("disposition") + LOSS_PUBLISHED_MONTHS)
    )


def recoveries(loans: pl.DataFrame) -> pl.DataFrame:
    """What came back from each sale, in the month that it was published."""
    settled = loans.with_row_index("loan").drop_nulls("settled")
    return settled.select("loan", "cents", fee=pl.lit(0, pl.Int64), month="settled", assumed=False)


def notes(loans: pl.DataFrame, now: int) -> tuple[str, ...]:
    """Says how many sales never got their figures."""
    overdue = pl.col("disposition") + LOSS_PUBLISHED_MONTHS <= now
    unknown = (pl.col("ending") == "defaulted") & pl.col("cents").is_null() & overdue
    if count := loans.select(unknown.sum()).item():
        return (f"Defaults that are only valued, as their proceeds are unknown: {count:,}.",)
    return ()


def outcomes(loans: pl.DataFrame, default: str, now: int) -> pl.DataFrame:
    """`status` and `known` follow the chosen meaning of default. No other column does."""
    ending = pl.col("ending")
    last = pl.col("last")
    credit_event = ending == "defaulted"
    ended = pl.when(ending != "open").then(last)
    by_code = pl.when(pl.col("code").is_in(FORECLOSURES)).then(
        pl.max_horizontal(last, "foreclosure")
    )
    foreclosed = pl.coalesce("repossessed", by_code)

    status = ending
    month: pl.Expr = ended
    if default == "foreclosure":
        status = (
            pl.when(foreclosed.is_not_null())
            .then(pl.lit("defaulted", STATUS))
            .when(credit_event)
            .then(pl.lit("removed", STATUS))
            .otherwise(ending)
        )
        month = pl.coalesce(foreclosed, ended)
    elif default == "late":
        reached = pl.col("first_late").is_not_null()
        status = pl.when(reached).then(pl.lit("defaulted", STATUS)).otherwise(ending)
        month = pl.coalesce("first_late", ended)
    return loans.select(
        "performance_count",
        "funded",
        "late",
        "net_loss",
        "ending",
        "changes",
        status=status,
        known=month_start(month + 1),
        seen=month_start(pl.when(ending == "open").then(last).otherwise(now) + 1),
        stopped=pl.when(credit_event).then(last),
        closed=pl.when(credit_event).then("settled").otherwise(ended),
        rebuilt=False,
        fee_share=pl.lit(None, pl.Float64),
        foreclosed=month_start(foreclosed + 1),
    )
