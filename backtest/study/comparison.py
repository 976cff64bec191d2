"""What `compare` returns, and how it is stored."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from backtest.config import Config
from backtest.config.reading import dotted
from backtest.errors import LedgerError
from backtest.report import pages
from backtest.report.blocks import Page
from backtest.results import folder as stored
from backtest.results.ledger import Ledger
from backtest.results.summary.comparison import ComparisonSummary
from backtest.results.summary.reading import read_summary
from backtest.study.reported import Reported
from backtest.tables.own import COMPARISON, CONFIG

CASHFLOWS = "cashflows.parquet"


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
        rows = [dotted(row) for row in self.summary["strategies"]]
        return pl.DataFrame(rows, infer_schema_length=None)

    def _page(self) -> Page:
        return pages.comparison_page(self.typed_summary)

    def save(self, folder: str | Path) -> None:
        """Store it in a folder, without its ledgers. A file of the user's is never replaced."""
        path = Path(folder).expanduser()
        places = [row.folder for row in self.typed_summary.strategies]
        stored.check_claim(path, "comparison", strategies=places)
        with stored.claimed(path, "comparison"):
            self.write_into(path)

    def write_into(self, folder: Path) -> None:
        """Write each strategy's cash and config, the table, report and summary to a held folder."""
        files = {}
        for row in self.typed_summary.strategies:
            files[f"{row.folder}/{CASHFLOWS}"] = stored.as_parquet(self.cashflows[row.name])
            files[f"{row.folder}/{CONFIG}"] = self.configs[row.name].to_toml().encode()
        table = self.table
        files[COMPARISON] = stored.as_csv(table.columns, table.iter_rows())
        self._write(folder, files)

    @classmethod
    def open(cls, folder: str | Path) -> "Comparison":
        """A stored comparison, after checking its ledgers and files against their checksums."""
        path = Path(folder).expanduser()
        summary = read_summary(path)
        if not isinstance(summary, ComparisonSummary):
            raise LedgerError(f"{path} holds a run, not a comparison. Open it with Result.open.")
        for place in stored.ledgers_in(path, "comparison"):
            Ledger(place)  # reading it verifies it
        stored.read_file(path, COMPARISON)
        places = {row.name: row.folder for row in summary.strategies}
        configs = {}
        cashflows = {}
        for name in summary.configs:
            settings = stored.read_file(path, f"{places[name]}/{CONFIG}")
            configs[name] = Config.model_validate(tomllib.loads(settings.decode()))
            cashflows[name] = pl.read_parquet(stored.read_file(path, f"{places[name]}/{CASHFLOWS}"))
        return cls(summary, configs, cashflows, path)
