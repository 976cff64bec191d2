import numpy as np
import pytest
from scipy import stats

from backtest.portfolio.uncertainty import Bootstrap


def lent_for_a_year(returns):
    """A dollar lent each month, which comes back a year later with that month's return."""
    months = len(returns)
    return np.eye(months, months + 12, 12) * (1 + returns[:, None]) - np.eye(months, months + 12)


@pytest.mark.parametrize(("months", "blocks", "t"), [(12, 6, 2.571), (27, 9, 2.306)])
def test_normal_draws_give_the_interval_of_students_table(months, blocks, t):
    draws = stats.norm(0.05, 0.01).ppf(np.linspace(0, 1, 20_001)[1:-1])
    half = t * 0.01 * np.sqrt(blocks / (blocks - 1))
    interval = Bootstrap(months, 0).interval(draws)
    assert interval == pytest.approx((0.05 - half, 0.05 + half), abs=2e-5)


def test_draws_spread_as_the_mean_of_blocks_of_neighbouring_months_does():
    returns = 0.05 + np.cumsum(np.random.default_rng(0).normal(0, 0.002, 27))
    block_means = (returns + np.roll(returns, 1) + np.roll(returns, 2)) / 3
    draws = Bootstrap(27, 0).irrs(lent_for_a_year(returns))
    assert draws.mean() == pytest.approx(returns.mean(), abs=2e-4)
    assert draws.std() == pytest.approx(block_means.std() / np.sqrt(9), rel=0.07)


def test_a_gap_in_every_one_of_six_blocks_is_as_likely_as_six_coins_agreeing():
    pair = lent_for_a_year(np.full(12, 0.06)), lent_for_a_year(np.full(12, 0.05))
    assert Bootstrap(12, 0).p_value([pair]) == pytest.approx(2 / 2**6, abs=0.01)
    assert Bootstrap(12, 0).p_value([(pair[0], pair[0])]) == 1
