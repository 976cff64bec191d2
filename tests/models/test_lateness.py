"""Learning from loans that are late, on mortgages whose months are spelled out."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import backtest
from backtest.config.learning import ModelSettings
from backtest.config.scenarios import Valuation
from backtest.models import lateness
from backtest.models.labels import Labels
from backtest.models.training import CENSORED, DEFAULT, PREPAYMENT
from backtest.months import first_day, month_of
from backtest.portfolio.book import Book
from tests.tape.test_fannie_mae_money import row

JANUARY = month_of(date(2010, 1, 1))
CODES = {"D": "09", "P": "01", "R": "06"}


def tape_of(lives):
    """A letter for each month from January 2010: months late, an ending, or a dot for no row."""
    rows = []
    for loan, life in enumerate(lives):
        for month, letter in enumerate(life, start=1):
            if letter in CODES:
                rows.append(row(month, 0, "XX", loan, code=CODES[letter]))
            elif letter != ".":
                rows.append(row(month, 120000, letter, loan))
    tape = backtest.load(pl.DataFrame([line.strip().split("|") for line in rows], orient="row"))
    # So few loans can look like a file whose open loans were removed.
    return replace(tape, outcomes=tape.outcomes.with_columns(unfinished=False))


def seen(tape, months):
    return Labels(tape, ModelSettings(), survival=True).at(first_day(JANUARY + months))


@pytest.fixture
def no_prior(monkeypatch):
    monkeypatch.setattr(lateness, "PRIOR_MOVES", 1e-9)


def test_the_chance_of_default_follows_the_roll_rates(no_prior):
    # From one month late, half roll on. From two, a third default, and a third do after a stay.
    tape = tape_of(["012D", "0122D", "012000", "010000", "01P", "010000", "000000"])
    chances = lateness.Spells(tape).default_chances(JANUARY + 6)
    assert chances[:3] == pytest.approx([0, 1 / 3, 2 / 3])


def test_with_no_late_loan_so_far_the_write_downs_give_the_chances():
    chances = lateness.Spells(tape_of(["0000"])).default_chances(JANUARY + 4)
    assert chances * (1 - 0.65) == pytest.approx([0, *[0.03, 0.1, 0.1, 0.1, 0.25, 0.25] * 2])


def test_a_loan_that_stays_a_month_behind_is_not_taken_for_one_that_has_just_stopped(no_prior):
    loans = seen(tape_of(["012D", "011110", "011111", "0111..", "000001"]), months=6)
    assert loans.likely_defaults == pytest.approx([1, 0, 0, 0, 1 / 4], abs=1e-6)


def test_loans_that_were_bought_late_do_not_raise_the_risk_of_current_ones():
    books = [Book.of(tape_of(["000000", *more]), None, Valuation()) for more in ([], ["345D"])]
    alone, beside = (book.expect(np.array([0])).p_default for book in books)
    assert beside == pytest.approx(alone)


def test_a_default_dates_from_its_spell_and_a_late_loan_is_part_of_one(no_prior):
    loans = seen(tape_of(["01012D", "012000", "000012", "0001P", "000000"]), months=6)
    assert loans.exposure.tolist() == [3, 5, 4, 4, 5]
    assert loans.event.tolist() == [DEFAULT, CENSORED, CENSORED, PREPAYMENT, CENSORED]
    assert loans.likely_defaults == pytest.approx([1, 0, 0.5, 0, 0])


def test_a_late_loan_is_valued_by_the_roll_rates(no_prior):
    book = Book.of(tape_of(["012D", "012000", "000012", "000000"]), None, Valuation())
    late, current = book.expect(np.array([2, 3])).abandoned[0]
    assert late == pytest.approx(0.5 + 0.5 * current)


@st.composite
def lives(draw):
    letters = ["0"]
    late = 0
    for move in draw(st.lists(st.sampled_from("cwwws."), min_size=1, max_size=9)):
        late = {"c": 0, "w": late + 1}.get(move, late)
        letters.append("." if move == "." else str(late))
    return "".join(letters) + draw(st.sampled_from(["", "", "D", "P", "R"]))


@settings(max_examples=8)
@given(st.lists(lives(), min_size=3, max_size=4), st.integers(3, 9))
@example(["011111", "0000...0"], 6)
@example(["01.....2D", "000.11222R", "0101233.P"], 6)
def test_later_rows_change_nothing_that_was_learned(lives, months):
    lives = ["0" * 12, *lives]
    whole = tape_of(lives)
    expected = seen(tape_of([life[:months] for life in lives]), months)
    for tape in (whole, whole.cut(first_day(JANUARY + months))):
        found = seen(tape, months)
        assert found.exposure.tolist() == expected.exposure.tolist()
        assert found.likely_defaults.tolist() == expected.likely_defaults.tolist()
