import polars as pl
import pytest

import backtest
from backtest.errors import ConfigError
from tests.tapes import QUICK, frame, loan, synthetic

pytestmark = pytest.mark.usefixtures("bare_runs")

ROWS = frame(loan(1, "Jan-2019", "Current", url="x"))


def features(*exclude):
    settings = {"features.exclude": exclude, "features.issue_date": True}
    return set(backtest.inspect(ROWS, overrides=settings).tape.layout.features)


@pytest.mark.parametrize(
    ("name", "gone"),
    [
        ("int_rate", {"annual_rate"}),
        ("Term", {"term_months"}),
        ("loan_amnt", {"amount"}),
        ("issue_d", {"issue_day"}),
        ("installment", set()),
        ("verification_status", set()),
        ("url", set()),
    ],
)
def test_a_files_own_name_excludes_the_feature_it_stands_for(name, gone):
    assert features() - features(name) == gone


def test_an_unknown_name_is_refused():
    with pytest.raises(ConfigError, match=r"no column .int_rat.\. Did you mean .int_rate."):
        features("int_rat")


@pytest.mark.parametrize("kind", ["lightgbm", "logistic", "hazard"])
def test_a_model_does_without_an_excluded_column(kind):
    settings = QUICK | {"model.kind": kind, "walk.step": "2y"}
    settings["features.exclude"] = ["int_rate", "loan_amnt", "payment_to_income", "loan_to_income"]
    rows = synthetic(1500)
    other = rows.with_columns(pl.col("loan_amnt") + pl.int_range(pl.len()) % 7 * 1000)
    first, second = (
        backtest.run("safe-high-yield", each, overrides=settings) for each in (rows, other)
    )
    assert first.predictions["p_default"].equals(second.predictions["p_default"])
