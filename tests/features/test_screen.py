"""The leak screen, on synthetic loans with planted columns of known strength."""

from dataclasses import replace
from datetime import date
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import backtest
from backtest.errors import ConfigError, DataError, LookAheadError
from backtest.features.final_rates import final_rates
from backtest.features.screen import COLUMN, MODEL, Screen
from backtest.tape.core import DEFAULTED, OPEN
from tests import tapes

YEARLY = tapes.QUICK | {"walk.step": "2y", "model.kind": "logistic"}
NUMBERS = ("annual_rate", "amount", "dti", "fico_range_low", "inq_last_6mths", "revol_util")


def telling(bad, auc, seed=0):
    """Normal noise, moved for the bad loans by just enough to give this AUC."""
    gap = np.sqrt(2) * NormalDist().inv_cdf(auc)
    return pl.Series("x", np.random.default_rng(seed).normal(size=len(bad)) + gap * np.array(bad))


@pytest.fixture(scope="module")
def bad(tape):
    return tape.status == DEFAULTED


@pytest.fixture(scope="module")
def screen(tape):
    return Screen(tape)


@pytest.fixture(scope="module")
def leaky_rows(rows):
    return rows.with_columns(
        Refreshed=telling(rows["loan_status"] == "Charged Off", 0.8),
        honest=pl.int_range(pl.len()) % 7,
        channel=pl.Series(["web", "post"] * (len(rows) // 2)),
    )


@pytest.fixture(scope="module")
def leaky(leaky_rows):
    """A publisher's own column, overwritten."""
    return backtest.load(leaky_rows.with_columns(revol_bal="Refreshed"))


def test_the_evidence_gives_the_auc_that_was_planted(screen, bad):
    found = screen.evidence(telling(bad, 0.85), COLUMN)
    assert float(found.split("AUC of ")[1][:4]) == pytest.approx(0.85, abs=0.03)


def test_leaks_of_other_shapes_are_stopped(tape, screen, bad):
    draw = np.random.default_rng(1).random(len(tape))
    early = tape.issue_months <= np.quantile(tape.issue_months[bad], 0.33)
    strong = telling(bad, 0.9)
    shapes = {
        "turned round": -telling(bad, 0.78),
        "at both ends": (strong + 3).clip(0) * np.where(draw < 0.5, 1, -1),
        "as words": strong.round().cast(pl.String),
        "on early loans": strong.zip_with(pl.Series(early), telling(bad, 0.5)),
        "mostly empty": pl.Series(np.where(draw < 0.2, strong, np.nan)).fill_nan(None),
        "a rare flag": pl.Series(bad & (draw < 0.08)),
        "empty for some bad loans": pl.Series(np.where(bad & (draw < 0.1), np.nan, draw)),
    }
    assert [name for name, each in shapes.items() if not screen.evidence(each, COLUMN)] == []


@pytest.mark.parametrize("loans", [200, 600, 5000])
def test_chance_stops_none_of_many_honest_columns(tape, bad, loans):
    screen = Screen(tape, np.arange(0, len(tape), len(tape) // loans))
    assert not any(screen.evidence(telling(bad, 0.56, seed), COLUMN) for seed in range(40))


def test_a_young_tape_tells_a_leak_from_the_loans_age(tape):
    young = tape.cut(date(2016, 1, 1))
    screen = Screen(young)
    assert screen.evidence(young.listings["issued"], COLUMN) is None
    assert screen.evidence(telling(young.status == DEFAULTED, 0.88), COLUMN)


@pytest.mark.parametrize("spread", [0, 0.1])
def test_a_strong_score_is_believable_where_the_rate_hardly_varies(tape, bad, screen, spread):
    rate = 0.05 + spread * pl.col("annual_rate")
    unpriced = Screen(replace(tape, listings=tape.listings.with_columns(annual_rate=rate)))
    assert screen.evidence(telling(bad, 0.77), COLUMN)
    assert unpriced.evidence(telling(bad, 0.77), COLUMN) is None
    assert unpriced.evidence(telling(bad, 0.87), COLUMN)
    assert unpriced.evidence(telling(bad, 0.85), MODEL) is None


@pytest.mark.parametrize("prior", [0, 20])
@pytest.mark.parametrize("group", ["addr_state", "issued", "sub_grade"])
def test_a_groups_final_default_rate_is_told_from_its_true_one(tape, bad, group, prior):
    rate = (pl.col("bad").sum() + prior * bad.mean()) / (pl.len() + prior)
    final = tape.listings.with_columns(bad=bad).select(rate.over(group)).to_series()
    assert "final default rates" in final_rates(tape, final)
    drawn = np.where(
        np.random.default_rng(0).random(len(tape)) < final.to_numpy(), "defaulted", "paid"
    )
    status = pl.Series(drawn, dtype=tape.outcomes["status"].dtype)
    other_luck = replace(tape, outcomes=tape.outcomes.with_columns(status=status))
    assert final_rates(other_luck, final) is None


def test_a_smoothed_final_rate_is_found_though_groups_share_values(tape, bad):
    rate = (pl.col("bad").sum() + 50 * bad.mean()) / (pl.len() + 50)
    codes = pl.Series(np.random.default_rng(0).integers(0, 150, len(tape))).cast(str)
    listings = tape.listings.with_columns(area=codes.cast(pl.Enum(codes.unique().sort())))
    final = listings.with_columns(bad=bad).select(rate.over("area")).to_series()
    assert "final default rates" in final_rates(replace(tape, listings=listings), final)


@pytest.mark.parametrize("left_out", [DEFAULTED, OPEN])
def test_scores_that_leave_loans_out_by_their_outcome_stop_a_run(tape, left_out):
    scores = tape.listings.select("loan_id", as_of="issued", score="annual_rate")
    with pytest.raises(LookAheadError, match="Whether a loan has an outside score"):
        backtest.run({"model.scores": scores.filter(tape.status != left_out)}, tape)


def test_an_honest_shortlist_passes(tape):
    safer = pl.col("annual_rate") < pl.col("annual_rate").median().over("issued")
    scores = tape.listings.filter(safer).select("loan_id", as_of="issued", score="annual_rate")
    assert len(backtest.run({"model.scores": scores}, tape).predictions) == len(scores)


def scores_file(tape, scores, folder):
    loans = tape.listings.select("loan_id", as_of="issued", score=pl.Series(scores))
    loans.write_csv(folder / "scores.csv")
    return {"model.scores": folder / "scores.csv"}


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(C=100, tol=1e-8), RandomForestClassifier(15, max_depth=6, random_state=0)],
)
def test_scores_fitted_in_sample_stop_a_run(tape, bad, model, tmp_path):
    numbers = tape.listings.select(NUMBERS).to_numpy()
    numbers = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)
    model.fit(numbers[tape.resolved], bad[tape.resolved])
    settings = scores_file(tape, model.predict_proba(numbers)[:, 1], tmp_path)
    for dates in ({}, {"walk.start": "2015-01-01"}):
        with pytest.raises(LookAheadError, match=r"outside score.*model\.vouched"):
            backtest.run("safe-high-yield", tape, overrides=settings | dates)


def test_vouched_scores_run_and_the_report_says_so(tape, bad, tmp_path):
    settings = scores_file(tape, telling(bad, 0.9).rank() / len(tape), tmp_path)
    assert backtest.audit("safe-high-yield", tape, overrides=settings).verdict == "look-ahead"
    result = backtest.run("safe-high-yield", tape, overrides=settings | {"model.vouched": True})
    assert any("model.vouched" in note for note in result.summary["notes"])


def test_a_walks_own_predictions_pass_as_outside_scores(tape, tmp_path):
    made = backtest.run("safe-high-yield", tape, overrides=YEARLY).predictions
    made.select("loan_id", "as_of", score="p_default").write_csv(tmp_path / "scores.csv")
    fed = backtest.run("safe-high-yield", tape, overrides={"model.scores": tmp_path / "scores.csv"})
    assert len(fed.predictions) == len(made)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (YEARLY, "revol_bal"),
        ({"selection.filter": "REVOL_BAL < 1"}, "revol_bal"),
        ({"features.sql.mine": "revol_bal * 2", "features.exclude": "revol_bal"}, "mine"),
    ],
)
def test_a_leak_stops_whatever_reads_it(leaky, settings, named):
    with pytest.raises(LookAheadError, match=f"'{named}' ranks defaults.*data.columns.vouched"):
        backtest.run("buy-all", leaky, overrides=settings)
    with pytest.raises(LookAheadError, match=named):
        backtest.compare(["buy-all", "highest-rate"], leaky, overrides=settings)


