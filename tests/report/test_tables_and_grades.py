"""A table's CSV says what its page says, and grades come in the lender's order."""

import base64
import csv
import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plotly.graph_objects import Figure

import backtest
from backtest.portfolio.slices import sliced
from backtest.report import pages as html
from backtest.report import plots
from backtest.report.blocks import ChartChoice, Page, PageSection, PageTable
from backtest.report.formats import Currency, count, percent, points, text, years
from backtest.report.plots import Axis
from backtest.tape.ratings import is_scale, safest_first

SCALES = [
    ["AA", "A", "B", "C", "D", "E", "HR", "NC"],
    ["AAA", "AA+", "AA", "AA-", "A+", "A", "A-", "BBB+", "BBB", "BB", "B-", "CCC", "D", "NR"],
    ["Aaa", "Aa1", "Aa3", "A1", "Baa1", "Baa2", "Ba1", "B3", "Caa1", "Ca", "C"],
    ["A*", "A", "A1", "A2", "A10", "B", "K", "HR"],
    ["1", "2", "10"],
    ["under 620", "620-659", "780 up"],
]


def downloads(page):
    links = re.findall(r'data:text/csv;base64,([^"]*)', page)
    return [list(csv.reader(base64.b64decode(link).decode().splitlines())) for link in links]


def test_a_csv_has_the_units_of_its_page_and_no_heading_twice():
    table = PageTable(
        title="Ranking",
        header=["Loans", "IRR", "Low", "Low", "Low", "loans", "Invested", "Life, years"],
        rows=[["a", 0.0553, None, 0.0123, -0.001, 1200, 25.5, 1.25]],
        formats=[text, percent, percent, points, points, count, Currency("€").whole, years],
    )
    page = html.as_html(Page("", "", [], [], [table], [])).decode()
    [[header, row]] = downloads(page)
    assert header[:5] == ["Loans", "IRR (%)", "Low (%)", "Low (points)", "Low 2 (points)"]
    assert header[5:] == ["loans 2", "Invested (€)", "Life, years"]
    assert row == ["a", "5.53", "", "1.23", "-0.1", "1200", "25.5", "1.25"]
    assert "<th>Low (points)</th>" in page and ">+1.23<" in page


def test_every_number_in_a_csv_is_the_one_on_the_page(pages):
    for path in pages:
        page = path.read_text(encoding="utf-8")
        bodies = re.findall(r"<tbody>(.*?)</tbody>", page[: page.index("</main>")], re.S)
        for body, (header, *rows) in zip(bodies, downloads(page), strict=True):
            if len(header) == 2:  # names and their values, which are text
                continue
            shown = re.findall(r"<td[^>]*>(.*?)</td>", body, re.S)
            saved = [pair for row in rows for pair in zip(header, row, strict=True)]
            for cell, (heading, value) in zip(shown, saved, strict=True):
                if number := re.fullmatch(r"[-+$]*[\d,]*\d\.?(\d*)(%?)", cell):
                    rounding = 0.51 * 10 ** -len(number[1])
                    expected = float(re.sub("[$,%]", "", cell))
                    assert float(value) == pytest.approx(expected, abs=rounding), heading
                    assert not number[2] or "%" in heading


def test_each_option_of_a_choice_is_a_valid_figure():
    rate = Axis("IRR", "percent")
    marked = {"intervals": {"IRR": [(0.01, 0.08), None]}, "thin": {"IRR": [False, True]}}
    options = {
        "grade": plots.bars(["A", "B"], {"IRR": [0.05, 0.1]}, Axis("", "category"), rate, **marked),
        "size": plots.fan([25, 99], ("Median", [5, 5]), {"Most": ([1, 3], [9, 7])}, Axis(""), rate),
        "loss": plots.dots(list("abcdefgh"), range(8), range(8), rate, rate),
    }
    page = Page("", "", [], [], [], [], [PageSection("", [ChartChoice("By", options)])])
    figures = {chart.title: Figure(chart.figure) for chart in page.charts}
    bars = figures["By grade"].data[0]
    assert (bars.error_y.arrayminus[0], bars.error_y.array[0]) == pytest.approx((0.04, 0.03))
    assert bars.marker.pattern.shape == ("", "/")
    assert figures["By size"].layout.xaxis.type == "log"
    assert [name for trace in figures["By loss"].data for name in trace.text] == list("abcdefgh")


@pytest.mark.parametrize("scale", SCALES, ids=" ".join)
@given(st.data())
def test_grades_sort_safest_first(scale, data):
    assert safest_first(data.draw(st.permutations(scale))) == scale


def test_states_are_not_taken_for_ratings():
    assert is_scale(SCALES[0]) and not is_scale(["CA", "GA", "NC", "NY"])


def test_a_mapped_files_grades_are_reported_safest_first(tmp_path):
    scale = SCALES[0]
    lines = ["id,issued,amount,rate,term,status,closed,rating"]
    for at, grade in enumerate([*reversed(scale), *scale[1:], ""]):
        lines.append(f"{at},2015-01-15,1000,10,36,paid,2016-01-15,{grade}")
    (tmp_path / "loans.csv").write_text("\n".join(lines))
    roles = ("id", "issued", "amount", "rate", "term", "status", "closed")
    columns = {role: role for role in roles} | {"rate_unit": "percent", "risk_band": "rating"}
    settings = {"data": {"columns": columns, "statuses": {"paid": "paid", "defaulted": "bad"}}}
    grades = backtest.inspect(tmp_path / "loans.csv", config=settings).summary["default_rates"]
    counts = [(grade["label"], grade["loans"]) for grade in grades["grade"]]
    assert counts == [("AA", 1), *((grade, 2) for grade in scale[1:]), ("none", 1)]


def test_slices_of_ratings_come_safest_first():
    scale = SCALES[0]
    assert sliced(pl.Series("rating", sorted(scale))).labels["rating"].to_list() == scale
