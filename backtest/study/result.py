"""What `run` and `compare` return, and how each is stored and opened again."""

import json
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from backtest.config import Config
from backtest.disk import check_replaceable, write_atomically
from backtest.errors import LedgerError
from backtest.report import pages, terminal
from backtest.report.blocks import Page
from backtest.results import folder as stored
from backtest.results import ledger_summary
from backtest.results.folder import TABLES
from backtest.results.ledger import Ledger


class _Reported:
    summary: dict[str, Any]

    def _page(self) -> Page:
        raise NotImplementedError

    def figures(self) -> dict[str, Any]:
        """The report's charts by title, as plotly figures."""
        from plotly.graph_objects import Figure

        return {chart.title: Figure(chart.figure) for chart in self._page().charts}

    def __repr__(self) -> str:
        return terminal.as_text(self._page())

    def _repr_html_(self) -> str:
        return pages.opening_html(self._page())


@dataclass(frozen=True, repr=False, eq=False)
class Result(_Reported):
    """One strategy's run. `summary` is the content of `summary.json`; tables are polars frames."""

    config: Config
    summary: dict[str, Any]
    predictions: pl.DataFrame
    steps: pl.DataFrame
    positions: pl.DataFrame
    cashflows: pl.DataFrame
    folder: Path | None = None

    @property
    def irr(self) -> float | None:
        """The headline: the account's IRR where there is one, else the portfolio's."""
        rate: float | None = self.summary.get("account", self.summary["portfolio"])["irr"]
        return rate

    @property
    def roi(self) -> float | None:
        rate: float | None = self.summary["portfolio"]["roi"]
        return rate

    def _page(self) -> Page:
        return pages.run_page(self.summary, self.cashflows)

    def save(self, folder: Path) -> None:
        files = {f"{name}.parquet": stored.as_parquet(getattr(self, name)) for name in TABLES}
        files["config.toml"] = self.config.to_toml().encode()
        files[stored.REPORT] = pages.as_html(self._page())
        stored.write_files(folder, files | {stored.SUMMARY: stored.as_json(self.summary)})

    @classmethod
    def open(cls, folder: str | Path) -> "Result":
        """A stored run, after checking its ledger and files against their checksums."""
        path = Path(folder)
        summary, config = open_run(path)
        Ledger(path / "ledger")
        tables = {
            name: pl.read_parquet(stored.read_file(path, f"{name}.parquet")) for name in TABLES
        }
        return cls(config, summary, folder=path, **tables)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(_Reported):
    """Strategies over the same months, best first."""

    summary: dict[str, Any]
    configs: dict[str, Config]
    cashflows: dict[str, pl.DataFrame]
    folder: Path | None = None

    @property
    def table(self) -> pl.DataFrame:
        """The rows of `comparison.csv`."""
        return pl.DataFrame(self.summary["strategies"], infer_schema_length=None)

    def _page(self) -> Page:
        return pages.comparison_page(self.summary)

    def save(self, folder: Path) -> None:
        table, files = self.table, {}
        for name, place in table.select("name", "folder").iter_rows():
            files[f"{place}/cashflows.parquet"] = stored.as_parquet(self.cashflows[name])
            files[f"{place}/config.toml"] = self.configs[name].to_toml().encode()
        files["comparison.csv"] = stored.as_csv(table.columns, table.iter_rows())
        files[stored.REPORT] = pages.as_html(self._page())
        stored.write_files(folder, files | {stored.SUMMARY: stored.as_json(self.summary)})


def open_run(folder: Path) -> tuple[dict[str, Any], Config]:
    summary = json.loads(stored.read_file(folder, stored.SUMMARY))
    if "strategies" in summary:
        raise LedgerError(
            f"{folder} holds a comparison. Run one of its strategies into a folder of its own."
        )
    return summary, Config.model_validate(
        tomllib.loads(stored.read_file(folder, "config.toml").decode())
    )


def rewrite_report(folder: Path) -> Path:
    """Make `report.html` again from a run's or a comparison's stored results."""
    summary = json.loads(stored.read_file(folder, stored.SUMMARY))
    kind = "comparison" if "strategies" in summary else "run"
    # The summary passed its checksum, so the report beside it is ours, damaged or not.
    check_replaceable([folder / stored.REPORT], Path.is_file, "a report", refusal=LedgerError)
    ledgers = [Ledger(place) for place in stored.ledgers_in(folder, kind)]
    if "outdated_predictions" not in summary.get("ledger", {}):
        summary["notes"] += ledger_summary.outdated_notes(ledger_summary.outdated(ledgers))
    if kind == "comparison":
        page = pages.comparison_page(summary)
    else:
        flows = pl.read_parquet(stored.read_file(folder, "cashflows.parquet"))
        page = pages.run_page(summary, flows)
    write_atomically(folder / stored.REPORT, pages.as_html(page))
    return folder / stored.REPORT
