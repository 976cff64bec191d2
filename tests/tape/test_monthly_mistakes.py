"""Monthly tapes and mappings that would give a wrong return without a word."""

import tomllib

import polars as pl
import pytest

from backtest.errors import DataError, LookAheadError
from backtest.publishers.reading import read_offered
from tests.tape.test_monthly import RIGHT, ROWS, by_loan, edited, load

IN_MARCH = pl.col("month") == "2020-03"


def copies(rows, count):
    return pl.concat(rows.with_columns(pl.col("id") + str(at or "")) for at in range(count))


def where(condition, rows, **values):
    changes = (pl.when(condition).then(new).otherwise(k).alias(k) for k, new in values.items())
    return rows.with_columns(changes)


@pytest.mark.parametrize("without", ["", "paid", "charged_off", "paid charged_off"])
def test_a_charge_off_within_principal_is_not_taken_as_cash(without):
    rows = copies(edited("C", 3, paid=700, principal=700), 2)
    with pytest.raises(DataError, match=r"loan C in 2020-03 .* the 700\.00 that it owed as paid"):
        load(rows, without)


def test_a_charge_off_within_principal_is_a_loss_where_the_payments_show_it():
    tape = load(edited("C", 3, principal=700), "charged_off")
    assert tape.payments.filter(loan=2)["principal"].sum() == 100 * 100


def test_payoffs_must_be_among_the_payments():
    rows = edited("B", 2, paid=108)
    assert "principal: 1, of 592.00 in all" in load(rows).corrections[0]
    with pytest.raises(DataError, match=r"repaid with 592\.00 less than its principal"):
        load(copies(rows, 5))


@pytest.mark.parametrize("paid", [None, -218, 600], ids=["empty", "reversed", "to date"])
def test_one_months_file_cannot_have_another_kind_of_payment(paid):
    rows = ROWS.filter((pl.col("id") != "C") | (pl.col("month") < "2020-03"))
    with pytest.raises(DataError, match=r"loan A in 2020-03 \(like 20 in that month\)"):
        load(copies(where(IN_MARCH, rows, paid=paid), 20))


def test_recoveries_may_be_taken_back_in_part_but_not_in_all():
    def taking_back(dollars):
        may = ROWS[9].with_columns(month=pl.lit("2020-05"), back=-dollars)
        return copies(pl.concat([ROWS.filter(id="C"), may]), 10)

    assert by_loan(load(taking_back(20.0)))["C"] == ("defaulted", 800, 108, 30)
    with pytest.raises(DataError, match="recovers nothing in all"):
        load(taking_back(50.0))


def test_a_field_that_is_empty_until_a_loan_goes_wrong_is_refused():
    rows = ROWS.with_columns(flag=pl.when(pl.col("state") == "Late").then(1))
    with pytest.raises(LookAheadError, match="flag differs"):
        load(edited("D", 1, rows, flag=1), features=["flag"])
    added_later = ROWS.with_columns(flag=pl.when(IN_MARCH).then(1))
    assert by_loan(load(added_later, features=["flag"])) == RIGHT


@pytest.mark.parametrize("after", [False, True])
def test_a_lost_loan_that_still_shows_a_balance_is_not_on_offer(after):
    rows = edited("C", 1, close=800, paid=0, principal=0, state="Lost")
    tape = load(rows, buy_after_first_period=after)
    assert read_offered(rows, tape.read_with).listings["loan_id"].to_list() == ["A", "B", "D"]


def test_inspect_tells_an_opening_balance_and_the_instalment_due(command, tmp_path):
    def proposed(rows):
        rows.rename({"month": "period", "state": "status"}).write_csv(tmp_path / "tape.csv")
        return tomllib.loads(command("inspect", tmp_path / "tape.csv")[1])["data"]["history"]

    rows = ROWS.drop("principal")
    assert proposed(rows.drop("close").rename({"open": "balance"}))["opening_balance"] == "balance"
    assert proposed(rows.drop("open").rename({"close": "balance"}))["closing_balance"] == "balance"
    due = rows.with_columns(payment=105 * (pl.col("open") > 0), balance="close")
    assert proposed(due.drop("paid"))["paid"] == "FILL IN"
