import tomllib

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtest
from backtest.errors import ConfigError
from backtest.publishers.suggest import suggest_mapping
from backtest.tables import FrameTable, one_table

# 1% a month for a year: 88.85 a month on each 1,000.
LOANS = {
    "Loan ID": ["a", "b", "c"],
    "Issue Date": ["2020-01-15"] * 3,
    "Amount": [1000, 2000, 4000],
    "Interest Rate": [12, 12, 12],
    "Term": [12, 12, 12],
    "Status": ["Paid in Full", "Paid in Full", "Charged Off"],
    "Closed Date": ["2021-01-15", "2021-01-15", "2020-08-15"],
    "Total Paid": [1066.19, 2132.37, 710.8],
}


def suggested(columns):
    return suggest_mapping(FrameTable("loans", pl.LazyFrame(columns)))


def mapping(*without, **others):
    columns = {name: cells for name, cells in LOANS.items() if name not in without}
    return tomllib.loads(suggested(others | columns))["data"]


def statuses(*words):
    columns = {name: cells[:1] * len(words) for name, cells in LOANS.items()}
    return tomllib.loads(suggested(columns | {"Status": words}))["data"]["statuses"]


def test_the_unedited_mapping_buys_every_loan_whole(command, tmp_path):
    pl.DataFrame(LOANS).write_csv(tmp_path / "loans.csv")
    _, printed, _ = command("inspect", "loans.csv")
    (tmp_path / "mine.toml").write_text(printed)
    result = backtest.run(tmp_path / "mine.toml", tmp_path / "loans.csv")
    assert result.summary["portfolio"]["invested"] == 7000
    assert result.roi == pytest.approx((1066.19 + 2132.37 + 710.8) / 7000 - 1, abs=1e-6)


def test_a_column_of_shapes_is_proposed_only_if_all_its_words_are_known():
    shapes = {"Repayment Type": ["Amortizing", "Bullet", "Interest Only"]}
    columns = mapping(**shapes, Frequency=["Monthly", "Weekly", "Quarterly"])["columns"]
    assert columns["repayment"] == "Repayment Type"
    assert "payment_frequency" not in columns


def test_a_config_with_anything_left_to_fill_is_refused_with_the_list(tmp_path):
    columns = {name.replace("Interest Rate", "APR"): cells for name, cells in LOANS.items()}
    (tmp_path / "mine.toml").write_text(suggested(columns | {"Status": ["0", "0", "1"]}))
    left = r"FILL IN.*data.columns.rate;.*data.columns.rate_unit;.*data.statuses.*'0', '1'"
    with pytest.raises(ConfigError, match=left):
        backtest.Config.load(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("without", "other", "cells", "role", "expected"),
    [
        ("Total Paid", "Paid", ["2021-01-15"] * 3, "paid", "FILL IN"),
        ("Total Paid", "Paid To Date", [44211, 44211, 44058], "paid", "FILL IN"),
        ("Total Paid", "Total Payments", [12, 12, 2], "paid", "FILL IN"),
        ("Total Paid", "Paid", [1, 1, 0], "paid", "FILL IN"),
        ("Status", "State", ["CO", "Ohio", "TX"], "status", "FILL IN"),
        ("Status", "State", ["repaid", "repaid", "live"], "status", "State"),
        ("Status", "status", ["Married", "Single", "Single"], "status", "FILL IN"),
        ("Loan ID", "ID", [7, 7, 8], "id", "FILL IN"),
        ("Loan ID", "Member ID", [7, 8, 9], "id", None),
        ("Interest Rate", "APR", [14, 14, 14], "rate", "FILL IN"),
        ("Interest Rate", "Monthly Rate", [1, 1, 1], "rate", "FILL IN"),
        ("", "APR", [14, 14, 14], "rate", "Interest Rate"),
        ("Interest Rate", "Rate", [0.12, 0.12, 0.12], "rate_unit", "fraction"),
        ("Interest Rate", "Rate", ["0.9%", "0.9%", "1.9%"], "rate_unit", "percent"),
        ("Interest Rate", "Rate", [0.9, 0.9, 1.9], "rate_unit", "FILL IN"),
        ("Interest Rate", "Rate", [0.12, 12.0, 12.0], "rate_unit", "FILL IN"),
        ("Term", "Tenor", [30, 60, 90], "term", "FILL IN"),
        ("Term", "Tenor", [3, 5, 5], "term", "FILL IN"),
        ("Term", "Tenor", ["3 years"] * 3, "term", "Tenor"),
        ("Closed Date", "Maturity Date", ["2021-01-15"] * 3, "closed", "FILL IN"),
        ("", "LastPaymentDate", ["2020-03-15"] * 3, "last_payment", "LastPaymentDate"),
        ("", "Installment", [88.85, 177.7, 355.4], "instalment", "Installment"),
        ("", "Installment", [12, 12, 2], "instalment", None),
        ("", "Principal Paid", [1000, 2000, 634], "principal_paid", "Principal Paid"),
        ("", "Balance", [0, 0, 3366], "balance", "Balance"),
        ("", "Balance", [500, 900, 120], "balance", None),
        ("", "Recoveries", [0, 0, 150], "recoveries", "Recoveries"),
    ],
)
def test_a_role_needs_both_the_name_and_the_values(without, other, cells, role, expected):
    assert mapping(without, **{other: cells})["columns"].get(role) == expected


