from collections import defaultdict
from datetime import date

import numpy as np
import pytest

import backtest
from backtest.errors import ConfigError, DataError
from backtest.money.equity import sure_irr
from backtest.portfolio.runoff import Runoffs
from backtest.portfolio.scenarios import course_of
from tests import lenders, oracle, tapes

MONTHS = 60
ADVANCE = 0.8
DEBT = {"financing.advance_rate": ADVANCE, "financing.rate": 0.06}
WHOLE_LOANS = {"selection.weight": "size", "data.snapshot": "2021-01-20"}
SETTINGS = lenders.MAPPING | WHOLE_LOANS | {"data.columns.last_payment": "last"}
MDR = 0.02
CURVES = {"valuation": {"cdr": 1 - (1 - MDR) ** 12, "cpr": 0, "severity": 1}}
SEEN_TO = 12  # January 2021, in months from January 2020

FATES = [("Repaid", 3), ("Default", 0), ("Default", 2), ("Repaid", 6)] + [("Live", None)] * 12


def loans():
    """Each as its month of issue, its status, its payments so far and its rate in percent."""
    for month in (1, 2, 5):
        for place, (status, made) in enumerate(FATES):
            yield month, status, SEEN_TO - month if made is None else made, 12 + place


def rows():
    made = [
        lenders.row(place, date(2020, 1 + month, 5), status, made, rate=rate)
        for place, (month, status, made, rate) in enumerate(loans())
    ]
    return tapes.frame(*made)


def slow_equity(price, yearly_rate):
    """The equity's cash by month, a loan at a time. An open loan has a life for each ending."""
    cash = defaultdict(float)
    eligible = defaultdict(float)
    for issued, status, made, rate in loans():
        lives = [(1, made)]
        if status == "Live":
            lives = [(MDR * (1 - MDR) ** more, made + more) for more in range(12 - made)]
            lives.append(((1 - MDR) ** (12 - made), 12))
        cash[issued] -= 1000 * price
        for chance, payments in lives:
            owed = 1000
            eligible[issued] += chance * owed
            for age in range(1, payments + 1):
                owed *= 1 + rate / 1200
                pays_off = age == 12 or (status == "Repaid" and age == payments)
                paid = owed if pays_off else lenders.level(1000, rate)
                owed -= paid
                cash[issued + age] += chance * paid
                eligible[issued + age] += chance * owed
            eligible[issued + payments + 1] += chance * owed  # it has missed only one so far
    return [
        cash[month]
        + ADVANCE * eligible[month]
        - ADVANCE * eligible[month - 1] * (1 + yearly_rate(month) / 12)
        for month in range(MONTHS)
    ]


def run(settings):
    return backtest.run("buy-all", rows(), overrides=SETTINGS | CURVES | settings).summary


def check(found, flows):
    worst = int(np.argmin(flows))
    assert found["irr"] == pytest.approx(oracle.irr(flows, -0.6), abs=2e-4)
    assert found["profit"] == pytest.approx(sum(flows), abs=0.1)
    assert found["peak_equity"] == pytest.approx(-np.cumsum(flows).min(), abs=0.1)
    assert found["worst_month"] == f"2020-{1 + worst:02}-01"
    assert found["worst_month_cash"] == pytest.approx(flows[worst], abs=0.1)


def test_the_debt_follows_principal_and_not_the_price():
    check(run(DEBT | {"purchase.price": 0.97})["financing"], slow_equity(0.97, lambda _: 0.06))


def test_a_floating_rate_is_last_months_and_none_is_read_after_the_valuation_day(tmp_path):
    months = [month for month in range(24) if month != 4]
    lines = [f"{2020 + month // 12}-{1 + month % 12:02}-01,{month}" for month in months]
    (tmp_path / "base.csv").write_text("\n".join(["month,percent", *lines]))
    floating = {"advance_rate": ADVANCE, "series": tmp_path / "base.csv", "spread": 0.01}

    def yearly_rate(month):
        return 0.01 + (3 if month == 5 else min(month - 1, SEEN_TO)) / 100

    found = run({"financing": floating})["financing"]
    check(found, slow_equity(1, yearly_rate))
    assert found["base_rate"]["last_month"] == "2021-01-01"

    (tmp_path / "base.csv").write_text("\n".join(["month,percent", *lines[2:]]))
    with pytest.raises(DataError, match=r"base\.csv begins after 2020-02"):
        run({"financing": floating})


def eligible(loans, settings):
    priced = backtest.run("buy-all", tapes.frame(*loans), overrides=settings).workings.priced
    return np.trim_zeros(course_of(Runoffs(priced.pool)).eligible).round(2).tolist()


