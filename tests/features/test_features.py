import numpy as np
import polars as pl
import pytest

import backtest
from backtest.config.learning import CleaningSettings
from backtest.errors import ConfigError, DataError, LookAheadError
from backtest.features import cleaning, text
from backtest.tape.layout import Layout
from tests.tapes import frame, loan


def features(overrides, *loans):
    return backtest.inspect(frame(*loans), overrides=overrides).loans


def test_ratios_worked_by_hand():
    row = loan(1, "Jan-2010", "Current", int_rate="0%", annual_inc=12000, earliest_cr_line="Nov-68")
    names = (
        "payment_to_income",
        "loan_to_income",
        "credit_history_months",
        "credit_decade",
        "issue_day",
    )
    found = features(
        {"features.issue_date": True}, row, row | {"id": 2, "annual_inc": 0, "int_rate": "9%"}
    )
    assert found.select(names).row(0) == pytest.approx((0.1, 0.1, 494, 1960, 14610))
    assert found["loan_to_income"][1] is None


def test_text_measures_worked_by_hand():
    stamped = "  Borrower added on 12/22/11 > I need to consolidate.<br>"
    stamped += "  123 added on 12/23/11 > My familly &amp; I are very responsible!"
    found = text.measures(pl.Series([stamped, None, "Borrower added on 01/01/11 > <br>"]))
    # "I need to consolidate. My familly & I are very responsible!": 10 words, 2 sentences,
    # 1+1+1+4 + 1+3+1+1+2+4 = 19 syllables, 3 long words, 1 misspelt.
    assert found.row(0) == pytest.approx(
        (59, 1, 206.835 - 1.015 * 5 - 84.6 * 1.9, 1.043 * 45**0.5 + 3.1291)
    )
    assert found.rows()[1:] == [(None,) * 4] * 2


def test_syllables_of_common_words():
    words = {
        "the": 1,
        "very": 2,
        "about": 2,
        "make": 1,
        "table": 2,
        "wanted": 2,
        "paid": 1,
        "rates": 1,
    }
    words |= {"purchases": 3, "paying": 2, "financial": 3, "used": 1, "period": 3, "improvement": 3}
    assert pl.select(text.syllables(pl.lit(pl.Series(list(words))))).to_series().to_list() == list(
        words.values()
    )


def test_a_loan_sees_the_rate_of_two_months_before_but_januarys_a_month_later(tmp_path):
    (tmp_path / "rates.csv").write_text(
        "state,month,value\nNV,2009-12,12\nNV,2010-01,1\nNevada,2010-02,2\nNV,2010-03,3\n"
        "OH,2010-01,9\n"
    )
    months = ["Jan-2010", "Feb-2010", "Mar-2010", "Apr-2010", "May-2010", "Apr-2015"]
    loans = [loan(at, month, "Current", addr_state="NV") for at, month in enumerate(months)]
    in_ohio = loan(9, "Apr-2010", "Current", addr_state="OH")
    found = features({"features.unemployment": tmp_path / "rates.csv"}, *loans, in_ohio)
    assert found["unemployment_rate"].to_list() == [None, 12, 12, 2, 9, 3, None]
    with pytest.raises(DataError, match="no value for any loan"):
        backtest.run(
            "buy-all", frame(loans[0]), overrides={"features.unemployment": tmp_path / "rates.csv"}
        )


def test_any_series_joins_with_its_own_delay(tmp_path):
    (tmp_path / "gs3.csv").write_text(
        "observation_date,GS3\n2010-01-01,1.5\n2010-02-01,.\n2010-03-01,1.7\n"
    )
    series = [{"name": "treasury", "path": tmp_path / "gs3.csv", "delay_months": 0}]
    found = features(
        {"features.series": series}, loan(1, "Mar-2010", "Current"), loan(2, "Apr-2010", "Current")
    )
    assert found["treasury"].to_list() == pytest.approx([1.5, 1.7])


def test_sql_features_read_the_listing():
    sql = {"big": "loan_amnt / 100", "prime": "grade IN ('A', 'B')", "twice": "big * 2"}
    assert features({"features.sql": sql}, loan(1, "Jan-2010", "Current")).select(*sql).row(0) == (
        12,
        1,
        24,
    )


@pytest.mark.parametrize(
    ("sql", "error", "reason"),
    [
        ("total_pymnt / loan_amnt", LookAheadError, "'total_pymnt', an outcome column"),
        ("loan_amnt - AVG(loan_amnt)", LookAheadError, "other rows"),
        ("COUNT(*)", LookAheadError, "other rows"),
        ("SUM(loan_amnt) OVER (PARTITION BY grade)", LookAheadError, "other rows"),
        ("loan_amnt IN (SELECT 1)", LookAheadError, "other rows"),
        ("loan_amt", ConfigError, "Did you mean 'loan_amnt'"),
        ("1 +", ConfigError, "cannot be evaluated"),
    ],
)
def test_sql_that_could_look_ahead_is_refused(sql, error, reason):
    with pytest.raises(error, match=reason):
        features({"features.sql.mine": sql}, loan(1, "Jan-2010", "Current"))


@pytest.fixture
def cleaned():
    x = np.arange(400.0)
    listings = pl.DataFrame(
        {
            "x": np.where(x == 0, np.nan, x),
            "twin": 3 * x,
            "same": np.where(x < 300, 1.0, x),
            "gappy": np.where(x % 3, np.nan, x % 7),
            "employer": [f"firm {at}" for at in range(400)],
            "zip": [str(at % 100) for at in range(400)],
            "grade": ["B", "A", "C", "A"] * 100,
            "home": ["rent"] * 150 + ["own", "RENT", "boat"] * 50 + ["castle"] * 100,
        }
    ).fill_nan(None)
    layout = Layout(source="", features=tuple(listings.columns), orders={"grade": ("A", "B", "C")})
    return listings, cleaning.learn(
        listings, np.arange(300), x[:300] % 5 == 0, layout, CleaningSettings()
    )


def test_cleaning_gives_a_reason_for_each_dropped_column(cleaned):
    assert cleaned[1].dropped == {
        "loan_id": "an identifier",
        "twin": "correlated with x (1.00)",
        "same": "constant",  # within the window
        "gappy": "67% empty",
        "employer": "an identifier",
        "zip": "too many distinct values",
    }


def test_the_design_imputes_orders_and_one_hots_from_the_window(cleaned):
    listings, fitted = cleaned
    design = fitted.design(fitted.matrix(listings))
    assert design.shape == (1 + 1 + 2, 400)
    assert design[0, 0] == design[0, 150]  # the window's median
    assert design[1, 1] < design[1, 0] < design[1, 2]
    assert design[2:].sum(axis=0)[[0, 150, 151, 152, 399]].tolist() == [0, 1, 0, 1, 0]