def test_recoveries_seen_to_be_within_the_total_are_taken_out_of_it():
    parts = {"Interest Paid": [66.19, 132.37, 76.8]}
    within, beside = (
        mapping(Recoveries=[0, 0, 100], **parts | {"Principal Paid": [1000, 2000, principal]})
        for principal in (534, 634)
    )
    assert within["columns"]["paid"] == ["Total Paid", "-Recoveries"]
    assert beside["columns"]["paid"] == "Total Paid"


def test_an_order_of_day_and_month_that_the_file_does_not_show_is_left_to_fill():
    dates = {"Start Date": ["01/02/2020"] * 3, "Closed": ["01/02/2021"] * 3}
    assert mapping("Issue Date", "Closed Date", **dates)["date_order"] == "FILL IN"


def test_a_header_with_an_unnamed_column_of_row_numbers_is_found(tmp_path):
    (tmp_path / "loans.csv").write_text(
        ",Ref,Issued,Amount,Rate,Term,Status,Closed,Paid\n"
        "0,a,2020-01-15,1000,9.5,12,Repaid,2021-01-15,1052.2\n"
    )
    columns = tomllib.loads(suggest_mapping(one_table(tmp_path / "loans.csv")))["data"]["columns"]
    assert (columns["id"], columns["paid"]) == ("Ref", "Paid")


def test_only_plain_status_words_get_a_meaning():
    unclear = ["Unpaid", "Not Paid", "Partially Paid", "Paid Ahead", "Settled", "Closed", "Sold"]
    unclear += ["0", "1", "Charged Off - Paid", "Bankrupt", "90+ DPD", "Late", "Not Current"]
    plain = ["Current", "REPAID", "CHGOFF", "Late (16-30 days)", "60-89 DPD"]
    assert statuses(*unclear, *plain) == {
        "paid": ["REPAID"],
        "defaulted": ["CHGOFF"],
        "open": ["Current"],
        "late_16_30": ["Late (16-30 days)"],
        "late_31_120": ["60-89 DPD"],
        "FILL IN": sorted(unclear),
    }


def test_a_status_far_down_the_file_is_listed():
    assert statuses(*["Current"] * 1000, "Fraud")["FILL IN"] == ["Fraud"]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.text("\"'\\\n\r\t\x7f#=[]é x", max_size=12))
def test_a_file_s_own_text_stays_text(text):
    name = f'z{text}\n[model]\nkind = "x"'
    word = f"Sold{text}z"
    found = tomllib.loads(suggested(LOANS | {name: [1, 2, 3], "Status": ["Paid", "Paid", word]}))
    assert found.keys() == {"data", "selection"}
    assert found["data"]["statuses"]["FILL IN"] == [" ".join(word.split())]


@pytest.mark.parametrize(
    ("text", "like_loans"),
    [
        ("Field,Description\nloan_amnt,The amount\nterm,Months\nint_rate,The rate\n", False),
        ("Field,Type,Example,Notes\namount,number,100,Lent\nstatus,text,Paid,Now\n", False),
        ("DATE,GS3\n2020-01-01,1.5\n2020-02-01,1.3\n", False),
        ("state,month,rate,labour_force\nOH,2020-01,4.1,5800\nOH,2020-02,4.2,5810\n", False),
        ("date,loans,rate,cpi\n2020-01-01,9000,3.5,258.1\n2020-02-01,9100,3.4,259\n", False),
        ("Nr,Beginn,Betrag,Zins,Laufzeit\n1,2020-01-15,1000,7.5,36\n2,2020-01-16,900,8,48\n", True),
        ("a,b,c,d,e\nX1,2020-01-15,1000,7.5,ok\nX2,2020-01-15,900,8,ko\n", True),
        ("id,amount,status\n1,1000,Paid\n", True),
    ],
)
def test_only_a_table_that_is_nothing_like_loans_gets_no_mapping(text, like_loans, tmp_path):
    (tmp_path / "table.csv").write_text(text)
    assert (suggest_mapping(one_table(tmp_path / "table.csv")) is not None) == like_loans
