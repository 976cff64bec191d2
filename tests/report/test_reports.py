import base64
import re

import backtest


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
