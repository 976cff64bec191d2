"""What Fannie Mae's files say of a credit event, and the loss that it comes to."""

import polars as pl

from backtest.publishers.agencies.agency import LOSS_DATES, RowError, lost_interest, removal_balance
from backtest.publishers.agencies.files import File, months_in
from backtest.publishers.fannie_mae.layout import COSTS, PROCEEDS
from backtest.tables.cells import Cells

FIELDS = (*LOSS_DATES, "removal_balance", *COSTS, *PROCEEDS)


def figures(cells: Cells, _: File) -> pl.DataFrame:
    """The figures of rows that end a loan."""
    # A legacy file keeps the balance at removal in the balance column.
    balance = cells.number("removal_balance").fill_null(cells.number("balance"))
    return pl.DataFrame(
        {
            **{name: months_in(cells, name) for name in LOSS_DATES},
            "removal_balance": balance.fill_null(0),
            "costs": cells.total(COSTS),
            "proceeds": cells.total(PROCEEDS),
        }
    )


def with_losses(loans: pl.DataFrame, _: RowError) -> pl.DataFrame:
    """Net loss = balance + lost interest + costs + principal forgiven - proceeds.

    Lost interest runs from the last paid instalment to the disposition. It is already missing from
    the monthly cash, so the cash at the end is proceeds less costs, less any forgiven principal
    that only the last row shows: until then its fall in the balance had passed for cash.
    """
    net_proceeds = pl.col("proceeds") - pl.col("costs")
    claim = removal_balance() + lost_interest("disposition") + pl.col("forgiven") / 100
    cents = (net_proceeds * 100).round().cast(pl.Int64) - pl.col("forgiven_late")
    sold = (pl.col("ending") == "defaulted") & pl.col("disposition").is_not_null()
    return loans.with_columns(
        cents=pl.when(sold).then(cents),
        net_loss=pl.when(sold).then((claim - net_proceeds).round(2)),
    )
