"""The typed summary is stored under the documented keys, and those of 0.1.0 open whole."""

import json
import pickle
from pathlib import Path

import pytest

import backtest
from backtest.report import pages, terminal
from backtest.results.summary.comparison import ComparisonSummary
from backtest.results.summary.plain import as_plain, from_plain
from backtest.results.summary.run import RunSummary

FORMAT_1 = Path(__file__).parent / "format-1"
OLD_RUN = FORMAT_1 / "run/summary.json"
# Of synthetic loans, with a holdout, and an account for one of its two strategies.
OLD_COMPARISON = FORMAT_1 / "comparison-summary.json"
ACCOUNT = {"account.starting_cash": 3000}


@pytest.mark.parametrize(
    ("kind", "path"), [(RunSummary, OLD_RUN), (ComparisonSummary, OLD_COMPARISON)]
)
def test_a_summary_of_the_first_release_keeps_every_key_value_and_place(kind, path):
    stored = json.loads(path.read_text())
    assert json.dumps(as_plain(from_plain(kind, stored))) == json.dumps(stored)


def test_a_comparison_of_the_first_release_is_shown_in_dollars():
    stored = json.loads(OLD_COMPARISON.read_text())
    winner = stored["strategies"][0]
    page = pages.comparison_page(from_plain(ComparisonSummary, stored))
    assert f"{winner['holdout_irr']:.2%}" in terminal.as_text(page)
    assert f"${winner['invested']:,.0f}".encode() in pages.as_html(page)


def test_a_part_that_does_not_apply_is_left_out_and_an_unknown_figure_is_null(tape):
    summary = backtest.run("buy-all", tape, overrides={"selection.filter": "dti < -5"}).summary
    assert "account" not in summary
    assert list(summary["yardsticks"]) == ["highest_rate", "random_same_mix"]
    assert "picks_changed" not in summary["ledger"]
    assert summary["model"] == {"kind": "none", "auc": None}
    assert summary["portfolio"]["irr"] is None
    assert summary["data"]["as_of"] is None
    assert json.loads(json.dumps(summary)) == summary


def test_only_a_strategy_with_an_account_has_its_keys(tape):
    with_account = backtest.Config.load("buy-all", ACCOUNT)
    summary = backtest.compare([with_account, "highest-rate"], tape).summary
    rows = {row["name"]: row for row in summary["strategies"]}
    of_account = {"account_irr", "ending_value", "account_active_irr", "account_value"}
    assert set(rows["buy-all"]) - set(rows["highest-rate"]) == of_account
    assert not any(key.startswith("holdout") for key in (*summary, *rows["buy-all"]))


def test_a_comparison_has_the_columns_of_the_first_release(tape):
    old_rows = json.loads(OLD_COMPARISON.read_text())["strategies"]
    expected = list(next(row for row in old_rows if "account_irr" in row))
    expected.insert(expected.index("holdout_irr"), "holdout_account_irr")
    comparison = backtest.compare(
        ["buy-all", "highest-rate"], tape, overrides=ACCOUNT, holdout_from="2016-01-01"
    )
    assert [name for name in comparison.table.columns if name in expected] == expected


def test_a_result_can_be_pickled_after_it_was_shown():
    result = backtest.Result.open(FORMAT_1 / "run")
    shown = repr(result)
    assert repr(pickle.loads(pickle.dumps(result))) == shown
