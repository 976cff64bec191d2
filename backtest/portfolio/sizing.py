"""How widely the returns of a few notes spread, when they are drawn at random from the picks.

Notes are drawn with replacement. Drawn without, the spread would shrink to nothing as the size
neared the number of picks, and holding them all would look free of risk.
"""

from dataclasses import dataclass

import numpy as np

from backtest.money.returns import bracket, monthly_log_rate
from backtest.months import Array
from backtest.portfolio.endings import worth_of_endings
from backtest.portfolio.notes import Notes
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool

SIZES = (25, 50, 100, 250, 500, 1000, 2000)
BUNDLE = 25  # notes; every size is made of whole bundles
PORTFOLIOS = 2000  # of each size
SAMPLE = 10_000  # notes that stand for all the picks
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
# Monthly log rates either side of the picks' own, closest near it, at which portfolios are valued.
OFFSETS = 0.4 * np.sinh(np.linspace(-5, 5, 33)) / np.sinh(5)
FURTHEST_CENTRE = 0.4
ROUNDING_NOISE = 1e-9  # of the money put in


@dataclass(frozen=True)
class Size:
    """Percentiles of the IRR of portfolios of so many notes, and the share that lost money."""

    notes: int
    irr_p5: float
    irr_p25: float
    irr_median: float
    irr_p75: float
    irr_p95: float
    chance_of_loss: float


def sizing(pool: Pool, seed: int) -> list[Size]:
    """A row for each size up to the number of picks: the strategy never found more notes."""
    sizes = [size for size in SIZES if size <= len(pool.rows)]
    if not sizes:
        return []
    flows = (pool.received + pool.valued("projected") - pool.invested).sum(axis=0)
    centre = float(np.clip(monthly_log_rate(flows) or 0, -FURTHEST_CENTRE, FURTHEST_CENTRE))
    log_rates = np.append(centre + OFFSETS, 0)  # the worth at no interest is the profit
    middle = np.average(np.arange(len(flows)), weights=np.abs(flows) + ROUNDING_NOISE)
    discount = np.exp(-np.outer(np.arange(len(flows)) - middle, log_rates))

    rng = np.random.default_rng(seed)
    notes = _sample(pool, log_rates, discount, rng)
    # The sample gives the spread. Its mean would add an error of its own, so the picks' is used.
    notes += flows @ discount / pool.dollars.sum() - notes.mean(axis=0)
    dealt = rng.permutation(PORTFOLIOS * BUNDLE) % SAMPLE
    bundles = sum(notes[each] for each in dealt.reshape(BUNDLE, PORTFOLIOS))

    rows = []
    worth = np.array(bundles)
    for size in range(BUNDLE, sizes[-1] + 1, BUNDLE):
        if size in sizes:
            irrs = _irrs(worth[:, :-1], log_rates[:-1], centre)
            lost = worth[:, -1] < -ROUNDING_NOISE * size
            p5, p25, median, p75, p95 = np.quantile(irrs, QUANTILES).tolist()
            rows.append(Size(size, p5, p25, median, p75, p95, float(lost.mean())))
        worth += np.take(bundles, rng.permutation(PORTFOLIOS), axis=0)
    return rows


def _sample(pool: Pool, log_rates: Array, discount: Array, rng: np.random.Generator) -> Array:
    """The worth at each rate of notes of a dollar, spread evenly over the picks' money."""
    order = np.argsort(pool.rows)
    money = np.cumsum(pool.dollars[order])
    marks = (np.arange(SAMPLE) + rng.random()) / SAMPLE * money[-1]
    rows, loan = np.unique(pool.rows[order[np.searchsorted(money, marks)]], return_inverse=True)
    notes = Notes(pool.book, Picks(rows, np.ones(len(rows))), "projected")

    runs = notes.runs
    ages = int((runs.age + runs.months).max(initial=0)) + 1
    by_age = np.exp(-np.outer(np.arange(ages), log_rates))
    at_issue = (runs.laid_out(len(rows), ages) @ by_age - 1)[loan]
    worth: Array = at_issue * discount[notes.issued[loan]]

    tails = notes.tails
    if len(tails.owner):
        is_open = pool.book.is_open[rows[loan]]
        tail = np.searchsorted(tails.owner, loan[is_open])
        endings = worth_of_endings(notes, tails.shape[tail], log_rates, rng)
        first_month = pool.book.unseen[rows[loan[is_open]]]
        worth[is_open] += tails.dollars[tail, None] * endings * discount[first_month]
    return worth


def _irrs(worth: Array, log_rates: Array, centre: float) -> Array:
    """Where each row's worth passes zero. A row that never does gets the end of the range."""
    step, found = bracket(worth, log_rates, centre)
    before, after = np.take_along_axis(worth, np.column_stack([step, step + 1]), axis=1).T
    part = before / np.where(found, before - after, np.inf)
    between = log_rates[step] + np.diff(log_rates)[step] * part
    beyond = np.where(before > 0, log_rates[-1], -np.inf)
    return np.expm1(12 * np.where(found, between, beyond))
