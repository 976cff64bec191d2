"""What `compare` returns, and how it is stored."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from backtest.config import Config
from backtest.report import pages
from backtest.report.blocks import Page
from backtest.results import folder as stored
from backtest.results.summary.comparison import ComparisonSummary
from backtest.study.reported import Reported
from backtest.tables.own import COMPARISON, CONFIG


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Reported):
    """Strategies over the same months, best first."""

    typed_summary: ComparisonSummary
    configs: dict[str, Config]
    cashflows: dict[str, pl.DataFrame]
    folder: Path | None = None

    @property
    def table(self) -> pl.DataFrame:
        """The rows of `comparison.csv`."""
        return pl.DataFrame(self.summary["strategies"], infer_schema_length=None)

    def _page(self) -> Page:
        return pages.comparison_page(self.typed_summary)

    def save(self, folder: Path) -> None:
        """Write each strategy's cash and config, then the table, the report and the summary."""
        files = {}
        for row in self.typed_summary.strategies:
            files[f"{row.folder}/cashflows.parquet"] = stored.as_parquet(self.cashflows[row.name])
            files[f"{row.folder}/{CONFIG}"] = self.configs[row.name].to_toml().encode()
        table = self.table
        files[COMPARISON] = stored.as_csv(table.columns, table.iter_rows())
        self._write(folder, files)
