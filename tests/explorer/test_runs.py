"""The first screen, and the reveal that a report or a comparison makes."""

import re
from datetime import date
from pathlib import Path

import polars as pl

import backtest
from backtest.study.workbench import record_of
from tests import tapes

A_RETURN = re.compile(r"\d%")
WRITTEN = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d")


def test_with_no_runs_it_says_how_to_make_one(start, tmp_path):
    assert "backtest demo" in start(tmp_path).get().text


def test_a_folder_that_is_not_there_is_refused(command):
    status, _, error = command("explore", "nowhere", "--no-browser", "--port", 0)
    assert status == 2 and "no folder nowhere" in error


def test_a_damaged_run_is_listed_and_not_opened(site, runs):
    (runs / "rate/summary.json").write_text("{}")
    assert "Damaged or edited" in site.get().text
    assert "Damaged or edited" in site.get("/workbench", run="rate").text


def test_a_stored_comparison_gives_nothing_away_until_it_counts_as_a_reveal(site, runs, stored):
    rankings = {"a": "annual_rate ASC", "b": "annual_rate DESC"}
    configs = {name: {"selection": {"rank": sql, "share": 0.2}} for name, sql in rankings.items()}
    made = backtest.compare(configs, stored / "loans.csv", runs / "both")
    assert made.table["name"].to_list() == ["b", "a"]

    listed = site.get().text
    asked = site.get("/report", run="both").text
    assert "Compares a; b" in listed and "counts as a reveal" in asked
    assert not A_RETURN.search(re.sub(r'href="[^"]*"', "", listed + asked))

    site.post("/report", run="both")
    assert [record_of(runs / name).opened.how for name in ("model", "rate")] == ["report"] * 2
    assert A_RETURN.search(site.get("/report", run="both").text)


def test_a_report_leaves_the_seal_of_a_run_on_other_loans(site, runs, bare_runs):
    backtest.run("buy-all", tapes.synthetic(200, seed=1), runs / "other")
    site.post("/report", run="other")
    assert record_of(runs / "other").opened and not record_of(runs / "rate").opened


def test_a_run_of_a_saved_config_is_revealed_with_the_rest(site, runs, stored, bare_runs):
    def run_sealed(name, **search):
        backtest.run("buy-all", stored / "loans.csv", runs / name, overrides={"search": search})

    def asks(name):
        return "counts as a reveal" in site.get("/report", run=name).text

    run_sealed("early", sealed_from="2013-01")
    run_sealed("late", sealed_from="2014-01", revealed_after=1)
    assert "Revealed" in site.bench("figures", "late").json["parts"]["honesty"]
    assert [asks(name) for name in ("early", "late", "rate")] == [False, True, True]
    seen = ["Partly seen" in site.get("/workbench", run=name).text for name in ("early", "late")]
    assert seen == [True, False]
    site.post("/report", run="rate")
    assert record_of(runs / "early").opened and not asks("rate")


def test_the_count_the_pins_and_the_reveal_survive_a_restart(start, runs):
    first = start(runs)
    for limit in (10, 20):
        first.bench("pin", "rate", filter=f"dti < {limit}")
    first.bench("reveal", "rate")
    assert record_of(runs / "model").opened  # which has the same loans

    second = start(runs / "rate")
    honesty = second.bench("figures", ".", filter="dti < 10").json["parts"]["honesty"]
    assert "2 tries" in honesty and "Revealed" in honesty
    assert "dti &lt; 20" in second.bench("pins", ".").json["html"]


def test_no_screen_changes_with_sealed_loans_outcomes(start, tmp_path, monkeypatch, bare_runs):
    rows = tapes.synthetic(1000)
    sealed_from = date(2016, 6, 1)
    issued = tapes.day("issue_d")
    is_rewritten = (issued >= sealed_from) & (pl.col("loan_status") == "Fully Paid")
    worse = tapes.paying_until(rows, is_rewritten, issued, pl.lit("Charged Off"))

    def screens(loans, folder):
        folder.mkdir()
        monkeypatch.chdir(folder)
        loans.write_csv("loans.csv")
        irr = backtest.run("highest-rate", "loans.csv", "results/run").irr
        site = start(Path("results"))
        seen = [site.get(path, run="run") for path in ("/", "/report", "/workbench")]
        form = {"filter": "dti < 25", "by": "grade", "column": "dti"}
        for part in ("figures", "returns", "picks", "editor", "pin", "pins"):
            seen.append(site.bench(part, "run", **form))
        assert {reply.status for reply in seen} == {200}
        assert record_of("results/run").sealed_from == sealed_from
        return irr, [WRITTEN.sub("", reply.text) for reply in seen]

    irr, seen = screens(rows, tmp_path / "as-it-was")
    worse_irr, worse_seen = screens(worse, tmp_path / "worse")
    assert worse_irr < irr - 0.01 and worse_seen == seen
