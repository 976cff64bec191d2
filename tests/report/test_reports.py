import base64
import re
import shutil

import polars as pl
import pytest

import backtest
from tests import tapes

HOSTILE = "=cmd()</script><img src=x onerror=alert(1)><a href='x'>"


@pytest.fixture(scope="module")
def pages(rows, tmp_path_factory):
    folder, rows = (
        tmp_path_factory.mktemp("pages"),
        rows.with_columns(pl.col("grade").replace("A", HOSTILE)),
    )
    settings = tapes.QUICK | {"name": HOSTILE}
    backtest.run(
        "safe-high-yield",
        rows,
        folder / "run",
        overrides=settings | {"account.starting_cash": 2000},
    )
    sweep = {"selection.share": [0.1, 0.3], "selection.rank": ["int_rate", "dti"]}
    backtest.compare(
        ["highest-rate", backtest.Config.load("buy-all", {"sweep": sweep})],
        rows,
        folder / "many",
        overrides=settings,
        holdout_from="2016-01-01",
    )
    backtest.compare("buy-all", rows, folder / "sweep", overrides={"sweep": sweep})
    backtest.inspect(rows, out=folder / "inspect")
    return sorted(folder.glob("*/*.html"))


def test_users_text_stays_text(pages):
    for page in pages:
        html = page.read_text(encoding="utf-8")
        assert "<img src=x" not in html.lower()
        tables = [
            base64.b64decode(link).decode()
            for link in re.findall(r'data:text/csv;base64,([^"]*)', html)
        ]
        assert tables and not any(re.search(r'(^|,)"?=cmd', table, re.I | re.M) for table in tables)
    assert "'=cmd" in (pages[1].parent / "comparison.csv").read_text()


def test_a_report_is_made_again_from_stored_results_alone(pages, command):
    for page in pages[1:]:
        before = page.read_bytes()
        page.unlink()
        assert command("report", page.parent)[0] == 0 and page.read_bytes() == before


def test_a_result_shows_itself_in_a_notebook(tape):
    result = backtest.run("highest-rate", tape)
    assert f"{result.irr:.2%}" in result._repr_html_()
    assert len(result.figures()["Returns by vintage"].data) == 2


def test_every_chart_is_drawn_offline_with_no_error(pages):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH, so the reports were not opened in a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab, trouble = playwright.chromium.launch(executable_path=chromium).new_page(), []
        tab.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        tab.on("pageerror", lambda error: trouble.append(error))
        tab.on("dialog", lambda dialog: trouble.append(dialog.message))
        tab.on(
            "request",
            lambda request: (
                request.url.startswith(("file:", "data:")) or trouble.append(request.url)
            ),
        )
        tab.set_viewport_size({"width": 390, "height": 800})
        for page in pages:
            tab.goto(page.as_uri())
            tab.wait_for_selector("figure:last-of-type .main-svg", state="attached")
            marks = tab.eval_on_selector_all(
                ".chart",
                "all => all.map(c => c.querySelectorAll('.point, .js-line, .hm image').length)",
            )
            assert len(marks) >= 3 and all(marks), page
            assert tab.evaluate("document.documentElement.scrollWidth") <= 390, page
            assert not tab.query_selector(".chart a")
    assert trouble == []
