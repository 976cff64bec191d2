"""The returns of small portfolios, by drawing notes and their endings at random."""

import math

import numpy as np
import pytest
from scipy.sparse import csr_array

from tests.summary_oracle.months import HIGHEST_RATE, LOWEST_RATE
from tests.summary_oracle.projecting import MISSED_TO_RECOVERY, RECOVERY_RATE, SERVICE_FEE

SIZES = (25, 50, 100, 250, 500, 1000, 2000)
PERCENTILES = {"irr_p5": 5, "irr_p25": 25, "irr_median": 50, "irr_p75": 75, "irr_p95": 95}
PORTFOLIOS = 4000
THEIR_PORTFOLIOS = 2000
STANDARD_ERRORS = 4  # by which two sets of draws may differ
HALVINGS = 20


def sizing(notes):
    """Each figure is a range: what the same figure could be from other draws."""
    chances, flows = zip(*(each for note in notes for each in _endings(note.valued)), strict=True)
    chances = np.array(chances) / len(notes)
    flows = np.array(flows)
    months = np.flatnonzero(flows.any(axis=0))
    flows = flows[:, months[0] : months[-1] + 1]
    random = np.random.default_rng(0)
    rows = []
    for size in SIZES:
        if size <= len(notes):
            drawn = random.choice(len(flows), PORTFOLIOS * size, p=chances)
            portfolio = np.repeat(np.arange(PORTFOLIOS), size)
            held = csr_array((np.ones(len(drawn)), (portfolio, drawn)), (PORTFOLIOS, len(flows)))
            rows.append({"notes": size, **_figures(held @ flows)})
    return rows


def _endings(valued):
    """Each way in which a loan can end: its chance, and the loan's flows."""
    if not valued.loan.is_open:
        yield 1, valued.net
        return
    so_far = valued.realised.copy()
    for turn in valued.turns:
        stopped = so_far.copy()
        stopped[turn.month + MISSED_TO_RECOVERY] += RECOVERY_RATE * turn.owed
        yield turn.stops, stopped
        paid_off = so_far.copy()
        paid_off[turn.month] += turn.payoff - turn.payoff_fee
        yield turn.pays_off, paid_off
        so_far[turn.month] += turn.instalment * (1 - SERVICE_FEE)
    yield valued.turns[-1].goes_on, so_far


def _slack(share):
    """How far a share of the portfolios can differ between their draws and ours."""
    variance = max(share * (1 - share), 1 / THEIR_PORTFOLIOS)
    return STANDARD_ERRORS * math.sqrt(variance * (1 / PORTFOLIOS + 1 / THEIR_PORTFOLIOS))


def _figures(portfolios):
    irrs = _irrs(portfolios)
    figures = {}
    for name, percentile in PERCENTILES.items():
        share = percentile / 100
        low, high = np.quantile(irrs, [share - _slack(share), share + _slack(share)])
        figures[name] = pytest.approx((low + high) / 2, abs=(high - low) / 2)
    lost = float(np.mean(portfolios.sum(axis=1) < 0))
    return figures | {"chance_of_loss": pytest.approx(lost, abs=_slack(lost))}


def _irrs(portfolios):
    """The bisection of `oracle.irr`, for each row."""
    low = np.full(len(portfolios), LOWEST_RATE)
    high = np.full(len(portfolios), HIGHEST_RATE)
    by_month = portfolios.T.copy()
    for _ in range(HALVINGS):
        rate = (low + high) / 2
        growth = (1 + rate) ** (1 / 12)
        worth = 0
        for flows in by_month:
            worth = worth * growth + flows
        low = np.where(worth > 0, rate, low)
        high = np.where(worth > 0, high, rate)
    return rate
