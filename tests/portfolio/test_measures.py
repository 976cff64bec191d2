"""The summary's measures and tables for hand-made loans, seen through the public API."""

import polars as pl
import pytest

import backtest
from tests import oracle
from tests.contracts import AMOUNT, contract, first_of, instalment, owed_after
from tests.tapes import frame

WHOLE = {"selection.weight": "size"}
WRITTEN_DOWN = WHOLE | {"valuation.method": "write-down"}
SNAPSHOT = 30


def test_measures_of_open_loans_worked_by_hand():
    loans = frame(
        contract(1, SNAPSHOT - 6, "Current", 6, SNAPSHOT),
        contract(2, SNAPSHOT - 6, "Late (31-120 days)", 4, SNAPSHOT),
    )
    result = backtest.run("buy-all", loans, overrides=WRITTEN_DOWN)
    ours = result.summary["portfolio"]

    paid = 10 * instalment()
    owed = owed_after(6) + owed_after(4)
    written_down = 0.77 * owed_after(4)
    valued = owed - written_down
    earned = 0.99 * paid - (2 * AMOUNT - owed)
    principal_months = sum(owed_after(age) + owed_after(min(age, 4)) for age in range(6))
    expected = {
        "open_loans": 2,
        "charge_off_rate": 0,
        "loss_rate": 0,
        "net_loss": written_down / (2 * AMOUNT),
        "received": 0.99 * paid,
        "valued": valued,
        "profit": earned - written_down,
        "valued_share": valued / (valued + 0.99 * paid),
        "average_life_years": principal_months / 12 / (2 * AMOUNT),
        "net_annualized_return": (1 + earned / principal_months) ** 12 - 1,
        "adjusted_net_annualized_return": (1 + (earned - written_down) / principal_months) ** 12
        - 1,
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    bridge = dict(ours["bridge"])
    assert bridge.pop("net") == pytest.approx(sum(bridge.values()))

    booked = result.cashflows.filter(pl.col("valued") != 0).select("month", "valued")
    assert booked.rows() == [(first_of(SNAPSHOT), pytest.approx(valued))]
    assert ours["by_valuation"]["par"]["roi"] == pytest.approx(earned / (2 * AMOUNT))
    worse = result.summary["stress"]["all_three"]["roi"] * 2 * AMOUNT
    assert worse == pytest.approx(earned - 1.5 * written_down - 0.01 * paid)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        (range(10, 18), {f"{term} months": 1 for term in range(10, 18)}),
        (range(10, 19), {"up to 12 months": 3, "up to 24 months": 6}),
        (
            range(56, 121, 8),
            {f"up to {12 * years} months": 2 - years % 2 for years in range(5, 11)},
        ),
        (range(60, 150, 10), {"up to 60 months": 1, "up to 120 months": 6, "up to 180 months": 2}),
    ],
)
def test_more_than_eight_terms_are_put_in_bands(terms, expected):
    loans = frame(*(contract(term, 0, "Fully Paid", term, 150, term=term) for term in terms))
    table = backtest.run("buy-all", loans).summary["portfolio"]["by_term"]
    assert {row["label"]: row["loans"] for row in table} == expected


def test_yardsticks_spread_the_same_money_over_alike_loans_and_months(tmp_path):
    loans = [
        contract(1, 0, "Fully Paid", 12, SNAPSHOT),
        contract(2, 0, "Charged Off", 3, SNAPSHOT),
        contract(3, 0, "Charged Off", 1, SNAPSHOT, grade="C"),
        contract(4, 1, "Fully Paid", 12, SNAPSHOT, grade="C"),
        contract(5, 1, "Fully Paid", 2, SNAPSHOT, grade="C"),
    ]
    (tmp_path / "yields.csv").write_text("month,percent\n2010-01,1\n2010-02,4\n")
    settings = {
        "selection.filter": "loan_id IN ('1', '4', '5')",
        "report.yield_series": tmp_path / "yields.csv",
    }
    yardsticks = backtest.run("buy-all", frame(*loans), overrides=settings).summary["yardsticks"]

    roi = [0.99 * loan["total_pymnt"] / AMOUNT - 1 for loan in loans]
    same_mix = ((roi[0] + roi[1]) / 2 + roi[3] + roi[4]) / 3
    assert yardsticks["random_same_mix"]["roi"] == pytest.approx(same_mix)
    assert yardsticks["yield_series"]["irr"] == pytest.approx((0.01 + 2 * 0.04) / 3)


