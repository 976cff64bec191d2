"""What a run and a comparison share: a summary, and the ways of showing it."""

from functools import cached_property
from pathlib import Path
from typing import Any

from backtest.report import pages, terminal
from backtest.report.blocks import Page
from backtest.results import folder as stored
from backtest.results.summary.comparison import ComparisonSummary
from backtest.results.summary.plain import as_plain
from backtest.results.summary.run import RunSummary
from backtest.tables.own import REPORT, SUMMARY


class Reported:
    """A typed summary, shown as plain data, as text, in a notebook or as charts."""

    typed_summary: RunSummary | ComparisonSummary

    def _page(self) -> Page:
        raise NotImplementedError

    @cached_property
    def _built_page(self) -> Page:
        return self._page()

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        return as_plain(self.typed_summary)

    def _write(self, folder: Path, files: dict[str, bytes]) -> None:
        """Store these files, then the report and the summary."""
        summary = stored.as_json(self.summary)
        stored.write_files(folder, files | {REPORT: self.report_html(), SUMMARY: summary})

    def report_html(self) -> bytes:
        """The content of `report.html`."""
        return pages.as_html(self._built_page)

    def figures(self) -> dict[str, Any]:
        """The report's charts by title, as plotly figures."""
        from plotly.graph_objects import Figure

        return {chart.title: Figure(chart.figure) for chart in self._page().charts}

    def __getstate__(self) -> dict[str, Any]:
        """A page holds functions, which do not pickle. It is built again when it is needed."""
        return {name: value for name, value in vars(self).items() if name != "_built_page"}

    def __repr__(self) -> str:
        return terminal.as_text(self._built_page)

    def _repr_html_(self) -> str:
        return pages.opening_html(self._built_page)
