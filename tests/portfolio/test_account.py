import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtest
from tests.tapes import frame, loan


def test_a_three_loan_account_worked_by_hand():
    terms = {"loan_amnt": 1000, "term": "2", "installment": 507.51}
    loans = frame(
        loan(1, "Jan-2010", last="Mar-2010", total=1015.02, **terms),
        loan(2, "Feb-2010", last="Apr-2010", total=1015.02, **terms),
        loan(
            3,
            "Mar-2010",
            "Charged Off",
            "Apr-2010",
            607.51,
            recoveries=100,
            collection_recovery_fee=18,
            **terms,
        ),
    )
    account = {"starting_cash": 130, "note_size": 100, "monthly_deposit": 20}
    result = backtest.run("buy-all", loans, overrides={"account": account})
    # Each payment is a tenth of 507.51, less 1%: 50.24349.
    assert result.cashflows.select(
        "account_deposits", "invested", "account_received", "account_cash"
    ).rows() == [
        (130, 100, 0, 30),
        (20, 0, 50.24, 100.24),  # only $50 on the 1st, so loan 2 is missed
        (20, 100, 50.24, 70.48),
        (0, 0, 50.24, 120.72),
        *[(0, 0, 0, 120.72)] * 10,  # charged off in September
        (0, 0, 8.20, 128.92),
    ]
    assert result.summary["account"]["ending_value"] == 128.92
    growth = (1 + result.irr) ** (1 / 12)
    assert 130 * growth**14 + 20 * growth**13 + 20 * growth**12 == pytest.approx(128.92)


@settings(max_examples=12)
@given(
    cash=st.integers(0, 5000),
    note=st.sampled_from([25, 33.33, 2000]),
    deposit=st.integers(0, 200),
    weight=st.sampled_from(["equal", "size"]),
    until=st.sampled_from([None, "2016-03-15"]),
)
def test_cash_is_never_negative_and_nothing_is_made_or_lost(
    cash, note, deposit, weight, until, tape
):
    account = {
        "starting_cash": cash,
        "note_size": note,
        "monthly_deposit": deposit,
        "reinvest_until": until,
    }
    result = backtest.run(
        "highest-rate",
        tape,
        overrides={"account": account, "selection.weight": weight, "walk.start": "2014-01-01"},
    )
    flows, statement = result.cashflows, result.summary["account"]
    assert (
        flows["invested"]
        <= flows["account_cash"].shift(fill_value=0) + flows["account_deposits"] + 1e-6
    ).all()
    assert (flows["account_cash"] >= 0).all()
    income = result.summary["portfolio"]["profit"]
    assert statement["ending_value"] == pytest.approx(
        statement["put_in"] + income, abs=0.005 * len(flows) + 0.011
    )
    assert (result.positions["issued"].cast(str) <= (until or "9")).all()


def test_an_account_and_its_yardstick_cover_one_period(tape):
    settings = {
        "account": {"starting_cash": 3000, "reinvest_until": "2013-12-31"},
        "walk.start": "2013-01-01",
    }
    ours = backtest.run(
        "buy-all",
        tape,
        overrides=settings | {"selection.filter": "term = 36", "data.as_of": "2019-03-01"},
    ).summary["account"]
    growth, yardstick = (
        math.log(each["ending_value"] / 3000) / math.log1p(each["irr"])
        for each in (ours, ours["buy_all"])
    )
    assert growth == pytest.approx(yardstick, rel=0.01)  # both are the same number of years


def test_projected_cash_is_not_charged_as_idle(tape):
    settings = {"account.starting_cash": 3000, "walk.start": "2017-01-01"}
    assert (
        0
        < backtest.run("buy-all", tape, overrides=settings).summary["account"]["idle_cash_cost"]
        < 0.01
    )