def test_an_accounts_rates_count_idle_cash_and_open_notes():
    loans = frame(contract(1, SNAPSHOT - 6, "Current", 6, SNAPSHOT))
    settings = WRITTEN_DOWN | {"account.starting_cash": 2000}
    account = backtest.run("buy-all", loans, overrides=settings).summary["account"]

    payment = round(0.99 * instalment(), 2)
    ending = 800 + 6 * payment + owed_after(6)
    of_the_note = [-AMOUNT, *[payment] * 5, payment + owed_after(6)]
    rate = (ending / 2000) ** 2 - 1
    assert account["ending_value"] == pytest.approx(ending)
    assert account["irr"] == pytest.approx(rate)
    assert account["irr_paid_out"] == pytest.approx(oracle.irr(of_the_note))
    assert account["idle_cash_cost"] == pytest.approx(oracle.irr(of_the_note) - rate, abs=1e-4)

    today = account["on_the_day"]
    assert (today["cash"], today["loans_value"]) == pytest.approx(
        (800 + 6 * payment, owed_after(6))
    )
    # Loans were on offer for one month, so the $800 lay idle for that month alone.
    active = [-2000, 800 + payment, *of_the_note[2:]]
    assert today["active_irr"] == pytest.approx(oracle.irr(active))


@pytest.mark.parametrize(("lag", "second"), [(0, "2"), (1, "3"), (2, "4")])
def test_receipts_can_be_spent_only_after_the_publication_lag(lag, second):
    repaid_in_february = contract(1, 0, "Fully Paid", 1, SNAPSHOT)
    from_march = [contract(month, month, "Fully Paid", 12, SNAPSHOT) for month in (2, 3, 4)]
    settings = {"account": {"starting_cash": 110, "note_size": 100}, "data.publication_lag": lag}
    result = backtest.run("buy-all", frame(repaid_in_february, *from_march), overrides=settings)
    assert result.positions["loan_id"].to_list() == ["1", second]


def test_limits_on_forecasts_keep_a_loan_that_just_meets_them(tmp_path):
    loans = frame(*(contract(id, 0, "Fully Paid", 12, SNAPSHOT) for id in (1, 2, 3)))
    scores = tmp_path / "scores.csv"
    scores.write_text("loan_id,score,as_of\n1,0.1,2010-01-01\n2,0.2,2010-01-01\n3,0.3,2010-01-01\n")

    def positions(**limit):
        settings = {"model.scores": scores, "selection": limit}
        return backtest.run("buy-all", loans, overrides=settings).positions

    safest = positions(max_p_default=0.2)
    assert safest["loan_id"].to_list() == ["1", "2"]
    assert positions(min_expected_return=safest["expected_return"][1]).equals(safest)


def test_a_rule_may_return_every_id_of_its_batch():
    loans = frame(*(contract(id, 0, "Fully Paid", 12, SNAPSHOT) for id in (1, 2)))
    result = backtest.run("buy-all", loans, rule=lambda batch, history: batch["loan_id"])
    assert result.positions["loan_id"].to_list() == ["1", "2"]


def test_batches_of_one_month_share_its_cash():
    loans = [
        contract(day, 0, "Fully Paid", 12, SNAPSHOT, issue_d=f"2010-01-{day}")
        for day in (13, 14, 15)
    ]
    settings = {"account": {"starting_cash": 250, "note_size": 100}}
    result = backtest.run("buy-all", frame(*loans), overrides=settings)
    assert result.positions["loan_id"].to_list() == ["13", "14"]
