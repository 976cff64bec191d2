from datetime import date

import polars as pl
import pytest

import backtest
from backtest import Config
from backtest.errors import ConfigError
from backtest.walk.loop import Walk
from tests import tapes

SWEEP = {"selection.share": [0.1, 0.3], "selection.rank": ["int_rate", "expected_return"]}


def test_strategies_are_compared_over_their_shared_months(tape, tmp_path):
    comparison = backtest.compare(
        ["buy-all", "safe-high-yield", "highest-rate"], tape, tmp_path, overrides=tapes.QUICK
    )
    table, start = (
        pl.read_csv(tmp_path / "comparison.csv"),
        comparison.summary["period"]["first_issued"],
    )
    for name, rate, low, high, folder in table.select(
        "name", "irr", "irr_low", "irr_high", "folder"
    ).rows():
        alone = backtest.run(name, tape, overrides=tapes.QUICK | {"walk.start": start})
        assert low < rate == pytest.approx(alone.irr) and rate < high
        assert pl.read_parquet(tmp_path / folder / "cashflows.parquet")[
            "net"
        ].sum() == pytest.approx(alone.cashflows["net"].sum())
        assert Config.load(tmp_path / folder / "config.toml").name == name
    assert table["irr"].is_sorted(descending=True)
    assert "shortens buy-all, highest-rate" in comparison.summary["notes"][-1]


def test_a_sweep_walks_and_stores_each_ledger_once(tape, tmp_path, monkeypatch):
    walked, honest = [], Walk.run
    monkeypatch.setattr(
        Walk,
        "run",
        lambda walk, epoch, params: walked.append(epoch.start) or honest(walk, epoch, params),
    )
    for _ in range(2):
        comparison = backtest.compare(
            "safe-high-yield", tape, tmp_path, overrides=tapes.QUICK | {"sweep": SWEEP}
        )
    assert len(comparison.table) == 4 and len(walked) == len(set(walked))
    assert len(list((tmp_path / "ledgers").iterdir())) == 1
    assert "The sweep" in comparison.figures()


def test_an_oversized_sweep_is_refused_before_any_file_is_read():
    sweep = {"selection.seed": list(range(100)), "selection.count": list(range(1, 100))}
    with pytest.raises(ConfigError, match="9,900 strategies, past the limit"):
        backtest.compare("buy-all", "no such file", overrides={"sweep": sweep})


def test_a_holdout_ranks_on_what_was_known_then(tape):
    split, sweep = (
        date(2016, 1, 1),
        {"sweep": {"selection.filter": ["grade = 'A'", "grade = 'C'", "dti < 10"]}},
    )
    held, then = (
        backtest.compare("buy-all", each, overrides=sweep, holdout_from=day)
        for each, day in ((tape, split), (tape.cut(split), None))
    )
    assert held.table["name"].equals(then.table["name"]) and held.table["loans"].equals(
        then.table["loans"]
    )
    assert held.table["irr"].to_list() == pytest.approx(then.table["irr"].to_list(), abs=0.002)
    later = backtest.run(held.configs[held.table["name"][0]], tape, overrides={"walk.start": split})
    assert held.table["holdout_irr"][0] == pytest.approx(later.irr)


def test_a_short_comparison_says_that_it_cannot_tell(tape):
    assert "too few months" in " ".join(
        repr(
            backtest.compare(
                ["buy-all", "highest-rate"], tape, overrides={"walk.start": "2018-07-01"}
            )
        ).split()
    )


def test_an_edge_planted_in_a_tape_is_told_from_luck(rows):
    tipped = rows.with_columns(tax_liens=(pl.col("loan_status") == "Charged Off").cast(int))
    sweep = {"selection.filter": ["tax_liens = 0", "dti < 18", "open_acc > 7"]}
    settings = {"sweep": sweep, "data.columns.vouched": ["tax_liens"]}
    summary = backtest.compare("buy-all", tipped, overrides=settings).summary
    assert summary["strategies"][0]["name"] == "filter=tax_liens = 0"
    assert all(test["p_value"] < 0.05 for test in summary["winner_against"].values())


def test_a_comparison_that_is_refused_for_its_warm_up_freezes_nothing(tape, tmp_path):
    quick = backtest.Config.load("safe-high-yield", tapes.QUICK)
    never_ready = backtest.Config.load(quick, {"model.min_loans": 10**6})
    with pytest.raises(backtest.BacktestError, match="Too little history"):
        backtest.compare([quick, never_ready], tape, tmp_path / "out")
    assert not (tmp_path / "out").exists()
