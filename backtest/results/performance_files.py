"""The files that hold the tables of pool performance."""

import io
from collections.abc import Mapping

import polars as pl

from backtest.results.folder import as_parquet, frame_as_csv
from backtest.results.performance_tables import SCHEMAS, Performance


def csv_files(performance: Performance, file_names: Mapping[str, str]) -> dict[str, bytes]:
    """The content of each table that has rows, by the name of its file."""
    tables = {file_names[name]: table for name, table in vars(performance).items() if len(table)}
    return {name: frame_as_csv(table) for name, table in tables.items()}


def packed(performance: Performance) -> bytes:
    """All the tables in one row of Parquet. A run opens from this, so its CSVs may be edited."""
    cells = {name: table.to_struct().implode() for name, table in vars(performance).items()}
    return as_parquet(pl.DataFrame(cells))


def unpacked(content: bytes) -> Performance:
    """The tables that were `packed`."""
    stored = pl.read_parquet(io.BytesIO(content))
    return Performance(**{name: stored[name][0].struct.unnest() for name in SCHEMAS})
