from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from backtest.money.amortisation import balance_after, instalment, mean_principal_delay
from backtest.money.expected import expect
from backtest.money.returns import irr
from backtest.money.terms import Terms
from backtest.money.yields import Yields
from backtest.tape.economics import Economics
from tests import oracle

FREE = SimpleNamespace(
    service_fee=0, annual_fee=0, recovery_rate=0, default_delay_months=5, recovery_delay_months=6
)


def test_instalments_match_published_tables():
    payments = instalment(
        np.array([5000, 100_000, 1200]), np.array([0.1065, 0.06, 0]), np.array([36, 360, 12])
    )
    assert payments.round(2).tolist() == [162.87, 599.55, 100]


@given(st.floats(0.01, 0.4), st.integers(1, 60))
def test_closed_forms_match_a_schedule(rate, months):
    owed, level, weighted = 1000, instalment(1000, np.array(rate), 60), 0
    for month in range(months):
        principal = level - owed * rate / 12
        owed, weighted = owed - principal, weighted + principal * month
    assert balance_after(1000, rate, level, months) == pytest.approx(owed, abs=1e-6)
    assert mean_principal_delay(np.array(rate), months) == pytest.approx(
        weighted / (1000 - owed), abs=1e-6
    )


def test_irr_of_a_mortgage_is_its_effective_rate():
    assert irr(np.array([-100_000, *[599.5505] * 360])) == pytest.approx(1.005**12 - 1, abs=1e-7)


def test_irr_of_a_heavy_loss():
    assert irr(np.array([-100.0, *[0] * 11, 5])) == pytest.approx(-0.95)


@pytest.mark.parametrize("flows", [[0, 0], [5, 5], [-100, 300, -250]])
def test_irr_is_none_where_no_rate_exists(flows):
    assert irr(np.array(flows, float)) is None


def test_expected_cash_of_a_two_month_loan_worked_by_hand():
    # At no interest, half is due each month. 10% stop each month, and 20% of payers prepay.
    hazards = np.full((2, 1), 0.1), np.full((2, 1), 0.2)
    expected = expect(Terms.new(np.array([0.0]), np.array([2])), *hazards, FREE)
    assert expected.payments.ravel() == pytest.approx([0.9 * 0.6, 0.72 * 0.9 * 0.5])
    assert expected.abandoned.ravel() == pytest.approx([0.1, 0.072 * 0.5])
    assert expected.p_default == pytest.approx([0.172])


@given(
    st.floats(0.03, 0.35), st.floats(0, 0.06), st.floats(0, 0.05), st.sampled_from([12, 60, 360])
)
@example(rate=0.1344, stop=0.06, prepay=0.0018, term=360)
def test_expected_return_is_the_irr_of_the_expected_cash(rate, stop, prepay, term):
    costs = SimpleNamespace(**vars(FREE) | {"service_fee": 0.01, "recovery_rate": 0.1})
    rates, hazards = np.array([rate]), (np.full((term, 1), each) for each in (stop, prepay))
    expected = expect(Terms.new(rates, np.array([term])), *hazards, costs)
    flows = np.array([-1, *expected.payments.ravel() * 0.99, *[0] * 10])
    flows[11:] += 0.1 * expected.abandoned.ravel()  # 11 months after the last payment made
    found = Yields.of(expected, rates, costs)
    assert found.yearly_return[0] == pytest.approx(oracle.irr(flows), abs=1e-5)
    for price in (0.95, 1.05):
        exact = oracle.irr([-price, *flows[1:].tolist()])
        assert found.return_at(np.array(price))[0] == pytest.approx(exact, abs=1e-4)


def test_a_loans_yield_does_not_depend_on_how_long_others_take_to_settle():
    def yields(stops):
        rates = np.full(len(stops), 0.1344)
        stop = np.tile(stops, (360, 1))
        expected = expect(Terms.new(rates, np.full(len(stops), 360)), stop, 0 * stop, FREE)
        return np.array(list(vars(Yields.of(expected, rates, FREE)).values())).T.tolist()

    stops = [0.001, 0.06, 0.5, 1.0]
    assert yields(stops) == [yields([stop])[0] for stop in stops]


def test_a_prepayment_bears_no_fee_while_the_fee_is_capped():
    """Three interest-free loans over four months, each repaid in the second."""
    prepay = np.tile([[0.0], [1.0], [0.0], [0.0]], 3)
    costs = Economics(service_fee=0.01)
    expected = expect(
        Terms.new(np.zeros(3), np.full(3, 4)), 0 * prepay, prepay, costs, np.array([0, 1, 2])
    )
    assert expected.fees[1] == pytest.approx([0.0075, 0.0075, 0.0025])
