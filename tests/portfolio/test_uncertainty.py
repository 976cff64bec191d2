"""Luck among months. `test_doubt.py` has the error in the projection."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtest.portfolio.doubt import Doubt
from backtest.portfolio.tries import independent_tries
from tests.estimates import correlated, lent_for_a_year, lift


@pytest.mark.parametrize(("months", "growth"), [(18, 1), (42, 1), (42, 1.08)])
def test_correlated_months_with_no_edge_are_seldom_called_significant(months, growth):
    lent = growth ** np.arange(months)
    intervals = [lift(seed, months, lent=lent).interval() for seed in range(200)]
    assert 1 <= sum(not low <= 0 <= high for low, high in intervals) <= 14


def test_an_edge_as_large_as_the_monthly_noise_is_found_in_three_and_a_half_years():
    assert sum(lift(seed, 42, edge=0.01).interval()[0] > 0 for seed in range(100)) >= 80


def test_buying_more_in_the_better_months_is_no_edge():
    economy = np.linspace(0, 0.08, 42)
    gap = lent_for_a_year(economy, lent=np.arange(42) >= 20) - lent_for_a_year(economy)
    assert gap.value == gap.timing == pytest.approx(0.02, abs=0.003)
    assert gap.interval() == pytest.approx((0, gap.value)) and gap.p_value() > 0.99


def test_intervals_cover_the_true_rate_about_as_often_as_they_claim():
    rng = np.random.default_rng(0)
    rates = (lent_for_a_year(0.05 + correlated(rng, 36, 0.4, size=0.03)) for _ in range(200))
    assert 186 <= sum(low <= 0.05 <= high for low, high in (r.interval() for r in rates)) < 200


@given(
    seed=st.integers(0, 1000),
    edge=st.floats(-0.03, 0.03),
    tries=st.floats(1, 300),
    overall=st.floats(-0.02, 0.02),
    lean=st.floats(-0.005, 0.005),
)
def test_the_verdict_and_the_interval_agree(seed, edge, tries, overall, lean):
    doubt = replace(Doubt.none(), overall=overall, overall_spread=0.25, lean=lean)
    gap = replace(lift(seed, 24, edge=edge), doubt=doubt)
    low, high = gap.interval(tries)
    assert (gap.p_value(tries) < 0.05) == (not low <= 0 <= high)


def test_a_gap_whose_interval_ends_at_zero_has_a_p_value_of_five_percent():
    gap = lift(0, 30)
    low, _ = gap.interval()
    assert replace(gap, value=gap.value - low).p_value() == pytest.approx(0.05)


def test_unrelated_strategies_count_in_full_and_copies_once():
    unrelated = [lift(seed, 60, correlation=0) for seed in range(10)]
    assert 8 < independent_tries(unrelated) <= 10
    assert independent_tries([unrelated[0]] * 10) == pytest.approx(1, abs=0.1)


def test_the_best_of_many_lucky_rules_is_seldom_called_significant():
    def winner_is_significant(seed):
        gaps = [lift(20 * seed + at, 36) for at in range(10)]
        return max(gaps, key=lambda gap: gap.value).p_value(independent_tries(gaps)) < 0.05

    assert sum(map(winner_is_significant, range(30))) <= 2


def test_a_steady_return_has_no_spread():
    assert lent_for_a_year(np.full(24, 0.07)).interval() == pytest.approx((0.07, 0.07))


def test_too_few_months_with_purchases_give_no_verdict():
    few = lent_for_a_year(np.linspace(0, 0.1, 24), lent=np.arange(24) < 11)
    gap = few - lent_for_a_year(np.full(24, 0.07))
    assert (few.interval(), gap.interval(), gap.p_value()) == (None, None, None)
