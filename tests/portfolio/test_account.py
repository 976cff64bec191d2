import math
from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtest
from tests.contracts import contract
from tests.tapes import frame, loan

pytestmark = pytest.mark.usefixtures("bare_runs")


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
    growth = (1 + result.summary["account"]["irr"]) ** (1 / 12)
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


def test_while_loans_are_on_offer_the_deposit_grows_at_the_headline_into_the_days_value(tape):
    settings = {
        "account.starting_cash": 3000,
        "walk.start": "2014-01-01",
        "data.as_of": "2016-01-01",
    }
    result = backtest.run("highest-rate", tape, overrides=settings)
    today = result.summary["account"]["on_the_day"]
    assert today["value"] == pytest.approx(today["cash"] + today["loans_value"])
    assert today["value"] == pytest.approx(3000 * (1 + today["active_irr"]) ** 2)

    flows = result.cashflows
    to_come = flows.filter(pl.col("month") >= date(2016, 1, 1))["valued"]
    growth = (1 + result.summary["portfolio"]["irr"]) ** (1 / 12)
    worth = sum(dollars / growth**month for month, dollars in enumerate(to_come))
    assert today["loans_value"] == pytest.approx(worth, abs=0.01)
    assert flows["account_loans_value"].drop_nulls()[-1] == today["loans_value"]


def test_the_accounts_yardstick_is_the_mean_of_every_draw():
    loans = frame(
        contract(1, 0, "Fully Paid", 12, 30),
        contract(2, 0, "Fully Paid", 2, 30),
        contract(3, 0, "Charged Off", 3, 30),
    )

    def account(**more):
        settings = {"account": {"starting_cash": 130, "note_size": 100}}
        return backtest.run("buy-all", loans, overrides=settings | more).summary["account"]

    draws = [account(**{"selection.filter": f"loan_id = '{id}'"}) for id in (1, 2, 3)]
    mean = sum(draw["ending_value"] for draw in draws) / 3
    twin = account()["buy_all"]
    assert (twin["ending_value"], twin["loans"]) == (pytest.approx(mean, abs=0.05), 1)
    assert account(**{"selection.seed": 5})["buy_all"]["on_the_day"] == twin["on_the_day"]
