import polars as pl
import pytest

import backtest
from backtest.errors import DataError
from backtest.publishers.lending_club.columns import KNOWN_LATER
from tests import tapes

LATE = tapes.QUICK | {"walk.start": "2018-07-01", "features.text": True}


@pytest.fixture(scope="module")
def listings(rows):
    """The last month's loans, spelled as a listings file spells them."""
    return (
        rows.filter(issue_d="Dec-2018")
        .drop(*KNOWN_LATER, "issue_d")
        .with_columns(
            pl.col("purpose").replace(
                {"small_business": "Business", "credit_card": "Credit card refinancing"}
            ),
            is_inc_v=pl.lit("TRUE"),
            list_d=pl.lit("12-14-2018 18:01:57"),
        )
    )


@pytest.mark.parametrize(
    "kind", ["lightgbm", "logistic", "hazard", "sklearn.naive_bayes.GaussianNB"]
)
def test_a_loan_from_the_last_step_gets_its_frozen_score(kind, listings, loans_file, tmp_path):
    result = backtest.run(
        "safe-high-yield", loans_file, tmp_path, overrides=LATE | {"model.kind": kind}
    )
    scored, columns = (
        backtest.score(tmp_path, listings),
        ["loan_id", "p_default", "predicted_default", "expected_return"],
    )
    assert scored.table.select(columns).equals(
        result.predictions.tail(len(listings)).select(columns)
    )
    assert scored.table["picked"].sum() == min(
        len(listings) // 5, (scored.table["predicted_default"] == 0).sum()
    )
    assert scored.unseen == {}


def test_unseen_categories_are_counted_and_missing_columns_refused(
    listings, tape, tmp_path, command
):
    backtest.run(
        "safe-high-yield", tape, tmp_path / "run", overrides=LATE | {"model.kind": "logistic"}
    )
    listings.head(2).with_columns(purpose=pl.lit("Yacht"), id=pl.Series(["=1+1", "7"])).write_csv(
        tmp_path / "offer.csv"
    )
    status, printed, _ = command("score", "run", "offer.csv", "--out", "picks.csv")
    assert status == 0 and "purpose 2" in printed
    assert "'=1+1" in (tmp_path / "picks.csv").read_text()
    assert command("score", "run", "offer.csv", "--out", "run/predictions.parquet")[0] == 2
    with pytest.raises(DataError, match=r"lack columns.*dti"):
        backtest.score(tmp_path / "run", listings.drop("dti"))
