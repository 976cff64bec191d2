from datetime import date

import numpy as np
import polars as pl
import pytest

import backtest
from backtest.config.learning import ModelSettings
from backtest.errors import DataError, LookAheadError
from backtest.models.labels import Labels
from backtest.walk.clock import ticks
from tests import oracle, tapes
from tests.tapes import frame, loan


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("3mo", ["2010-01-01", "2010-04-01", "2010-07-01"]),
        ("1y", ["2010-01-01", "2011-01-01"]),
        ("1w", ["2010-03-22", "2010-03-29", "2010-04-05"]),
    ],
)
def test_the_clock_ticks_on_the_calendar(step, expected):
    assert (
        ticks(np.array(["2010-03-28", "2010-04-01"], "datetime64[D]"), step).astype(str).tolist()
        == expected
    )


def test_each_steps_training_set_is_the_oracles(rows, tape):
    labels, records = Labels(tape, ModelSettings(), survival=False), rows.to_dicts()
    for as_of, loans, defaults in (
        backtest.run("safe-high-yield", tape, overrides=tapes.QUICK).steps[:, :3].rows()
    ):
        expected, training = oracle.resolved_by(records, as_of), labels.at(as_of)
        assert (
            dict(zip(tape.listings["loan_id"][training.rows], training.defaulted, strict=True))
            == expected
        )
        assert (loans, defaults) == (len(expected), sum(expected.values()))


@pytest.mark.parametrize(
    ("model", "lag", "expected"),
    [
        ({}, 0, ["1", "2", "3"]),
        ({}, 3, ["1", "2"]),
        ({"labels": "seasoned"}, 0, ["1", "2"]),
        ({"window": "6mo"}, 0, ["2", "3"]),
    ],
)
def test_label_rules_windows_and_lags(model, lag, expected):
    spans = [("Jan-2010", "Mar-2010"), ("Jan-2010", "Jan-2011"), ("Dec-2010", "May-2011")]
    tape = backtest.load(
        frame(
            *(loan(at, first, last=last, total=1250) for at, (first, last) in enumerate(spans, 1))
        )
    )
    training = Labels(
        tape.assuming(backtest.Config().costs, lag), ModelSettings(**model), survival=False
    ).at(date(2011, 7, 1))
    assert sorted(tape.listings["loan_id"][training.rows]) == expected


def test_each_loan_after_the_warm_up_is_scored_once_by_no_newer_model(tape):
    result = backtest.run("safe-high-yield", tape, overrides=tapes.QUICK)
    frozen, steps = result.predictions, result.steps
    assert frozen["loan_id"].equals(
        tape.listings["loan_id"][result.summary["period"]["warm_up_loans"] :]
    )
    assert (frozen["as_of"] <= frozen["issued"]).all() and steps["scored_loans"].sum() == len(
        frozen
    )
    assert (
        steps["model_id"]
        .is_null()
        .equals((steps["train_loans"] < 100) | (steps["train_defaults"] < 15), check_names=False)
    )
    cutoffs = frozen.join(steps, "as_of")
    assert (cutoffs["predicted_default"] == (cutoffs["p_default"] > cutoffs["cutoff"])).all()


def test_a_model_fitted_from_scratch_cuts_off_at_its_training_sets_default_rate(tape):
    settings = tapes.QUICK | {"walk.refit": "always", "walk.start": "2018-01-01"}
    result = backtest.run("safe-high-yield", tape, overrides=settings)
    cutoffs = result.predictions.join(result.steps, "as_of")
    assert (
        cutoffs["predicted_default"]
        == (cutoffs["p_default"] > cutoffs["train_defaults"] / cutoffs["train_loans"])
    ).all()


def test_a_daily_clock_over_monthly_data_fits_the_same_models(tape):
    monthly, daily = (
        backtest.run(
            "safe-high-yield", tape, overrides={"walk.step": step, "walk.start": "2018-07-01"}
        )
        for step in ("1mo", "1d")
    )
    assert daily.predictions.equals(monthly.predictions)
    assert daily.steps["model_id"].n_unique() == 6 < len(daily.steps)


@pytest.mark.parametrize("kind", ["lightgbm", "logistic"])
def test_a_window_with_one_class_keeps_the_last_model(kind):
    early = [loan(at, "Jan-2010", "Charged Off", "Feb-2010", 106.62) for at in range(3)]
    early += [loan(at, "Jan-2010", last="Jul-2010", total=1257.6) for at in range(3, 9)]
    later = [
        loan(10 + at, f"{month}-2010", last=f"{month}-2010", total=1200)
        for at, month in enumerate(["Aug", "Sep", "Oct", "Nov"])
    ]
    settings = {"model": {"kind": kind, "window": "1mo", "min_loans": 5, "min_defaults": 2}}
    frozen = backtest.run("safe-high-yield", frame(*early, *later), overrides=settings).predictions
    assert frozen["model_id"].to_list() == ["2010-08-01/9"] * 4
    assert frozen["p_default"].to_list() == pytest.approx([1 / 3] * 4)


def test_too_little_history_is_explained(tape):
    with pytest.raises(DataError, match=r"Too little history.*model\.min_loans"):
        backtest.run("safe-high-yield", tape, overrides={"walk.end": "2011-01-01"})


@pytest.fixture
def scores(tape):
    loans = tape.listings.filter(pl.col("issued").dt.year() == 2015).gather_every(2)
    return loans.select("loan_id", score=pl.col("annual_rate") * 4, as_of="issued")


def test_outside_scores_replace_the_learner(scores, tape, tmp_path):
    scores.write_parquet(tmp_path / "scores.parquet")
    result = backtest.run(
        "safe-high-yield",
        tape,
        overrides={"model.scores": tmp_path / "scores.parquet", "selection.share": 1},
    )
    assert result.predictions["p_default"].equals(scores["score"], check_names=False)
    assert set(result.positions["loan_id"]) == set(scores.filter(pl.col("score") <= 0.5)["loan_id"])
    assert (
        result.summary["period"]["unscored_loans"]
        == result.summary["buy_all"]["loans"] - len(scores)
        > 0
    )
    assert result.summary["model"]["auc"] > 0.55


def test_a_rank_is_accepted_only_when_called_one(scores, tape, tmp_path):
    scores.with_columns(pl.col("score") * 1000).write_csv(tmp_path / "scores.csv")
    settings = {
        "model.scores": tmp_path / "scores.csv",
        "selection": {"rank": "-p_default", "share": 0.1},
    }
    with pytest.raises(DataError, match="score_kind"):
        backtest.run("safe-high-yield", tape, overrides=settings)
    result = backtest.run(
        "safe-high-yield", tape, overrides=settings | {"model.score_kind": "rank"}
    )
    assert (
        result.summary["model"]["brier"] is None
        and result.summary["portfolio"]["weighted_rate"] < 0.09
    )


def test_a_score_dated_after_its_loan_is_look_ahead(scores, tape, tmp_path):
    scores.with_columns(
        pl.col("as_of") + pl.duration(days=(pl.int_range(pl.len()) < 2).cast(int))
    ).write_csv(tmp_path / "scores.csv")
    with pytest.raises(LookAheadError, match=f"2 scores.*{scores['loan_id'][0]}"):
        backtest.run("safe-high-yield", tape, overrides={"model.scores": tmp_path / "scores.csv"})
