"""Estimates from made-up monthly returns, with no tape."""

import numpy as np

from backtest.portfolio.uncertainty import Estimate


def of_flows(flows, loans=100):
    invested = np.maximum(-flows, 0).sum(axis=1)
    return Estimate.of(flows, invested, np.full(len(flows), loans), first_month=0)


def lent_for_a_year(returns, lent=1.0, loans=100):
    """Money lent each month, which comes back a year later with that month's return."""
    months = len(returns)
    flows = np.eye(months, months + 12, 12) * (1 + returns[:, None]) - np.eye(months, months + 12)
    return of_flows(flows * np.reshape(lent, (-1, 1)), loans)


def correlated(rng, months, correlation, size=0.01):
    """Monthly noise of a standard deviation of `size`, each month correlated with the last."""
    apart = np.abs(np.subtract.outer(range(months), range(months)))
    return size * np.linalg.cholesky(correlation**apart) @ rng.standard_normal(months)


def lift(seed, months, correlation=0.4, edge=0.0, lent=1.0):
    rng = np.random.default_rng([seed, months])
    economy = 0.05 + np.cumsum(rng.normal(0, 0.005, months))
    ours = economy + edge + correlated(rng, months, correlation)
    return lent_for_a_year(ours, lent) - lent_for_a_year(economy, lent)
