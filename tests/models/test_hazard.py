from datetime import date

import numpy as np
import polars as pl
import pytest

import backtest
from backtest.config.learning import ModelSettings
from backtest.models import curves
from backtest.models.labels import Labels
from backtest.models.training import CENSORED, DEFAULT, PREPAYMENT
from backtest.synthetic.lending_club import chunks
from tests.tapes import frame, loan


def test_a_loan_counts_only_up_to_the_age_at_which_a_default_would_be_known():
    tape = backtest.load(
        frame(
            loan(1, "Jan-2010", "Charged Off", "Mar-2010", 200),  # known from September
            loan(2, "Jan-2010", last="Jun-2010", total=1250),
            loan(3, "Jan-2010", last="Jan-2011", total=1280),
            loan(4, "May-2010", "Current", "Dec-2019", 900),
        )
    )

    def seen(year, month):
        loans = Labels(tape, ModelSettings(), survival=True).at(date(year, month, 1))
        return list(zip(loans.exposure.tolist(), loans.event.tolist(), strict=True))

    assert seen(2010, 6) == []
    assert seen(2010, 8) == [(2, CENSORED)] * 3
    assert seen(2010, 9) == [(3, DEFAULT), (3, CENSORED), (3, CENSORED)]
    assert seen(2012, 1) == [(3, DEFAULT), (5, PREPAYMENT), (12, CENSORED), (12, CENSORED)]


def test_the_level_follows_recent_experience():
    # Old loans defaulted at 1% a month long ago. As many young ones now default at 3%.
    rng, ones = np.random.default_rng(0), np.ones(40_000)
    life = rng.geometric(np.repeat([0.01, 0.03], 20_000))
    lives = curves.Lives(36 * ones.astype(int), np.minimum(life, 12), life <= 12, ones)
    curve = curves.calibrated(lives, ones, horizon=np.repeat([60, 12], 20_000))
    assert curve[36, :5] == pytest.approx(0.03, rel=0.1)


def test_forecasts_match_a_tape_with_known_hazards():
    rows = pl.concat(chunks(60_000, seed=4))
    result = backtest.run(
        "expected-return", rows, overrides={"walk.step": "1y", "walk.start": "2015-01-01"}
    )
    truth = result.predictions.join(
        rows.select("true_p_default", loan_id=pl.col("id").cast(str)), "loan_id"
    )
    assert truth["p_default"].mean() == pytest.approx(truth["true_p_default"].mean(), rel=0.1)
    assert truth.select(pl.corr("p_default", "true_p_default")).item() > 0.85
    fifths = pl.DataFrame(result.summary["model"]["by_fifth"])
    assert fifths["irr"].is_sorted(descending=True)
    assert fifths["expected_return"].mean() == pytest.approx(fifths["irr"].mean(), abs=0.006)
