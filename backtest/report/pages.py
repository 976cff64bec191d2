"""A Page as one self-contained HTML file. Templates escape all text."""

import base64
from importlib.util import find_spec
from pathlib import Path

import jinja2

from backtest.report.blocks import Chart, ChartChoice, Page, PageTable
from backtest.report.comparison import page as comparison_page
from backtest.report.inspection import page as inspection_page
from backtest.report.run import page as run_page
from backtest.results.folder import as_csv

__all__ = ["as_html", "comparison_page", "inspection_page", "opening_html", "run_page"]

TEMPLATES = Path(__file__).parent / "templates"


def _csv_link(table: PageTable) -> str:
    content = as_csv(table.csv_header, table.csv_rows)
    return "data:text/csv;base64," + base64.b64encode(content).decode()


def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(TEMPLATES)
    templates = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["csv_link"] = _csv_link
    templates.tests["chart"] = lambda block: isinstance(block, Chart)
    templates.tests["choice"] = lambda block: isinstance(block, ChartChoice)
    return templates


def as_html(page: Page) -> bytes:
    """The whole page, with plotly's script inside it so that it opens offline."""
    plotly = plotly_script().read_text(encoding="utf-8")
    html = _templates().get_template("page.html").render(page=page, plotly=plotly)
    return html.encode(errors="replace")


def opening_html(page: Page) -> str:
    """The first screen alone, for a notebook."""
    return _templates().get_template("opening.html").render(page=page, bare=True)


def plotly_script() -> Path:
    """The file that draws the charts."""
    plotly = find_spec("plotly")  # only its script is needed, and importing it is slow
    assert plotly is not None and plotly.origin is not None
    return Path(plotly.origin).parent / "package_data" / "plotly.min.js"
