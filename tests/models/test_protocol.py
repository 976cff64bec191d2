"""A new learner is a module and one line, and stored models stay readable."""

import sys
from datetime import date

import numpy as np
import polars as pl
import pytest

import backtest
from backtest.config import learning
from backtest.errors import DataError
from backtest.models import restored
from backtest.publishers.lending_club.columns import KNOWN_LATER
from backtest.tape.economics import Economics
from tests import oracle, tapes
from tests.models import by_word

pytestmark = pytest.mark.usefixtures("bare_runs")

SETTINGS = tapes.QUICK | {
    "model.kind": "by_word",
    "tuning.grid": {"word": ["night", "juggler"]},
    "tuning.cutoff_share": 0.5,
    "walk.start": "2018-07-01",
}


@pytest.fixture
def plugged_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "backtest.models.by_word", by_word)
    monkeypatch.setattr(learning, "LEARNERS", (*learning.LEARNERS, "by_word"))


@pytest.fixture(scope="module")
def loans(rows):
    """Free text, which no cleaning reads. Jugglers default more."""
    draws = np.random.default_rng(0).random((2, len(rows)))
    bad = (rows["loan_status"] == "Charged Off").to_numpy()
    shift = np.where(draws[0] < 0.5, "night", "day")
    job = np.where(draws[1] < np.where(bad, 0.7, 0.2), "juggler", "clerk")
    texts = [f"{when} {what} {at}" for at, (when, what) in enumerate(zip(shift, job, strict=True))]
    return rows.with_columns(desc=pl.Series(texts))


@pytest.mark.parametrize("stored_as", [by_word.ByWord, None])
def test_a_learner_of_raw_text_is_tuned_walked_and_scored(
    stored_as, loans, plugged_in, monkeypatch, tmp_path
):
    monkeypatch.setattr(by_word.ByWordLearner, "stored_as", stored_as)
    result = backtest.run("safe-high-yield", loans, tmp_path, overrides=SETTINGS)

    records = loans.to_dicts()
    is_juggler = {str(row["id"]): "juggler" in row["desc"] for row in records}

    def expected(ids, learned_on=date(2018, 7, 1)):
        known = oracle.resolved_by(records, learned_on)
        rate = {
            job: np.mean([bad for id, bad in known.items() if is_juggler[id] == job])
            for job in (False, True)
        }
        return pytest.approx([rate[is_juggler[id]] for id in ids])

    assert result.summary["model"]["params"] == {"word": "juggler"}
    assert result.predictions["p_default"].to_list() == expected(result.predictions["loan_id"])
    assert len(list(tmp_path.glob("ledger/model-*"))) == (1 if stored_as else 0)

    # Only a model that cannot be stored needs its loans again.
    data = None if stored_as else loans
    listings = loans.filter(issue_d="Dec-2018").drop(*KNOWN_LATER, strict=False)
    scored = backtest.score(tmp_path, listings, data=data)
    learned_on = date(2018, 7, 1) if stored_as else date(2018, 12, 1)
    assert scored.table["p_default"].to_list() == expected(scored.table["loan_id"], learned_on)
    assert any("5 months older" in note for note in scored.notes) == bool(stored_as)
    with pytest.raises(DataError, match=r"lack columns.*desc"):
        backtest.score(tmp_path, listings.drop("desc"), data=data)


def test_models_stored_by_the_first_release_forecast_as_worked_by_hand():
    scaling = {"median": 10.0, "low": 0.0, "high": 40.0, "logged": False, "mean": 20.0}
    dti = {"name": "dti", "levels": [], "commonest": None, **scaling, "scale": 10.0}
    home = dti | {"name": "home", "levels": ["own", "rent"], "commonest": 0}
    split = {"leaf": 0, "column": 0, "threshold": 25.0, "missing_moves": True}
    tree = {"splits": [split], "values": [0.0, 0.5]}
    score = {"intercept": -2.0, "weights": [0.25, 1.0], "trees": [tree]}
    both = {"cleaning": {"columns": [dti, home], "dropped": {}}, "mean_p_default": 0.1}
    both["importance"] = {"dti": 1.0}
    listings = pl.DataFrame({"dti": [20.0, 90.0, None], "home": ["own", "RENT", "boat"]})
    listings = listings.with_columns(annual_rate=0.12, term_months=12)
    scores = np.array([-2, -2 + 0.25 * 2 + 1 + 0.5, -2 - 0.25 + 0.5])

    def p_default(model):
        assert model.unseen(listings) == {"home": 1}
        return model.predict(listings.with_columns(issued=date(2014, 1, 1)), Economics()).p_default

    classifier = restored("lightgbm", both | {"scores": [score]})
    assert p_default(classifier) == pytest.approx(1 / (1 + np.exp(-scores)))

    default = {"score": score, "curve": [[0.01] * 11] * 121}
    prepayment = {"score": score, "curve": [[0.0] * 11] * 121}
    hazards = restored("hazard", both | {"default": default, "prepayment": prepayment})
    assert p_default(hazards) == pytest.approx(1 - (1 - 0.01 * np.exp(scores)) ** 12)