def test_excluding_a_leak_does_not_hide_it_from_a_rule_or_a_vouched_formula(leaky_rows):
    settings = {"data.columns.features": ["Refreshed"], "features.exclude": ["Refreshed"]}
    with pytest.raises(LookAheadError, match=r"(?i)'refreshed'"):
        backtest.run("buy-all", leaky_rows, overrides=settings, rule=lambda batch, _: batch)
    settings |= {"features.sql.change": "refreshed - dti", "data.columns.vouched": ["dti"]}
    with pytest.raises(LookAheadError, match=r"(?i)'refreshed'"):
        backtest.run("buy-all", leaky_rows, overrides=settings)


def test_a_leaky_run_of_the_first_release_cannot_win_a_comparison(tape, bad, tmp_path):
    settings = scores_file(tape, telling(bad, 0.9).rank() / len(tape), tmp_path)
    result = backtest.run("safe-high-yield", tape, overrides=settings | {"model.vouched": True})
    uncounted = replace(result.typed_summary.ledger, outdated_predictions=None)
    old = replace(result, typed_summary=replace(result.typed_summary, ledger=uncounted))
    with pytest.raises(LookAheadError, match=r"stored by 0\.1\.0, and fails the leak screen"):
        backtest.compare([old, "buy-all"], tape)


