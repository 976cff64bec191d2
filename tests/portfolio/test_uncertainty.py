import numpy as np
import pytest

from backtest.money.returns import irr
from backtest.portfolio.uncertainty import Bootstrap


def flows(returns):
    """A dollar lent each month, which comes back a year later with that month's return."""
    table = np.zeros((len(returns), len(returns) + 12))
    months = np.arange(len(returns))
    table[months, months], table[months, months + 12] = -1, 1 + returns
    return table


def winner_p_value(seed, edge=0.0):
    rng = np.random.default_rng(seed)
    economy = 0.05 + np.cumsum(rng.normal(0, 0.005, 36))
    rules = economy + rng.normal(0, 0.02, (20, 36)) + edge * (np.arange(20) == 0)[:, None]
    pairs = [(flows(rule), flows(economy)) for rule in rules]
    return Bootstrap(36, seed).p_value(pairs, int(rules.mean(axis=1).argmax()))


def test_the_best_of_many_lucky_rules_is_seldom_called_significant():
    assert sum(winner_p_value(seed) < 0.05 for seed in range(30)) <= 3


def test_a_planted_edge_is_found():
    assert all(winner_p_value(seed, edge=0.03) < 0.05 for seed in range(3))


def test_intervals_cover_the_true_rate_about_as_often_as_they_claim():
    bootstrap, rng = Bootstrap(48, 0), np.random.default_rng(0)
    intervals = [
        bootstrap.interval(bootstrap.irrs(flows(rng.normal(0.05, 0.03, 48)))) for _ in range(100)
    ]
    assert 88 <= sum(low <= 0.05 <= high for low, high in intervals) < 100


def test_a_steady_return_has_no_spread():
    steady = flows(np.full(24, 0.07))
    assert Bootstrap(24, 0).irrs(steady) == pytest.approx(irr(steady.sum(axis=0)), abs=1e-6)


def test_too_few_months_give_no_verdict():
    bootstrap, table = Bootstrap(6, 0), flows(np.full(6, 0.07))
    assert (
        bootstrap.interval(bootstrap.irrs(table)) is None
        and bootstrap.p_value([(table, table)]) is None
    )