def test_a_loan_is_not_eligible_from_two_months_after_a_payment_until_the_next():
    paid = [100, 0, 200, 0, 0, 0, 400, 500]
    owed = 1200 - np.cumsum(paid)
    loan = {"id": 1, "issued": "2020-01-05", "amount": 1200, "rate": 0, "term": 12}
    months = [
        loan | {"month": f"2020-{2 + at:02}", "paid": paid[at], "owed": owed[at], "lost": 0}
        for at in range(len(paid))
    ]
    history = {"id": "id", "period": "month", "paid": "paid", "closing_balance": "owed"}
    columns = {name: name for name in loan} | {"rate_unit": "percent"}
    settings = {"data": {"columns": columns, "history": history | {"charged_off": "lost"}}}
    found = eligible(months, settings | {"selection.weight": "size"})
    assert found == [1200, 1100, 1100, 900, 900, 0, 0, 500]


def test_a_bullet_is_eligible_until_it_has_missed_its_payment_and_the_month_after():
    bullet = lenders.row(1, date(2020, 1, 5), term=4) | {"paid": 1040}
    unpaid = bullet | {"id": 2, "status": "Default", "paid": 0, "closed": date(2020, 9, 5)}
    settings = lenders.MAPPING | WHOLE_LOANS | {"data.repayment": "bullet"}
    assert eligible([bullet, unpaid], settings) == [2000, 2000, 2000, 2000, 1000]


def test_a_late_loan_is_eligible_again_as_far_as_it_is_projected_to_pay():
    late = tapes.loan(1, "Jun-2019", "Late (31-120 days)", "Sep-2019", 319.86)
    found = eligible([late], {"valuation": {"cdr": 0, "cpr": 0}, "selection.weight": "size"})
    pays_again = 1 - 0.77 / (1 - 0.08)
    january = pays_again * (913.30 * 1.01 - lenders.level(913.30, term=6))
    assert found[3:8] == pytest.approx([913.30, 913.30, 0, 0, january], abs=0.02)


def test_no_debt_changes_nothing():
    summary = run(DEBT | {"financing.advance_rate": 0})
    recession = summary["scenarios"]["recession"]
    assert summary["financing"]["profit"] == summary["portfolio"]["profit"]
    assert summary["financing"]["irr"] == pytest.approx(summary["portfolio"]["irr"], abs=1e-10)
    assert recession["financing"]["irr"] == pytest.approx(recession["irr"], abs=1e-10)


def test_a_comparison_shows_the_equity_and_the_scenarios():
    sweep = {"sweep": {"financing.advance_rate": [0, ADVANCE]}, "scenarios.bad.defaults": 2}
    table = backtest.compare("buy-all", rows(), overrides=SETTINGS | CURVES | DEBT | sweep).table
    unfinanced, financed = table.sort("name").to_dicts()
    slow = oracle.irr(slow_equity(1, lambda _: 0.06), -0.6)
    assert financed["equity_irr"] == pytest.approx(slow, abs=2e-4)
    assert unfinanced["scenario_equity_irrs.bad"] == pytest.approx(financed["scenario_irrs.bad"])
    assert financed["scenario_irrs.bad"] < financed["irr"]


@pytest.mark.parametrize(
    ("flows", "monthly_rate", "fit"),
    [
        ([-100, 101], 0.01, "one"),
        ([-100, 101, -0.0001], 0.01, "one"),  # a second root, next to -100%, means nothing
        ([-100, 101, 0, -100, 101], 0.01, "one"),
        ([-100, -5, 1, -3], -1, "one"),
        ([-100, 230, -132], None, "several"),  # 10% and 20%
        ([-100, 300, -190], None, "several"),  # -9% and 109%
        ([-100, 150, -100], None, "none"),
        ([10, 5], None, "none"),
        ([100, -101], None, "none"),
    ],
)
def test_an_irr_is_given_only_where_one_rate_is_the_return(flows, monthly_rate, fit):
    rate = None if monthly_rate is None else pytest.approx((1 + monthly_rate) ** 12 - 1, abs=1e-4)
    assert sure_irr(np.array(flows, float)) == (rate, fit)


@pytest.mark.parametrize("terms", [{}, {"spread": 0.01}, {"rate": 0.05, "spread": 0.01}])
def test_debt_needs_just_one_rate(terms):
    with pytest.raises(ConfigError, match="either a rate, or a series and a spread"):
        backtest.Config.load({"financing": {"advance_rate": 0.5, **terms}})
