"""Lending Club's payment history: a row for each loan and month, of the investors' share."""

import polars as pl

from backtest.config.data import PaymentColumns
from backtest.errors import DataError
from backtest.tables import Table
from backtest.tables.cells import Cells

SCALE_KINDS: dict[str, type[pl.DataType]] = dict.fromkeys(
    ("mob", "pbal_beg_period", "pbal_beg_period_investors"), pl.Float64
)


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
