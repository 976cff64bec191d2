"""Speeds and vintage curves, on pools whose answers are known by construction or by hand."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import backtest
from backtest.money import speeds
from backtest.money.terms import Repayment, Terms
from backtest.synthetic import servicing
from backtest.tape import partitions
from tests.contracts import AMOUNT, contract, owed_after
from tests.tape.test_fannie_mae_money import SOLD, row
from tests.tapes import frame

MORTGAGE = 120_000


def mortgage_owed(payments):
    """Of $120,000 at 6% over 360 months."""
    return round(MORTGAGE * (1.005**360 - 1.005**payments) / (1.005**360 - 1), 2)


def on_schedule(months, loan=1):
    return [row(at + 1, mortgage_owed(at), loan=loan) for at in range(months)]


@pytest.fixture
def measured(tmp_path):
    def measured(*rows, **overrides):
        (tmp_path / "loans.csv").write_text("".join(rows))
        return backtest.inspect(tmp_path / "loans.csv", overrides=overrides).performance

    return measured


@pytest.fixture(scope="module")
def totals():
    return frame(
        contract(1, 0, "Fully Paid", 12, snapshot=18),
        contract(2, 0, "Fully Paid", 4, snapshot=18),
        contract(3, 0, "Charged Off", 2, snapshot=18, recoveries=120),  # in month 7
        contract(4, 0, "Charged Off", 9, snapshot=18, recoveries=5),  # in month 14
        contract(5, 0, "Current", 18, snapshot=18, rate=0.24, term=36),
    )


def test_a_pool_made_at_12_cpr_and_4_cdr_measures_as_that():
    pool = servicing.Pool(months=16, buying_months=2, cpr=0.12, cdr=0.04, months_to_charge_off=1)
    found = backtest.inspect(servicing.rows(12_000, 0, pool), "auto-loans").summary["performance"]
    # Two standard errors of about 1,700 prepayments and 550 defaults of unequal size
    assert found["cpr"] == pytest.approx(0.12, abs=0.006)
    assert found["cdr"] == pytest.approx(0.04, abs=0.004)
    assert found["severity"] == pytest.approx(0.6, abs=0.02)


def test_rates_of_totals_follow_the_standard_formulas(totals, monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_RUNS", 3)
    table = backtest.inspect(totals).performance.speeds

    def closing(month):
        short = [owed_after(month) * (month < end) for end in (12, 4)]
        bad = [owed_after(min(month, paid)) * (month < paid + 5) for paid in (2, 9)]
        return sum(short) + sum(bad) + owed_after(month, 0.24, 36)

    assert table["closing"].to_list() == pytest.approx(list(map(closing, range(19))), abs=0.1)
    assert table["loans"].to_list() == [0] + [5] * 4 + [4] * 3 + [3] * 5 + [2] * 2 + [1] * 4
    smm = owed_after(4) / (closing(4) + owed_after(4))
    assert table["cpr"][4] == pytest.approx(1 - (1 - smm) ** 12, abs=1e-5)
    assert table["prepaid"].sum() == table["prepaid"][4]  # reaching the term is no prepayment
    assert table["cdr"][7] == pytest.approx(1 - (1 - owed_after(2) / closing(6)) ** 12, abs=1e-5)
    assert table["severity"][7] == pytest.approx(1 - 120 / owed_after(2))
    assert table["severity"][14] is None  # its recoveries are still to come
    assert table["cdr"][17] == 0 and table["cdr"][18] is None  # the snapshot's month is not whole


def test_an_earlier_day_shows_the_same_months_and_no_default_of_hindsight(totals):
    whole = backtest.inspect(totals).performance.speeds
    earlier = backtest.inspect(totals, overrides={"data.as_of": "2010-07-01"}).performance.speeds
    assert earlier["month"][-1] == date(2010, 6, 1) and earlier["defaulted"].sum() == 0
    for name in ("closing", "prepaid"):
        assert earlier[name].to_list() == pytest.approx(whole[name][:6].to_list(), abs=0.011)


def test_a_run_measures_its_picks_by_their_principal_whatever_was_paid(totals):
    settings = {"selection.filter": "term_months = 12", "purchase.price": 0.5}
    tables = backtest.run("buy-all", totals, overrides=settings).performance
    lost = owed_after(2) + owed_after(9) - 125
    curve = tables.vintage_losses.filter(by="quarter", vintage="2010 Q1")
    assert curve["cumulative_net_loss"][-1] == pytest.approx(lost / (4 * AMOUNT))


@pytest.mark.parametrize("repayment", [Repayment.INTEREST_ONLY, Repayment.BULLET])
def test_a_loan_that_does_not_amortise_owes_everything_until_its_last_month(repayment):
    terms = Terms(np.array([0.1]), np.array([12]), np.array([9]), np.array([repayment]))
    assert [speeds.scheduled_balance(terms, months)[0] for months in (1, 2, 3)] == [1, 1, 0]


def test_paying_extra_is_a_prepayment_and_catching_up_or_being_forgiven_is_not(measured):
    caught_up = [row(3, mortgage_owed(1), 1), row(4, mortgage_owed(3))]
    extra = row(5, round(mortgage_owed(4) - 5000, 2))
    forgiven = row(6, round(mortgage_owed(4) - 25000, 2), 1, forgiven=20000)
    tables = measured(*on_schedule(2), *caught_up, extra, forgiven)
    assert tables.speeds["prepaid"].to_list() == pytest.approx([0, 0, 0, 0, 5000, 0], abs=1)
    assert tables.speeds["forgiven"].to_list() == [0, 0, 0, 0, 0, 20000]
    assert tables.vintage_losses.filter(by="year")["net_loss"][-1] == 20000
    assert tables.delinquency.filter(state="30-59")["balance"][-1] == tables.speeds["closing"][-1]


def test_removed_loans_and_files_that_end_early_are_neither_prepaid_nor_at_risk(measured):
    ends = [
        row(3, 0, "XX", loan=loan, code=code) for loan, code in ((2, "01"), (3, "06"), (4, "09"))
    ]
    others = [each for loan in (2, 3, 4, 5) for each in on_schedule(2, loan)]
    march = measured(*on_schedule(4), *others, *ends).speeds.row(2, named=True)
    owed = mortgage_owed(1)
    assert (march["removed"], march["unseen"], march["defaulted"]) == (owed, owed, owed)
    assert march["mdr"] == pytest.approx(1 / 3)
    assert march["smm"] == pytest.approx(mortgage_owed(2) / (2 * mortgage_owed(2) + owed))
    assert march["severity"] is None  # the house is not sold yet


def test_a_seasoned_loan_does_not_dilute_the_ages_before_it_was_bought(measured):
    lost = [row(1, MORTGAGE), row(2, 0, "XX", **SOLD)]  # the loss is settled in month 12
    bought_later = [row(at, MORTGAGE, loan=2) for at in range(20, 25)]
    losses = measured(*lost, *bought_later).vintage_losses
    curve = losses.filter(by="month", vintage="2010-01")  # the month before the first instalment
    assert curve["principal"].unique(maintain_order=True).to_list() == [MORTGAGE, 2 * MORTGAGE]
    assert curve["cumulative_net_loss"].unique(maintain_order=True).to_list() == [0, 0.25]
    by_purchase = losses.filter(by="year of purchase").group_by("vintage").agg(pl.last("age"))
    assert dict(by_purchase.rows()) == {"2010": 11, "2011": 4}


@pytest.mark.parametrize(("others", "curve"), [(19, [0, 0.25 / 20]), (2, [0])])
def test_a_file_that_ends_early_neither_flatters_a_curve_nor_ends_it_needlessly(
    others, curve, measured
):
    lost = [row(1, MORTGAGE), row(2, 0, "XX", **SOLD)]  # the loss is settled in month 12
    whole = [each for loan in range(3, others + 3) for each in on_schedule(13, loan)]
    losses = measured(*lost, *on_schedule(3, loan=2), *whole).vintage_losses.filter(by="year")
    assert losses["cumulative_net_loss"].unique(maintain_order=True).to_list() == pytest.approx(
        curve
    )
    assert losses["age"][-1] == (12 if others > 2 else 2)


@pytest.mark.parametrize("weeks", [10, 12, 52])
def test_a_weekly_loan_prepays_about_what_it_owed_though_two_months_share_the_payoff(weeks):
    rate = 0.3 / 52
    level = round(2000 * rate / (1 - (1 + rate) ** -52), 2)
    owed = 2000 * (1 + rate) ** weeks - level * ((1 + rate) ** weeks - 1) / rate
    issued = date(2022, 1, 10)
    loan = {"id": 1, "issued": issued, "amount": 2000, "rate": 30, "term": 52, "status": "Repaid"}
    loan |= {"closed": issued + timedelta(weeks=weeks), "paid": round(level * weeks + owed, 2)}
    columns = {name: name for name in loan} | {"rate_unit": "percent", "term_unit": "weeks"}
    data = {"columns": columns, "statuses": {"paid": "Repaid"}, "snapshot": date(2023, 6, 1)}
    table = backtest.inspect(pl.DataFrame([loan]), {"data": data}).performance.speeds
    assert table["prepaid"].sum() == pytest.approx(owed, rel=0.1, abs=1)
