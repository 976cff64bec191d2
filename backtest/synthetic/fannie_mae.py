"""Synthetic mortgages in either of Fannie Mae's layouts."""

import polars as pl

from backtest.publishers.fannie_mae import layout
from backtest.synthetic.mortgages import SNAPSHOT, Chunk
from backtest.synthetic.quarters import fields

HIDDEN_MONTHS = 6  # the files leave out a new loan's balance
# How many fields each kind of file has.
ACQUISITION_WIDTH = 25
PERFORMANCE_WIDTH = 31
SINGLE_WIDTH = 110


def legacy(chunk: Chunk) -> dict[str, pl.DataFrame]:
    """An acquisition and a performance file."""
    months = _months(chunk).with_columns(balance=pl.coalesce("removal_balance", "balance"))
    acquisition = fields(chunk.loans, layout.ACQUISITION, ACQUISITION_WIDTH, "%m/%Y")
    performance = fields(months, layout.PERFORMANCE, PERFORMANCE_WIDTH, "%m/01/%Y")
    return {
        f"Acquisition_{chunk.quarter}.txt": acquisition,
        f"Performance_{chunk.quarter}.txt": performance,
    }


def single(chunk: Chunk) -> dict[str, pl.DataFrame]:
    """One file, with the listing in every row."""
    rows = _months(chunk).with_columns(
        *chunk.loans.drop("id")[chunk.months["loan"]],
        balance=pl.when(pl.col("code").is_null()).then("balance").fill_null(0),
        delinquent=pl.col("delinquent").replace("X", "XX").str.zfill(2),
    )
    return {f"{chunk.quarter}.csv": fields(rows, layout.SINGLE, SINGLE_WIDTH, "%m%Y")}


def _months(chunk: Chunk) -> pl.DataFrame:
    """The loss figures are written back into the zero-balance month."""
    final = pl.col("code").is_not_null()
    settled = pl.col("sold") <= SNAPSHOT
    return chunk.months.with_columns(
        id=chunk.loans["id"].gather(chunk.months["loan"]),
        balance=pl.when(pl.col("age") >= HIDDEN_MONTHS).then("owed"),
        delinquent=pl.when(final)
        .then(pl.lit("X"))
        .otherwise(pl.col("months_late").cast(pl.String)),
        modified=pl.lit("N"),
        code_month=pl.when(final).then("period"),
        removal_balance=pl.when(final).then("owed"),
        last_paid=pl.when(settled).then("last_paid"),
        foreclosure=pl.when(pl.col("sold").is_not_null()).then("period"),
        disposition=pl.when(settled).then("sold"),
        cost_foreclosure=pl.when(settled).then("costs"),
        proceeds_sale=pl.when(settled).then("proceeds"),
    )
