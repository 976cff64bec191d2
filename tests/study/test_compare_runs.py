import shutil
from datetime import date

import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB

import backtest
from backtest import BacktestError, Comparison, Result
from backtest.walk.loop import Walk
from tests import tapes
from tests.results.test_ledger import FORMAT_1, contents

ACCOUNT = {"account.starting_cash": 3000}
SPLIT = date(2016, 1, 1)


def low_debt(batch, past):
    return batch["dti"] < 15


def debt(batch, past):
    return batch.select(debt="dti")


@pytest.fixture(scope="module")
def runs(tape, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return {
        "object": backtest.run(
            "expected-return", tape, folder / "object", overrides=tapes.QUICK, model=GaussianNB()
        ),
        "rule": backtest.run("buy-all", tape, folder / "rule", rule=low_debt),
        "account": backtest.run("buy-all", tape, folder / "cash", overrides=ACCOUNT, rule=low_debt),
        "feature": backtest.run(
            {"selection.filter": "debt < 15"}, tape, folder / "feature", features=debt
        ),
        "plain": backtest.run("highest-rate", tape, folder / "plain", overrides=ACCOUNT),
    }


def row_of(comparison, name):
    return comparison.table.row(by_predicate=pl.col("name") == name, named=True)


@pytest.mark.parametrize("name", ["object", "account", "feature"])
def test_a_run_over_its_own_months_shows_its_own_return(name, runs, tape, monkeypatch):
    monkeypatch.setattr(Walk, "run", None)
    run = runs[name]
    before = contents(run.folder)
    for comparison in (backtest.compare([run]), backtest.compare(str(run.folder), tape)):
        (row,) = comparison.summary["strategies"]
        assert row.get("account_active_irr", row["irr"]) == pytest.approx(
            run.typed_summary.headline_irr, abs=1e-12
        )
        assert row["loans"] == len(run.positions)
    assert contents(run.folder) == before


def test_runs_and_configs_meet_over_shared_months_and_a_holdout(runs, tape):
    sources = {
        "model": runs["object"],
        "stored rule": runs["rule"].folder,
        "filter": {"selection": {"filter": "dti < 15"}},
        "stored account": runs["plain"].folder,
        "account": backtest.Config.load("highest-rate", ACCOUNT),
    }
    comparison = backtest.compare(sources, tape, holdout_from=SPLIT)
    assert list(comparison.configs) == list(sources)
    assert comparison.summary["period"]["first_issued"] == str(
        runs["object"].typed_summary.period.first_issued
    )
    for stored, fresh in (("stored rule", "filter"), ("stored account", "account")):
        for key in ("irr", "loans", "holdout_irr", "holdout_loans", "ending_value"):
            assert row_of(comparison, stored)[key] == pytest.approx(row_of(comparison, fresh)[key])


def test_an_account_is_reopened_by_its_rule_but_never_from_its_picks_alone(runs, tape):
    later = {"walk.start": SPLIT}
    alone = backtest.run("buy-all", tape, overrides=ACCOUNT | later, rule=low_debt)
    with_rule = backtest.compare([runs["account"]], overrides=later)
    assert with_rule.table["account_active_irr"][0] == pytest.approx(
        alone.typed_summary.headline_irr
    )
    stored = backtest.compare([runs["account"].folder, runs["plain"]], tape, overrides=later)
    assert stored.summary["ranked_by"] == "irr" and "opened afresh" in str(stored.summary["notes"])
    held = runs["account"].positions.filter(pl.col("issued") >= SPLIT)
    assert row_of(stored, "buy-all")["loans"] == len(held)


def test_runs_of_other_dates_are_valued_on_the_earliest(runs, tape):
    early = backtest.run("buy-all", tape, overrides={"data.as_of": SPLIT})
    then = backtest.run("buy-all", tape, overrides={"data.as_of": SPLIT}, rule=low_debt)
    comparison = backtest.compare({"late": runs["rule"], "early": early})
    assert row_of(comparison, "late")["irr"] == pytest.approx(then.irr)
    assert row_of(comparison, "early")["irr"] == pytest.approx(early.irr)
    assert "as-of dates differ" in str(comparison.summary["notes"])


def test_an_unfair_ranking_is_refused(runs, rows, tape):
    fewer = backtest.load(rows.head(4000))
    run = runs["rule"]
    for sources, data, overrides, message in [
        ([run, "buy-all"], fewer, None, "loans differ"),
        ([run], fewer, None, "loans differ"),
        ([run.folder], fewer, None, "loans differ"),
        ([run, {"selection": {}, "costs.service_fee": 0}], tape, None, "costs.service_fee is"),
        ([run], None, {"selection.share": 0.5}, "selection.share cannot be overridden"),
    ]:
        with pytest.raises(BacktestError, match=message):
            backtest.compare(sources, data, overrides=overrides)


def test_a_dict_is_one_config_or_names_strategies(tape):
    def names(given):
        return list(backtest.compare(given, tape).configs)

    assert names({"name": "mine", "selection": {"filter": "dti < 9"}}) == ["mine"]
    assert names({"model": "highest-rate", "market": "buy-all"}) == ["model", "market"]
    with pytest.raises(BacktestError, match="ambiguous"):
        names({"name": "buy-all"})
    with pytest.raises(BacktestError, match=r"unknown key 'selection.shar'"):
        names({"selection": {"shar": 0.1}})


def test_repeated_names_are_told_apart(runs, tape):
    sources = [runs["rule"], runs["account"], "buy-all", "buy-all"]
    assert list(backtest.compare(sources, tape).configs) == [
        *("rule", "cash", "buy-all", "buy-all (2)")
    ]


def test_a_comparison_of_runs_is_stored_again_and_opened(runs, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for _ in range(2):
        made = backtest.compare([runs["rule"], runs["plain"]], out="~/out")
    made.save("~/copy")
    for folder in ("~/out", tmp_path / "copy"):
        opened = Comparison.open(folder)
        assert opened.summary == made.summary and opened.configs == made.configs
        assert opened.cashflows["buy-all"].equals(made.cashflows["buy-all"])
    next(tmp_path.glob("out/strategies/*/config.toml")).write_text("")
    with pytest.raises(BacktestError, match=r"config.toml is damaged"):
        Comparison.open(tmp_path / "out")
    with pytest.raises(BacktestError, match="holds a run"):
        Comparison.open(FORMAT_1 / "run")


def test_the_command_compares_folders_on_the_files_that_they_name(command, loans_file, tmp_path):
    backtest.run("highest-rate", loans_file, tmp_path / "made")
    shutil.move(tmp_path / "made", tmp_path / "moved")
    status, _, error = command("compare", "moved", "buy-all")
    assert (status, error) == (0, "")
    (folder,) = tmp_path.glob("results/*")
    row = row_of(Comparison.open(folder), "highest-rate")
    assert row["irr"] == pytest.approx(Result.open(tmp_path / "moved").irr)
