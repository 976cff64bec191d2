"""Outside scores as a frame, and with expected returns of their own."""

import polars as pl
import pytest

import backtest
from backtest import Config
from backtest.errors import ConfigError, DataError, LedgerError


@pytest.fixture(scope="module")
def scores(tape):
    return tape.listings.tail(600).select(
        "loan_id",
        as_of="issued",
        score=pl.col("annual_rate"),
        expected_return=pl.col("amount") / 1e6,
    )


def run(tape, scores, out=None, **model):
    config = {"model": {"scores": scores, **model}, "selection": {"rank": "expected_return"}}
    return backtest.run(config, tape, out)


@pytest.mark.parametrize("form", ["polars", "pandas", "file", "rank"])
def test_given_scores_and_returns_are_frozen_as_they_are(form, scores, tape, tmp_path):
    scores.write_csv(tmp_path / "scores.csv")
    given = {"pandas": scores.to_pandas().set_index("loan_id"), "file": tmp_path / "scores.csv"}
    kind = "rank" if form == "rank" else "probability"
    frozen = run(tape, given.get(form, scores), score_kind=kind).predictions
    assert frozen.select("loan_id", "as_of", "p_default", "expected_return").rows() == scores.rows()


def test_a_frame_is_known_by_its_content_and_its_config_needs_it_again(scores, tape, tmp_path):
    run(tape, scores, tmp_path)
    stored = tmp_path / "config.toml"
    same = {"model.scores": scores.reverse().select(scores.columns[::-1])}
    again = backtest.run(Config.load(stored, same), tape, tmp_path)
    assert again.summary["ledger"]["new_predictions"] == 0
    with pytest.raises(LedgerError, match=r"model\.scores\.frame was"):
        run(tape, scores.with_columns(pl.col("expected_return") / 2), tmp_path)
    for config in (stored, backtest.Result.open(tmp_path).config):
        with pytest.raises(ConfigError, match="Pass the frame again"):
            backtest.run(config, tape)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"expected_return": 7.5}, "as a fraction"),
        ({"expected_return": pl.when(pl.col("score") > 0.1).then(0.05)}, "or for none"),
        ({"score": pl.when(pl.col("score") > 0.1).then(0.05)}, "needs a score too"),
    ],
)
def test_faulty_returns_are_refused(change, message, scores, tape):
    with pytest.raises(DataError, match=message):
        run(tape, scores.with_columns(**change))


def test_ranks_without_returns_cannot_be_selected_by_return(scores, tape):
    with pytest.raises(ConfigError, match="a plain rank gives no"):
        run(tape, scores.drop("expected_return"), score_kind="rank")


def test_what_is_neither_a_file_nor_a_frame_is_refused():
    with pytest.raises(ConfigError, match=r"model\.scores = .*polars or pandas frame"):
        Config.load({"model.scores": [0.1, 0.2]})
