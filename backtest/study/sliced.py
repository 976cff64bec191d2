"""From a config and loan files to a strategy's returns by slice: `backtest slice`."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from backtest.config import Config
from backtest.disk import check_replaceable, write_atomically
from backtest.errors import ConfigError
from backtest.report import slices, terminal
from backtest.results import recognising, table_files
from backtest.results.folder import as_csv
from backtest.results.slice_tables import MEASURES, as_rows
from backtest.study.claiming import files_read
from backtest.study.contenders import is_run_folder
from backtest.study.loading import ConfigSource, DataSource, Overrides
from backtest.study.result import Result
from backtest.study.running import run
from backtest.study.slicing import check_columns

LONGEST_HEADER = 100_000  # characters


@dataclass(frozen=True, repr=False)
class Sliced:
    """A run, and the `table` that its `by` gave. It prints as text."""

    result: Result
    table: pl.DataFrame

    def __repr__(self) -> str:
        labels = self.table.drop(MEASURES)
        rows = as_rows(labels, self.table)
        name = " and ".join(labels.columns)
        return terminal.as_text(slices.page(self.result.typed_summary, name, rows))


def run_and_slice(
    config: ConfigSource,
    data: DataSource,
    by: Sequence[str],
    out: str | Path | None = None,
    *,
    overrides: Overrides = None,
    jobs: int | None = None,
    under: str | Path | None = None,
) -> Sliced:
    """Run a strategy as `run` does, or open a run's folder, and slice its returns.

    The table is written to `out`, as CSV or Parquet.
    """
    check_columns(by)
    stored = Result.open(str(config)) if is_run_folder(config) else None
    if stored and overrides:
        raise ConfigError(
            f"{config} is a finished run. To change a setting, slice its config.toml."
        )
    out = Path(out).expanduser() if out else None
    if out:
        inputs = files_read([stored.config if stored else Config.load(config, overrides)], data)
        check_replaceable([out], _is_ours, "a table of slices", inputs)
    result = stored or run(config, data, overrides=overrides, jobs=jobs, under=under)
    table = result.by(*by, data=data)
    if out:
        write_atomically(out, table_files.encoded(table, out))
    return Sliced(result, table)


def _is_ours(out: Path) -> bool:
    """Whether a file is an earlier table of slices, by any columns."""
    if table_files.is_parquet(out):
        return recognising.is_parquet(out, MEASURES)
    with out.open(encoding="utf-8", errors="replace", newline="") as file:
        header = next(csv.reader(io.StringIO(file.read(LONGEST_HEADER), newline="")), [])
    as_written = [as_csv([name], []).decode().removesuffix("\r\n") for name in header]
    return tuple(header[-len(MEASURES) :]) == MEASURES and recognising.is_csv(out, as_written)
