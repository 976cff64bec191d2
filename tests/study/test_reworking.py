"""A stored run gives back what it worked from."""

import numpy as np
import polars as pl
import pytest

import backtest
from backtest import Result
from backtest.errors import ConfigError, DataError
from tests import tapes

LATE = tapes.QUICK | {"walk.start": "2018-07-01"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_opened_run_has_its_picks_and_account_without_its_rule(tape, tmp_path, monkeypatch):
    def rule(batch, past):
        return batch.filter(pl.col("p_default") < 0.15)

    settings = LATE | {"account.starting_cash": 2000}
    run = backtest.run("expected-return", tape, tmp_path, overrides=settings, rule=rule)
    before = contents(tmp_path)
    monkeypatch.setattr("backtest.walk.loop.Walk.run", None)
    opened = Result.open(tmp_path)
    priced = opened.reworked(tape).priced
    first = run.reworked().priced
    assert priced.picks.rows.tolist() == sorted(first.picks.rows)
    assert priced.statement.ending_value == run.summary["account"]["ending_value"]
    assert np.array_equal(priced.desk.offer.rows, first.desk.offer.rows)
    assert priced.desk.forecasts.by_loan.equals(first.desk.forecasts.by_loan)
    assert priced.desk.forecasts.steps.equals(run.steps)
    assert opened.reworked().priced is priced
    assert contents(tmp_path) == before
    with pytest.raises(ConfigError, match="Pass it to explain"):
        opened.explain(run.positions["loan_id"][0])


def test_moved_or_changed_files_are_refused_and_can_be_pointed_to(rows, tmp_path):
    rows.write_parquet(loans := tmp_path / "loans.parquet")
    run = backtest.run("highest-rate", loans, tmp_path / "run")
    moved = loans.rename(tmp_path / "moved.parquet")
    with pytest.raises(DataError, match=r"have moved.*loans\.parquet.*--data"):
        Result.open(run.folder).reworked()
    rows.slice(1).write_parquet(loans)
    with pytest.raises(DataError, match=r"differ from those.*--data"):
        Result.open(run.folder).reworked()
    assert len(Result.open(run.folder).reworked(moved).priced.picks.rows) == len(run.positions)


def test_an_opened_run_explains_a_pick_as_the_run_did(tape, tmp_path):
    run = backtest.run("expected-return", tape, tmp_path, overrides=LATE)
    loan_id = run.positions["loan_id"][-1]
    explanation = Result.open(tmp_path).explain(loan_id, data=tape)
    assert explanation == run.explain(loan_id)
    assert explanation.picked and explanation.contributions


def test_only_a_feature_functions_own_columns_need_it_again(tape, tmp_path):
    def features(batch, past):
        return batch.select(big=pl.col("amount") > 10_000)

    settings = {"walk.end": "2010-12-31", "selection.filter": "big = 1"}
    run = backtest.run("buy-all", tape, tmp_path, overrides=settings, features=features)
    opened = Result.open(tmp_path)
    assert opened.by("grade", data=tape).equals(run.by("grade"))
    opened.reworked(features=features)
    assert opened.by("big")["loans"].to_list() == [0, len(run.positions)]


def test_a_run_that_keeps_no_loans_gives_the_same_answers(loans_file, tmp_path):
    kept = backtest.run("highest-rate", loans_file)
    slim = backtest.run("highest-rate", loans_file, tmp_path, keep_loans=False)
    assert slim.summary["research"] == kept.summary["research"]
    assert slim.by("dti").equals(kept.by("dti"))
