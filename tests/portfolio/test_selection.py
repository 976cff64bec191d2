import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import backtest
from backtest.errors import ConfigError, LookAheadError
from tests.tapes import frame, loan


def offered(month, *loans):
    """Loans given as (id, grade, rate)."""
    return [
        loan(id, month, "Current", grade=grade, int_rate=rate, initial_list_status="wf"[id % 2])
        for id, grade, rate in loans
    ]


MARKET = frame(
    *offered("Jan-2019", (1, "A", 7), (2, "C", 14), (3, "C", 15)),
    *offered("Feb-2019", (4, "A", 8), (5, "B", 10), (6, "C", 16), (7, "C", 17), (8, "C", 18)),
)


def picks(selection, rule=None, **sections):
    result = backtest.run(
        "buy-all", MARKET, overrides={"selection": selection, **sections}, rule=rule
    )
    assert result.predictions.is_empty()
    return [int(loan_id) for loan_id in result.positions["loan_id"]]


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"filter": "grade IN ('A', 'B', 'G') AND int_rate > 7"}, [4, 5]),
        ({"rank": "int_rate", "share": 0.5}, [3, 6, 7, 8]),  # half a loan is carried
        ({"rank": "-int_rate", "count": 1}, [1, 4]),
        ({"rank": "int_rate", "budget": 60}, [2, 3, 7, 8]),
        ({"rank": "int_rate", "count": 4, "caps": {"grade": 0.5}}, [1, 3, 4, 5, 7, 8]),
        ({"rank": "int_rate asc", "count": 1}, [1, 4]),
        ({"rank": "int_rate DESC", "count": 1}, [3, 8]),
        ({"rank": "int_rate", "count": 2, "caps": {"grade": 0.5, "whole_loan": 0.5}}, [5, 8]),
        ({"rank": "int_rate", "count": 2, "caps": {"whole_loan": 0.5, "grade": 0.5}}, [5, 8]),
        ({"filter": "grade = 'G'"}, []),
    ],
)
def test_rules_worked_by_hand(selection, expected):
    assert picks(selection) == expected


def test_loans_sold_whole_first_can_be_left_out():
    assert picks({}, market={"whole_loans": False}) == [1, 3, 5, 7]


@pytest.mark.parametrize(
    ("settings", "dollars"),
    [
        ({}, 25),
        ({"selection.weight": "size"}, 1200),
        ({"account.note_size": 5000}, 1200),
        ({"account.note_size": 500, "market.max_loan_share": 0.1}, 120),
    ],
)
def test_no_more_is_held_than_can_be_bought(settings, dollars):
    assert set(backtest.run("buy-all", MARKET, overrides=settings).positions["invested"]) == {
        dollars
    }


def test_ties_break_by_the_seed():
    assert len({tuple(picks({"count": 1, "seed": seed})) for seed in range(6)}) > 1


@given(share=st.floats(0.05, 1), cap=st.floats(0.15, 1))
def test_no_value_exceeds_its_cap(share, cap, tape):
    selection = {"rank": "int_rate", "share": share, "caps": {"grade": cap}}
    held = backtest.run(
        "buy-all", tape, overrides={"selection": selection, "walk.start": "2018-10-01"}
    ).positions
    assert (
        held.select(pl.len().over("issued", "grade") / pl.len().over("issued")).to_series()
        <= cap + 1e-9
    ).all()


@pytest.mark.parametrize(
    "selection",
    [
        {"filter": "loan_status = 'Fully Paid'"},
        {"rank": "total_pymnt"},
        {"caps": {"recoveries": 0.5}},
    ],
)
def test_a_rule_that_names_an_outcome_is_refused(selection):
    with pytest.raises(LookAheadError, match="an outcome column"):
        picks(selection)


def test_a_function_may_return_ids_rows_or_a_mask():
    rules = [
        lambda batch, past: batch.filter(grade="A")["loan_id"].to_list(),
        lambda batch, past: batch.filter(grade="A"),
        lambda batch, past: batch["grade"] == "A",
    ]
    assert [picks({}, rule) for rule in rules] == [[1, 4]] * 3
    with pytest.raises(ConfigError, match="'8', which was not on offer on 2019-01-01"):
        picks({}, lambda batch, past: ["8"])


def test_a_budget_passes_over_a_loan_that_is_too_large():
    loans = [
        loan(at, "Jan-2019", "Current", loan_amnt=size)
        for at, size in enumerate([900, 400, 300, 100])
    ]
    selection = {"rank": "amount", "budget": 550, "weight": "size"}
    assert backtest.run("buy-all", frame(*loans), overrides={"selection": selection}).positions[
        "invested"
    ].to_list() == [400, 100]


def test_caps_hold_when_the_account_is_short_of_cash():
    assert picks(
        {"rank": "int_rate", "caps": {"grade": 0.5}, "filter": "issued > '2019-01-01'"},
        account={"starting_cash": 60},
    ) == [5, 8]


def test_an_ordered_category_ranks_in_its_own_order():
    lengths = ["< 1 year", "10+ years", "9 years"]
    loans = frame(
        *(loan(at, "Jan-2019", "Current", emp_length=length) for at, length in enumerate(lengths))
    )
    result = backtest.run(
        "buy-all", loans, overrides={"selection": {"rank": "emp_length", "count": 1}}
    )
    assert result.positions["loan_id"].to_list() == ["1"]


def test_a_stray_word_is_refused():
    with pytest.raises(ConfigError, match="stray word, 'please'"):
        picks({"filter": "int_rate < 20 please"})


def test_a_rule_gets_no_forecast_columns_where_nothing_predicts():
    with pytest.raises(pl.exceptions.ColumnNotFoundError):
        picks({}, lambda batch, past: batch.sort("expected_return"))
