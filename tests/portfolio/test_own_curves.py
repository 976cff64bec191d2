from datetime import date

import pytest

import backtest
from backtest.errors import ConfigError
from tests import lenders, tapes

TODAY = date(2021, 3, 5)
OWN = {"cdr": [[1, 0.02], [9, 0.3]], "cpr": 0.2, "severity": [[1, 0.9], [12, 0.4]]}
OWN["recovery_lag_months"] = [[1, 2], [12, 30]]


def new_loan(scenario, rate=12, term=36):
    loan = lenders.row(1, TODAY, "Live", paid_for=0, amount=100_000_000, rate=rate, term=term)
    settings = lenders.MAPPING | {"scenarios.own": scenario, "data.snapshot": TODAY}
    return backtest.run("buy-all", tapes.frame(loan), overrides=settings).summary["scenarios"][
        "own"
    ]


def test_150_psa_and_100_sda_give_the_published_totals_of_the_standard_pool():
    own = new_loan({"cpr": "150 PSA", "cdr": "100% sda", "recovery_lag_months": 12}, 8, 360)
    assert own["defaulted"] * 100e6 == pytest.approx(2_776_019, abs=1)
    assert own["prepaid"] * 100e6 == pytest.approx(76_052_023, abs=1)


@pytest.mark.parametrize("others", [{}, {"cpr": 0.3, "severity": [[1, 0.9], [24, 0.5]]}])
def test_a_new_loan_loses_just_its_cumulative_net_loss(others):
    own = new_loan({"cumulative_net_loss": 0.08, "loss_timing": [0.5, 0.3, 0.1, 0.1]} | others)
    assert own["net_loss"] == pytest.approx(0.08)


def test_a_loss_that_finds_no_principal_to_fall_on_is_refused():
    with pytest.raises(ConfigError, match="a 36-month loan can lose only"):
        new_loan({"cumulative_net_loss": 0.5, "loss_timing": [0, 0, 1], "cpr": 0.3})


def test_a_seasoned_loan_meets_a_ramp_at_its_own_age():
    # It has paid 11 of 12 instalments, so all that is left is month 12, at a monthly rate of 50%.
    loan = lenders.row(1, date(2020, 4, 5), "Live", paid_for=11)
    ramps = {"cdr": [[11, 0], [12, 1 - 0.5**12]], "severity": [[11, 0], [13, 0.5]]}
    settings = {"valuation": ramps | {"recovery_lag_months": 7}, "data.snapshot": TODAY}
    settings["account.note_size"] = 1000
    result = backtest.run("buy-all", tapes.frame(loan), overrides=lenders.MAPPING | settings)
    valued = {month: cash for month, cash in result.cashflows["month", "valued"].rows() if cash}
    owed = loan["balance"]
    expected = {date(2021, 4, 1): owed * 1.01 / 2, date(2021, 11, 1): owed * 0.75 / 2}
    assert valued == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("issued", "curves"),
    [
        (date(2020, 4, 5), {"cdr": 0.1, "cpr": 0}),
        (date(2020, 4, 5), {"cumulative_net_loss": 0.1, "loss_timing": [1], "cpr": 0}),
        (TODAY, {"cumulative_net_loss": 0.1, "loss_timing": [1], "cpr": 0.4}),
    ],
)
def test_an_open_bullet_has_all_of_its_defaults_still_to_show(issued, curves):
    loan = lenders.row(1, issued, "Live", paid_for=0)
    settings = {"valuation": curves | {"severity": 1}, "data.snapshot": TODAY}
    settings["data.repayment"] = "bullet"
    result = backtest.run("buy-all", tapes.frame(loan), overrides=lenders.MAPPING | settings)
    assert result.summary["portfolio"]["net_loss"] == pytest.approx(0.1)


def test_curves_as_the_valuation_reach_every_figure_and_equal_the_same_scenario():
    young = lenders.book(8, date(2020, 9, 20))
    settings = lenders.MAPPING | {"account.starting_cash": 10_000}
    usual = backtest.run("buy-all", young, overrides=settings | {"scenarios.own": OWN}).summary
    result = backtest.run("buy-all", young, overrides=settings | {"valuation": OWN})
    ours = result.summary["portfolio"]

    assert abs(ours["irr"] - usual["portfolio"]["irr"]) > 0.005
    for figure in ("irr", "roi", "net_loss"):
        assert ours[figure] == pytest.approx(usual["scenarios"]["own"][figure], abs=1e-9)
    assert result.positions["valued"].sum() == pytest.approx(ours["valued"], abs=0.01)
    (whole,) = result.by("term_months").to_dicts()
    assert (whole["irr"], whole["net_loss"]) == pytest.approx((ours["irr"], ours["net_loss"]))
    assert result.summary["account"]["ending_value"] == pytest.approx(
        10_000 + ours["profit"], abs=0.1
    )
    low, high = result.summary["uncertainty"]["final_irr"]
    assert low < ours["irr"] < high

    notes = " ".join(result.summary["notes"])
    assert "own curves" in notes
    assert "too young" not in notes
    assert "too young" in " ".join(usual["notes"])


def test_a_late_loan_may_still_default_when_the_curves_have_no_defaults():
    late = tapes.loan(1, "Jun-2019", "Late (31-120 days)", "Sep-2019", 319.86)
    settings = {"valuation": {"cdr": 0, "severity": 1}}
    ours = backtest.run("buy-all", tapes.frame(late), overrides=settings).summary["portfolio"]
    owed = 913.30 / 1200
    assert ours["net_loss"] == pytest.approx(owed * 0.77 / (1 - 0.08), abs=1e-4)


@pytest.mark.parametrize(
    ("curves", "message"),
    [
        ({"cdr": 5}, r"valuation\.cdr = '5': write a number from 0 to 1"),
        ({"cdr": "150 PSA"}, 'such as "150 SDA"'),
        ({"cpr": [0.1, 0.2]}, r"ramp by month of age, such as \[\[1, 0\.05\]"),
        ({"cpr": [[12, 0.1], [1, 0.2]]}, "rising order"),
        ({"cumulative_net_loss": 0.1}, "go together"),
        ({"cumulative_net_loss": 0.1, "loss_timing": [0.3, 0.7, 1]}, "add up to 2"),
        ({"cdr": 0.1, "cumulative_net_loss": 0.1}, "not both"),
        ({"cdr": 0.1, "method": "par"}, 'needs method = "projected"'),
    ],
)
def test_curves_that_cannot_be_meant_are_refused(curves, message):
    with pytest.raises(ConfigError, match=message):
        backtest.Config.load({"valuation": curves})
