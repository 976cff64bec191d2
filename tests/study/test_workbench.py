import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

import backtest
from backtest import Idea
from backtest.errors import BacktestError, ConfigError, DataError, LedgerError, LookAheadError
from backtest.features import sql
from backtest.study.result import rewrite_report
from backtest.study.workbench import record_of, seal_opened
from tests import tapes

# 48 issue months, so the last 16 are sealed.
SETTINGS = {"walk.start": "2015-01-01"}
SEAL = date(2017, 9, 1)
IDEA = Idea(filter="dti < 22", rank="annual_rate", share=0.5)
ODD_TITLES = ["O'Neil", "RN", "rn", "a.b", *(f"job {number}" for number in range(150))]


@pytest.fixture(scope="module")
def loans():
    rows = tapes.synthetic(2000)
    titles = np.random.default_rng(0).zipf(1.2, len(rows)) % len(ODD_TITLES)
    return rows.with_columns(emp_title=pl.Series(ODD_TITLES).gather(titles))


@pytest.fixture(scope="module")
def stored(loans, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    loans.write_csv(folder / "loans.csv")
    backtest.run("highest-rate", folder / "loans.csv", folder / "run", overrides=SETTINGS)
    return folder / "run"


@pytest.fixture
def folder(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "run")


@pytest.fixture
def bench(folder, bare_runs):
    return backtest.workbench(folder)


def everything_shown(bench):
    page = bench.picks(IDEA, sort="profit")
    pick = bench.pick(IDEA, page.rows["loan_id"][0])
    assert pick.result == page.rows.row(0, named=True)
    assert pick.cash["net"].sum() == pytest.approx(pick.result["profit"])
    with pytest.raises(DataError) as unknown:
        bench.pick(IDEA, "no such loan")
    return [
        (bench.price(IDEA), bench.by(IDEA), bench.by(IDEA, "grade"), bench.spread("dti")),
        (bench.seal, bench.dates, bench.notes, bench.columns, str(unknown.value)),
        (page.rows.rows(), pick.explanation, pick.cash.rows()),
    ]


def test_rewriting_the_sealed_loans_changes_nothing_before_the_reveal(folder, loans, tmp_path):
    bench = backtest.workbench(folder)
    # With every sealed loan ended, the whole tape looks stripped of its open loans.
    sealed = tapes.day("issue_d") >= SEAL
    ruined = tapes.paying_until(loans, sealed, tapes.day("issue_d"), pl.lit("Charged Off"))
    tape = backtest.load(ruined)
    assert tape.outcomes["unfinished"].any()
    backtest.run("highest-rate", tape, tmp_path / "ruined", overrides=SETTINGS)
    other = backtest.workbench(tmp_path / "ruined", tape)

    assert everything_shown(other) == everything_shown(bench)
    assert bench.price(IDEA).projected_share > 0
    ours, theirs = (backtest.Result.open(each.save_report(IDEA)).summary for each in (bench, other))
    for summary in (ours, theirs):
        del summary["data"]["fingerprint"]
        summary["config"].pop("data.paths", None)
    assert ours == theirs


def test_the_last_third_of_the_months_is_sealed(bench, loans):
    issued = loans.select(tapes.day("issue_d")).to_series()
    assert (bench.seal.start, bench.seal.months) == (SEAL, 16)
    assert bench.seal.loans == (issued >= SEAL).sum()
    assert bench.price(Idea()).loans == issued.is_between(date(2015, 1, 1), SEAL, "left").sum()
    with pytest.raises(DataError, match="None of the run's"):
        bench.pick(IDEA, loans["id"][-1])


def test_a_saved_config_gives_the_same_figures_and_verdict(
    loans, tmp_path, command, monkeypatch, bare_runs
):
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path / "home")
    loans.write_csv("loans.csv")
    scored = loans.select(loan_id="id", as_of=tapes.day("issue_d"), score=pl.col("dti") / 200)
    scored.drop_nulls().write_csv("scores.csv")
    config = {
        "model": {"scores": "scores.csv"},
        "data": {"as_of": "2018-07-01"},
        "account": {"starting_cash": 3000},
        "limits": [{"name": "long", "where": "term = 60", "share": 0.2}],
    }
    backtest.run(config, "loans.csv", "run", overrides=SETTINGS)
    bench = backtest.workbench("run")
    bench.price(IDEA)
    idea = replace(IDEA, rank="expected_return", price="1 + annual_rate / 10", start="2015-04")
    trial = bench.price(idea)

    status, said, _ = command("run", bench.save_config(idea).absolute(), "--out", "again")
    again = backtest.Result.open(tmp_path / "again")
    ours, doubt = again.typed_summary.portfolio, again.typed_summary.uncertainty
    assert status == 0
    assert (trial.irr_interval, trial.lift_interval) == (doubt.irr, doubt.lift)
    assert (trial.verdict.p_value, trial.account_irr) == (doubt.p_value, again.irr)
    figures = (trial.loans, trial.irr, trial.net_loss, trial.projected_share, trial.buy_all_irr)
    buy_all_irr = again.typed_summary.buy_all.irr
    expected = (ours.loans, ours.irr, ours.net_loss, ours.valued_share, buy_all_irr)
    assert figures == pytest.approx(expected, abs=1e-14)  # summed in another order
    assert "allow for 2 strategies" in " ".join(said.split())
    assert again.by("grade")["loans"].sum() == trial.loans


