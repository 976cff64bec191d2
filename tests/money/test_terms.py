import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtest.money.expected import expect
from backtest.money.terms import Repayment, Terms
from backtest.tape.economics import Economics


def loans(repayments, term, age=0, rate=0.12):
    count = len(repayments)
    return Terms(*(np.full(count, each) for each in (rate, term, age)), np.array(repayments))


def expected(terms, stop=0.0, prepay=0.0):
    shape = (terms.months_left.max(), len(terms))
    return expect(terms, np.full(shape, stop), np.full(shape, prepay), Economics())


def test_each_shape_pays_what_its_contract_says():
    level, interest_only, bullet = expected(loans(list(Repayment), term=3)).payments.T
    assert level == pytest.approx([0.340022] * 3, abs=1e-6)
    assert interest_only == pytest.approx([0.01, 0.01, 1.01])
    assert bullet == pytest.approx([0, 0, 1.03])


def test_a_seasoned_loan_pays_over_what_is_left_of_its_term():
    level, interest_only, bullet = expected(loans(list(Repayment), term=12, age=10)).payments.T
    assert level == pytest.approx([0.507512] * 2, abs=1e-6)
    assert interest_only == pytest.approx([0.01, 1.01])
    assert bullet == pytest.approx([0, 1.12])  # with the interest of all twelve months


def test_a_bullet_that_repays_early_pays_interest_to_that_month():
    cash = expected(loans([Repayment.BULLET], term=3), prepay=0.5).payments.ravel()
    assert cash == pytest.approx([0.5 * 1.01, 0.25 * 1.02, 0.25 * 1.03])


@given(st.integers(1, 40), st.integers(0, 45), st.floats(0, 0.2), st.floats(0, 0.2))
def test_without_interest_every_dollar_is_either_paid_or_abandoned(term, age, stop, prepay):
    cash = expected(loans(list(Repayment), term, age, rate=0.0), stop, prepay)
    assert (cash.payments + cash.abandoned).sum(axis=0) == pytest.approx(1)
