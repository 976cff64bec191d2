"""A table in a file of the user's choosing, whose name says whether it is Parquet or CSV."""

from pathlib import Path

import polars as pl

from backtest.results.folder import as_csv, as_parquet


def is_parquet(out: Path) -> bool:
    """By its suffix. Any other file is CSV."""
    return out.suffix.lower() == ".parquet"


def encoded(table: pl.DataFrame, out: Path) -> bytes:
    """The content of such a file."""
    return as_parquet(table) if is_parquet(out) else as_csv(table.columns, table.iter_rows())