def test_each_bar_and_bin_has_a_condition_for_exactly_its_loans(bench, stored):
    tape = backtest.load(stored.parent / "loans.csv")
    on_offer = pl.col("issued").is_between(date(2015, 1, 1), SEAL, "left")
    tape = replace(tape, listings=tape.listings.filter(on_offer))
    columns = ["vintage", "dti", "term", "emp_length", "emp_title", "earliest_cr_line"]
    found = [
        (bar.condition, bar.buy_all_loans)
        for column in (*columns, "dti > 20 -- high", "1 / inq_last_6mths")
        for bar in bench.by(Idea(share=0.01), column)
    ]
    quarters = bench.by(Idea(start="2016-10"))
    assert [bar.label for bar in quarters] == ["2016 Q4", "2017 Q1", "2017 Q2", "2017 Q3"]
    found += [(bar.condition, bar.buy_all_loans) for bar in quarters]
    for column in ("annual_rate", "whole_loan", "mths_since_last_delinq"):
        found += [(each.condition, each.loans) for each in bench.spread(column).bins]
    for condition, loans in found:
        assert sql.evaluate(condition, "it", tape).cells.sum() == loans, condition


def test_conditions_are_quoted_and_joined_safely(bench):
    assert bench.condition("emp_title", ["O'Neil", "RN"]) == "emp_title IN ('O''Neil', 'RN')"
    assert bench.condition("dti", low="5", below=7.5) == "dti >= 5 AND dti < 7.5"
    assert bench.condition("issued", low="2016-01") == "issued >= '2016-01-01'"
    with pytest.raises(ConfigError, match="takes a number"):
        bench.condition("dti", low="1 OR 1")
    assert (
        Idea(filter="a OR b").where("c -- d").where("e").filter
        == "((a OR b) AND (c -- d\n)\n) AND e"
    )


def test_the_same_picks_at_the_same_price_are_one_try(bench):
    alone = bench.price(IDEA).verdict.p_value
    bench.price(IDEA.where("dti < 30"))
    bench.price(Idea(filter="dti < -5"))
    assert bench.seal.tries == 1
    bench.price(replace(IDEA, price=1.01))
    bench.price(Idea(filter="total_acc % 2 = 0"))
    verdict = bench.price(IDEA).verdict
    assert verdict.tries == 3
    # The two prices are nearly one try.
    assert np.log1p(-verdict.p_value) / np.log1p(-alone) == pytest.approx(2, abs=0.4)


def test_choosing_from_a_chart_tries_all_its_bars(bench):
    bars = bench.by(IDEA, "purpose")
    assert bench.config(IDEA).chances == 1
    chosen = bench.config(IDEA.where(bars[1].condition))
    assert chosen.search.tries == 2
    assert len(bars) <= chosen.chances <= len(bars) + 1


def test_two_workbenches_share_a_count_that_outlasts_a_rerun(bench, folder, loans):
    ledger = {path: path.read_bytes() for path in folder.glob("ledger/*")}
    benches = [bench, backtest.workbench(folder)]
    with ThreadPoolExecutor(4) as threads:
        ideas = [Idea(filter=f"dti < {most}") for most in range(10, 18)]
        list(threads.map(backtest.Workbench.price, benches * 4, ideas))
    bench.pin(ideas[0], "mine")
    assert ledger == {path: path.read_bytes() for path in folder.glob("ledger/*")}

    backtest.run(folder / "config.toml", out=folder, overrides={"walk.start": "2016-01-01"})
    rewrite_report(folder)
    later = backtest.workbench(folder)
    assert (later.seal.tries, later.seal.start) == (8, SEAL)
    assert [(pin.name, pin.idea) for pin in later.pins] == [("mine", ideas[0])]


