from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import backtest
from backtest.errors import DataError
from backtest.publishers.lending_club.columns import KNOWN_LATER
from tests import oracle
from tests.tapes import contents, frame, loan


def monthly_cents(tape):
    """{loan id: {month: cents}}, with months counted as the oracle counts them."""
    flows = {loan_id: {} for loan_id in tape.listings["loan_id"]}
    for row, first, months, cents in tape.payments.select(
        "loan", "month", "months", "cents"
    ).rows():
        flows[tape.listings["loan_id"][row]] |= {
            1970 * 12 + first + at: cents for at in range(months) if cents
        }
    return flows


def test_outcomes_are_dated_by_the_rules_of_time():
    tape = backtest.load(
        frame(
            loan(1, "Jan-2010", last="Dec-2010", total=1270),
            loan(2, "Jan-2010", "Charged Off", "Mar-2010", 200),
            loan(3, "Jan-2010", "Does not meet the credit policy. Status:Charged Off"),
            loan(4, "Jan-2019", "Charged Off", "Oct-2019", 900),
            loan(5, "Jan-2019", "Default", "Jun-2019", 500),
        )
    )
    assert tape.outcomes.select("status", "known").rows() == [
        ("paid", date(2011, 1, 1)),
        ("defaulted", date(2010, 9, 1)),
        ("defaulted", date(2010, 7, 1)),
        ("defaulted", date(2020, 1, 1)),  # capped at the snapshot
        ("open", None),
    ]


def test_an_outcome_dated_to_the_day_is_usable_the_next_day():
    tape = backtest.load(frame(loan(1, "2010-01-15", last="2010-06-20", total=1250)))
    seen = [tape.before(date(2010, 6, day)).outcomes["status"][0] for day in (20, 21)]
    assert seen == ["open", "paid"]


def test_no_outcome_reaches_the_listings(rows):
    listings = backtest.load(rows.with_columns(a_new_column=1)).listings
    assert not {*KNOWN_LATER, "a_new_column"} & set(listings.columns)


def test_an_overwritten_rate_is_listed_as_its_sub_grades():
    rates = {1: "18%", 2: "6.00%"}
    tape = backtest.load(
        frame(
            *(
                loan(at, "Jan-2019", "Current", sub_grade="E1", int_rate=rate)
                for at, rate in rates.items()
            )
        )
    )
    assert tape.listings["int_rate"].to_list() == [18, 18]
    result = backtest.run("buy-all", tape)
    assert "overwritten" in result.summary["assumptions"]["corrections"][0]
    assert "overwritten" not in repr(result)


def test_rebuilt_flows_match_the_oracle(rows, tape):
    expected = {
        str(row["id"]): {when: cents for when, cents in oracle.payments(row).items() if cents}
        for row in rows.to_dicts()
    }
    assert monthly_cents(tape) == expected


@given(
    total=st.integers(0, 150_000),
    recovered=st.integers(0, 9999),
    months=st.integers(0, 60),
    bad=st.booleans(),
)
def test_rebuilt_flows_add_up_to_the_totals(total, recovered, months, bad):
    total = total if bad else max(total, 120_000)
    last = f"{2010 + months // 12}-{months % 12 + 1:02}"
    row = loan(
        1,
        "2010-01",
        "Charged Off" if bad else "Fully Paid",
        last,
        (total + recovered) / 100,
        recoveries=recovered / 100,
        term="72 months",
    )
    tape = backtest.load(frame(row))
    flows = monthly_cents(tape)["1"].values()
    assert (sum(flows), tape.recoveries["cents"].sum()) == (total, recovered)
    assert min(flows, default=0) >= 0


def test_the_newest_snapshot_of_a_loan_wins_in_either_order(tmp_path):
    old, new = tmp_path / "b.csv", tmp_path / "a.csv"
    frame(
        *(
            loan(at, "Jan-2010", "Current", "Jun-2010", 500, last_credit_pull_d="Jun-2010")
            for at in (1, 2)
        )
    ).write_csv(old)
    frame(loan(2, "Jan-2010", last="Jan-2011", total=1280)).write_csv(new)
    for files in ([old, new], [new, old], tmp_path, tmp_path / "*.csv"):
        assert backtest.load(files).outcomes["status"].to_list() == ["open", "paid"]


def test_a_file_without_ids_gets_stable_ones_and_is_not_counted_twice(rows, tmp_path):
    rows = rows.head(300)
    nameless = rows.with_columns(id=None)
    assert contents(backtest.load(nameless)) == contents(backtest.load(nameless.reverse()))
    rows.write_csv(tmp_path / "a.csv")
    nameless.write_csv(tmp_path / "b.csv")
    assert len(backtest.load(tmp_path)) == 300


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"loan_status": "Vanished"}, "row 3: loan_status is 'Vanished'"),
        ({"last_pymnt_d": "Jan-2009"}, "row 3: last_pymnt_d.*before the loan was issued"),
        ({"last_pymnt_d": None}, "row 3: last_pymnt_d is empty"),
        ({"loan_amnt": "lots"}, "row 3: loan_amnt is 'lots'"),
        ({"total_pymnt": None}, "row 3: total_pymnt is empty"),
        ({"issue_d": "Smarch-2010"}, "row 3: issue_d is 'Smarch-2010'"),
        ({"loan_amnt": 9}, "row 3: loan 2 paid 1,270.00"),
    ],
)
def test_a_bad_row_is_named(change, message, tmp_path):
    good = loan(1, "Jan-2010", last="Dec-2010", total=1270)
    frame(good, good | {"id": 2} | change).write_csv(tmp_path / "loans.csv")
    with pytest.raises(DataError, match=f"loans.csv, {message}"):
        backtest.load(tmp_path / "loans.csv")


def test_the_past_shows_nothing_later(tape):
    moment = date(2015, 1, 1)
    past = tape.before(moment)
    assert past.listings["issued"].max() < moment and past.outcomes["known"].max() <= moment
    assert past.outcomes.filter(pl.col("known").is_null())["status"].unique().to_list() == ["open"]
    assert past.payments.is_empty()  # rebuilt cash is hindsight
