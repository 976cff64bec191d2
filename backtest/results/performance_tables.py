"""The tables of pool performance, and their columns."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from backtest.portfolio.performance import speeds
from backtest.results import recognising

SCORE = "p_default"
_COUNTED = {"loans": pl.Int64, "balance": pl.Float64}
SCHEMAS = {
    "vintage_losses": pl.Schema(
        {"by": pl.String, "vintage": pl.String, "age": pl.Int64}
        | dict.fromkeys(("principal", "net_loss", "cumulative_net_loss"), pl.Float64)
    ),
    "speeds": pl.Schema(
        {"month": pl.Date, "loans": pl.Int64}
        | dict.fromkeys((*speeds.AMOUNTS, *speeds.RATES), pl.Float64)
    ),
    "delinquency": pl.Schema(
        {"month": pl.Date, "state": pl.String, **_COUNTED, "share": pl.Float64}
    ),
    "roll_rates": pl.Schema({"from": pl.String, "to": pl.String, **_COUNTED, "rate": pl.Float64}),
    "drift": pl.Schema(
        {"column": pl.String, "period": pl.Date, "loans": pl.Int64}
        | dict.fromkeys(("psi", "by_chance"), pl.Float64)
    ),
}


@dataclass(frozen=True, eq=False)
class Performance:
    """How a pool has performed, as polars frames. One that the tape cannot give has no rows."""

    vintage_losses: pl.DataFrame
    speeds: pl.DataFrame
    delinquency: pl.DataFrame
    roll_rates: pl.DataFrame
    drift: pl.DataFrame


def is_written_by_us(path: Path) -> bool:
    """Whether a file holds one of the tables, or all of them, in the form that we write."""
    if path.suffix == ".parquet":
        return recognising.is_parquet(path, ("cumulative_net_loss", "by_chance"))
    return any(recognising.is_csv(path, schema.names()) for schema in SCHEMAS.values())
