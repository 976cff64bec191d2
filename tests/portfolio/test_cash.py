"""Fees, recoveries and losses of hand-made loans, seen through the public API."""

from dataclasses import replace
from datetime import date

import polars as pl
import pytest

import backtest
from tests.contracts import AMOUNT, contract, owed_after
from tests.tapes import QUICK, frame

WHOLE = {"selection.weight": "size"}


def test_the_annual_fee_is_charged_on_each_months_opening_principal():
    loans = frame(contract(1, 0, "Fully Paid", 12, snapshot=30))
    costs = {"costs.annual_fee": 0.024, "costs.service_fee": 0}
    result = backtest.run("buy-all", loans, overrides=WHOLE | costs)

    fees = sum(0.024 / 12 * owed_after(payments) for payments in range(12))
    interest = float(loans["total_pymnt"].item()) - AMOUNT
    assert result.cashflows["fees"].sum() == pytest.approx(fees, abs=0.01)
    assert result.summary["portfolio"]["profit"] == pytest.approx(interest - fees, abs=0.02)


def test_loss_curves_give_each_vintages_share_charged_off_by_age():
    loans = frame(
        contract(1, 0, "Fully Paid", 12, snapshot=40),
        contract(2, 3, "Charged Off", 2, snapshot=40),  # charged off five months later, at 7
        contract(3, 5, "Charged Off", 4, snapshot=40),  # at 9
        contract(4, 14, "Charged Off", 1, snapshot=40),  # at 6
        contract(5, 15, "Fully Paid", 8, snapshot=40),
    )
    curves = backtest.run("buy-all", loans).summary["net_loss_curves"]

    first = owed_after(2) / (3 * AMOUNT)
    both = first + owed_after(4) / (3 * AMOUNT)
    assert list(curves) == ["2010", "2011"]
    assert curves["2010"] == pytest.approx([0] * 7 + [first] * 2 + [both] * 4, abs=1e-5)
    assert curves["2011"] == pytest.approx([0] * 6 + [owed_after(1) / (2 * AMOUNT)] * 3, abs=1e-5)


def test_a_loss_curve_is_net_of_recoveries_and_stops_at_its_youngest_loans_age():
    loans = frame(
        contract(1, 0, "Charged Off", 1, snapshot=24, recoveries=120),  # at 6, and recovered at 12
        contract(2, 0, "Charged Off", 10, snapshot=24),  # at 15
        contract(3, 11, "Current", 13, snapshot=24, term=36),
    )
    curve = backtest.run("buy-all", loans).summary["net_loss_curves"]["2010"]
    lost = owed_after(1) / (3 * AMOUNT)
    assert curve == pytest.approx([0] * 6 + [lost] * 6 + [lost - 120 / (3 * AMOUNT)] * 2, abs=1e-5)


@pytest.mark.parametrize(
    ("last_payment", "recovery"),
    [("Nov-2016", date(2017, 10, 1)), ("Jul-2016", date(2017, 6, 1)), ("Jun-2016", None)],
)
def test_a_recovery_that_is_not_yet_due_is_valued_in_its_month(last_payment, recovery, rows, tape):
    # A charge-off comes five months after the last payment, and its recovery six after that.
    bad = rows.filter(loan_status="Charged Off", last_pymnt_d=last_payment)
    ids = ", ".join(f"'{each}'" for each in bad["id"])
    settings = {"data.as_of": "2017-06-01", "selection.filter": f"loan_id IN ({ids})"}
    result = backtest.run("buy-all", tape, overrides=WHOLE | settings)

    lost = (bad["funded_amnt"] - bad["total_rec_prncp"]).sum()
    valued = result.cashflows.filter(pl.col("valued") != 0).select("month", "valued").rows()
    assert len(result.positions) == len(bad) > 0
    assert valued == ([(recovery, pytest.approx(0.08 * lost))] if recovery else [])


def test_forecasts_and_projections_follow_the_fee_cap(tape):
    """It lowers the fee on early payoffs from 2015, by less than the 1% of a whole payoff."""
    uncapped = replace(tape, economics=replace(tape.economics, fee_cap_from=None))
    settings = QUICK | {"walk.step": "1y", "walk.start": "2014-01-01"}
    with_cap, without = (
        backtest.run("expected-return", each, overrides=settings) for each in (tape, uncapped)
    )
    gain = with_cap.predictions["expected_return"] - without.predictions["expected_return"]
    from_2015 = with_cap.predictions["issued"].dt.year() >= 2015
    assert (gain.filter(~from_2015) == 0).all() and gain.filter(from_2015).is_between(
        1e-6, 0.01
    ).all()
    valued = [result.summary["buy_all"]["valued"] for result in (with_cap, without)]
    assert 1 < valued[0] / valued[1] < 1.01