def test_vouching_needs_no_mapping_and_no_new_reading(leaky):
    settings = {"features.sql.mine": "revol_bal * 2", "selection.filter": "revol_bal < 1"}
    result = backtest.run(
        "buy-all", leaky, overrides=settings | {"data.columns.vouched": "Revol Bal"}
    )
    assert any("overruled for 'Revol Bal'" in note for note in result.summary["notes"])
    assert result.config.data.vouched == ("Revol Bal",)


def test_declared_columns_are_features_and_are_read_from_listings(leaky_rows, tmp_path):
    extra = {"data.columns.features": ["Honest", "dti"], "data.columns.categories": "channel"}
    rule = {"selection.filter": "honest = 3 AND channel = 'web'", "model.kind": "none"}
    backtest.run("buy-all", leaky_rows, tmp_path, overrides=extra | rule)
    assert {"honest", "channel"} < set(backtest.load(leaky_rows, overrides=extra).layout.features)
    picks = backtest.score(tmp_path, leaky_rows.head(28)).table.filter("picked")
    assert set(picks["loan_id"]) == {str(leaky_rows["id"][row]) for row in (10, 24)}


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("Last FICO range high", LookAheadError, "known only after listing"),
        ("is_inc_v", LookAheadError, "known only after listing"),
        ("Refreshed", LookAheadError, "'Refreshed' ranks defaults"),
        ("honnest", DataError, "Did you mean 'honest'"),
        ("installment", ConfigError, "already read"),
    ],
)
def test_a_declared_column_may_be_refused(leaky_rows, name, error, message):
    with pytest.raises(error, match=message):
        backtest.load(leaky_rows.head(2500), overrides={"data.columns.features": name})


def test_half_a_mapping_is_refused():
    with pytest.raises(ConfigError, match=r"also needs data\.columns\.amount"):
        backtest.Config.load("buy-all", {"data.columns.issued": "Start"})
