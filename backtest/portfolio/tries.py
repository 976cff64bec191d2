"""How many chances luck had, when several strategies were tried.

Luck is drawn many times over, with a seed for each source of error. Strategies that share their
errors are lucky in the same draws, so the best of them is hardly luckier than one alone. All that
need be kept of any number of strategies is the best luck in each draw.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from backtest.disk import digest
from backtest.months import Array
from backtest.portfolio.uncertainty import LEVEL, NO_GAP, Estimate

DRAWS = 10_000
SOURCES_KEPT = 1000  # months and grades whose draws are at hand


def independent_tries(gaps: Sequence[Estimate | None]) -> float:
    """How many unrelated gaps would be as likely as these to show a false one."""
    tested = [each for each in gaps if each and is_tested(each)]
    if len(tested) <= 1:
        return 1.0
    return tries_as_lucky(np.max([drawn_luck(each) for each in tested], axis=0), len(tested))


def is_tested(gap: Estimate) -> bool:
    """Whether a gap could be called more than luck."""
    return not gap.too_few and abs(gap.value) >= NO_GAP


def tries_as_lucky(best: Array, tested: int) -> float:
    """The unrelated tries whose best luck is as good as this, the best of so many `drawn_luck`."""
    from scipy.special import ndtr

    bar = float(np.quantile(best.astype(np.float64), 1 - LEVEL))
    if tested <= 1 or not bar:
        return 1.0
    level_for_each = 2 * ndtr(-bar)
    tries = np.log1p(-LEVEL) / np.log1p(-level_for_each)
    return float(np.clip(tries, 1, tested))


def drawn_luck(gap: Estimate) -> Array:
    """How far a gap is off in each draw, either way, in its own standard deviations."""
    doubt = gap.doubt
    by_month = gap.shares - gap.shares.sum() * gap.volumes.money
    by_month *= gap.luck.size / (np.linalg.norm(by_month) or 1)
    errors = {f"month {month}": error for month, error in enumerate(by_month, gap.first_month)}
    errors |= {f"grade {grade}": error for grade, error in doubt.by_grade.items()}
    errors["overall"] = doubt.overall * doubt.overall_spread
    size = np.linalg.norm([*errors.values(), *doubt.by_loan]) or 1

    drawn = np.zeros(DRAWS)
    for source, error in errors.items():
        drawn += error / size * _draws(source, 1)[0]
    if doubt.by_loan.any():
        drawn += (doubt.by_loan / size).astype(np.float32) @ _draws("loans", len(doubt.by_loan))
    return np.abs(drawn)


@lru_cache(SOURCES_KEPT)
def _draws(source: str, parts: int) -> Array:
    """Standard normal draws for each part of a source of error, the same whoever asks."""
    seed = int(digest(source.encode()), 16)
    return np.random.default_rng(seed).standard_normal((parts, DRAWS), np.float32)
