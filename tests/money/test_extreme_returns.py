import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import backtest
from backtest.money.returns import irr, monthly_log_rate
from tests.estimates import of_flows
from tests.tapes import frame, loan

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@given(back=st.floats(0.01, 1e9), months=st.integers(1, 600), idle=st.integers(0, 3000))
def test_one_payment_has_the_rate_of_its_growth(back, months, idle):
    flows = np.zeros(2 * idle + months + 1)
    flows[[idle, idle + months]] = -1000, back
    assert monthly_log_rate(flows) == pytest.approx(np.log(back / 1000) / months, abs=1e-11)


@pytest.mark.parametrize("flows", [[-100, 0, 0], [-100, -50], [-100, 3, -100]])
def test_losing_everything_is_minus_100_percent(flows):
    assert irr(np.array(flows, float)) == -1


def test_flows_that_cancel_have_no_rate():
    assert irr(np.array([0.3 - 0.1 - 0.2, 0])) is None


def test_a_loan_that_defaults_after_one_payment_has_a_rate():
    result = backtest.run("buy-all", frame(loan(1, "Jan-2015", "Charged Off", "Feb-2015", 106.62)))
    assert result.irr == pytest.approx((0.99 * 106.62 / 1200) ** 12 - 1, abs=1e-14)


def vintages(back):
    """Each month lends 100 and gets `back` a month later, in a book of fifty years."""
    flows = np.zeros((len(back), 600))
    for month, dollars in enumerate(back):
        flows[month, month : month + 2] = -100, dollars
    return flows


@pytest.mark.parametrize("back", [0, 5, 60, 300])
def test_alike_months_give_an_interval_at_their_own_extreme_rate(back):
    estimate = of_flows(vintages([back] * 24))
    rate = (back / 100) ** 12 - 1
    assert estimate.interval() == pytest.approx((rate, rate), rel=1e-3)
    assert (estimate - estimate).p_value() == 1