def test_the_reveal_prices_the_pins_on_the_sealed_months_and_is_recorded(bench, stored):
    with pytest.raises(ConfigError, match="Pin the strategies"):
        bench.reveal()
    assert bench.seal.opened is None
    bench.pin(replace(IDEA, end="2016-12"))
    (revealed,) = bench.reveal()
    selection = {"filter": IDEA.filter, "rank": IDEA.rank, "share": IDEA.share}
    config = {"walk": {"start": SEAL}, "selection": selection}
    run = backtest.run(config, stored.parent / "loans.csv").typed_summary
    assert revealed.sealed.irr == pytest.approx(run.portfolio.irr, abs=1e-12)
    assert revealed.sealed.buy_all_irr == pytest.approx(run.buy_all.irr, abs=1e-12)

    bench.price(IDEA)
    seal_opened(bench.folder, "report")
    assert (bench.seal.opened.how, bench.seal.opened.tries) == ("reveal", 1)
    saved = bench.save_report(IDEA, "../mine")
    assert saved == bench.folder / "saved/mine"
    assert "The seal was opened after 1 try" in (saved / "report.html").read_text()
    assert record_of(saved).tries == 2
    with pytest.raises(ConfigError, match="comparison would not allow"):
        backtest.compare([saved, stored])


def test_a_filter_on_a_column_that_leaks_is_refused(loans, tmp_path):
    leaky = loans.with_columns(tax_liens=(pl.col("loan_status") == "Charged Off").cast(int))
    backtest.run("buy-all", leaky, tmp_path)
    with pytest.raises(LookAheadError, match="tax_liens"):
        backtest.workbench(tmp_path, leaky).price(Idea(filter="tax_liens = 0"))


def test_opening_the_full_report_is_a_reveal(folder):
    seal_opened(folder, "report")
    assert backtest.workbench(folder).seal.opened.how == "report"


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("filter", "purpose = 'yacht'", "no loan has"),
        ("filter", "total_pymnt > 0", "look-ahead"),
        ("filter", "p_default < 0.1", "reads forecasts"),
        ("rank", "dti +", "ends too soon"),
        ("share", "20", "selection.share"),
        ("price", "102", "share of principal"),
        ("price", "dti", "share of principal"),
        ("start", "2018-01", "Choose some from 2015-01-01 to 2017-08-01"),
    ],
)
def test_a_fault_names_its_setting_and_is_no_try(bench, key, value, message):
    with pytest.raises(BacktestError, match=message) as fault:
        bench.price(Idea(**{key: value}))
    assert fault.value.key == key
    assert bench.seal.tries == 0


def test_a_damaged_count_is_never_started_afresh(bench, folder):
    bench.price(IDEA)
    log = json.loads((folder / "workbench.json").read_text())
    log["tried"]["best_luck"] = "AAAA"
    (folder / "workbench.json").write_text(json.dumps(log))
    with pytest.raises(LedgerError, match=r"workbench\.json is damaged"):
        bench.price(IDEA)


def test_a_saved_config_keeps_forecasts_frozen_on_an_earlier_download(loans, tmp_path, bare_runs):
    quick = tapes.QUICK | SETTINGS | {"model.kind": "logistic", "walk.step": "1y"}
    early = tapes.downloaded_on(loans, date(2018, 1, 1))
    early = early.with_columns(dti=pl.col("dti").reverse())
    backtest.run("expected-return", early, tmp_path / "run", overrides=quick)
    seal = backtest.workbench(tmp_path / "run", early).seal
    backtest.run("expected-return", loans, tmp_path / "run", overrides=quick)
    bench = backtest.workbench(tmp_path / "run", loans)
    assert (bench.seal.start, bench.seal.months) == (seal.start, seal.months + 11)

    again = backtest.run(bench.save_config(bench.own), loans)
    assert again.irr == bench.price(bench.own).irr
    assert again.predictions["issued"].max() < seal.start
