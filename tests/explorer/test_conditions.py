from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

import backtest
from backtest.explorer import conditions
from backtest.explorer.address import fields_of, idea_of
from backtest.explorer.conditions import Choice
from tests.explorer.hostile import COLUMN, TEXT


@pytest.mark.parametrize(
    ("sql", "parts"),
    [
        ("", []),
        ("a and b AND c", ["a", "b", "c"]),
        ("a BETWEEN 1 AND 2 AND b", ["a BETWEEN 1 AND 2", "b"]),
        ("a AND b OR c", ["a AND b OR c"]),
        ("(a OR b) AND NOT (c AND d)", ["(a OR b)", "NOT (c AND d)"]),
        ("CASE WHEN a AND b THEN c END AND d", ["CASE WHEN a AND b THEN c END", "d"]),
        ("a = 'x'' AND y' AND \"b AND c\"", ["a = 'x'' AND y'", '"b AND c"']),
        ("a -- or b\nAND c /* AND d */", ["a", "c"]),
    ],
)
def test_a_filter_is_split_only_at_its_outermost_ands(sql, parts):
    assert conditions.split(sql) == parts


def test_a_columns_controls_read_and_replace_only_their_own_conditions(runs):
    bench = backtest.workbench(runs / "model")
    sql = "dti >= -1.5 AND (dti < 9 OR grade = 'A') AND dti < 20"
    assert conditions.choice_for(bench, sql, "dti") == Choice(low="-1.5", high="20")
    assert conditions.choice_for(bench, sql, "grade") == Choice()
    changed = conditions.with_choice(bench, sql, "dti", Choice(high="15"))
    assert changed == "dti < 15 AND (dti < 9 OR grade = 'A')"

    either = conditions.with_choice(bench, "dti < 9 OR dti > 20", "grade", Choice(["A", "B"]))
    assert either == "(dti < 9 OR dti > 20) AND grade IN ('A', 'B')"

    for column, choice in (("purpose", Choice([TEXT, "car"])), (COLUMN, Choice(low="3"))):
        written = conditions.with_choice(bench, "", column, choice)
        assert conditions.choice_for(bench, written, column) == choice


@given(share=st.floats(1e-9, 1), price=st.floats(0.1, 2))
def test_an_address_gives_the_same_strategy_back(share, price):
    idea = backtest.Idea(filter="dti < 9", share=share, price=price, end="2015-03")
    assert idea_of(fields_of(idea)) == idea


def test_a_last_month_is_taken_whole():
    ends = [idea_of({"end": text}).end for text in ("2016-02", "2016-02-01")]
    assert ends == [date(2016, 2, 29), date(2016, 2, 1)]


def test_a_share_is_typed_in_percent():
    assert [idea_of({"share": text}).share for text in ("7", " 7 %", "")] == [0.07, 0.07, None]
