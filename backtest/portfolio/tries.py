"""How many chances luck had, when several strategies were tried."""

from collections.abc import Sequence

import numpy as np

from backtest.months import Array
from backtest.portfolio.uncertainty import LEVEL, NO_GAP, Estimate, aligned

DRAWS = 10_000


def independent_tries(gaps: Sequence[Estimate | None]) -> float:
    """How many unrelated gaps would be as likely as these to show a false one. Alike gaps are few.

    It is found by seeded draws of errors that are correlated as the gaps' own are.
    """
    from scipy.special import ndtr

    tested = [each for each in gaps if each and not each.too_few and abs(each.value) >= NO_GAP]
    if len(tested) <= 1:
        return 1.0
    grades = sorted({grade for each in tested for grade in each.doubt.by_grade})
    errors = np.array([_errors(each, grades) for each in aligned(tested)])
    sizes = np.linalg.norm(errors, axis=1, keepdims=True)
    errors /= np.where(sizes > 0, sizes, 1)
    variances, directions = np.linalg.eigh(errors @ errors.T)
    draws = np.random.default_rng(0).standard_normal((len(tested), DRAWS))
    correlated = (directions * np.sqrt(np.maximum(variances, 0))) @ draws
    bar = np.quantile(np.abs(correlated).max(axis=0), 1 - LEVEL)
    if not bar:
        return 1.0
    level_for_each = 2 * ndtr(-bar)
    tries = np.log1p(-LEVEL) / np.log1p(-level_for_each)
    return float(np.clip(tries, 1, len(tested)))


def _errors(estimate: Estimate, grades: list[str]) -> Array:
    """A standard deviation from each independent source of error."""
    doubt = estimate.doubt
    by_month = estimate.shares - estimate.shares.sum() * estimate.volumes.money
    by_month *= estimate.luck.size / (np.linalg.norm(by_month) or 1)
    by_grade = [doubt.by_grade.get(grade, 0) for grade in grades]
    return np.concatenate(
        [by_month, [doubt.overall * doubt.overall_spread], by_grade, doubt.by_loan]
    )
