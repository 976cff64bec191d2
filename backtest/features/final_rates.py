"""A column that is the final default rate of a group of loans, such as those of a zip code.

Even a perfect forecast of a group's rate misses by the luck of who defaults. This one does not.
"""

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tape.core import DEFAULTED, Tape

BY_CHANCE = 1e-7  # how seldom an honest column may fit so well
LEAST_VALUES = 7
LEAST_VARIANCE = 2.0  # of a value's count of defaults, for its error to be near normal
MOST_NOISE_LEFT = 0.4  # as a share of the variance that luck gives
PROBED_LOANS = 20_000


def final_rates(tape: Tape, column: pl.Series) -> str | None:
    """What shows that a number is the final default rate of the loans that share it, if so."""
    column = column.cast(pl.Float32)  # equal rates may differ in their last bits
    probe = column.drop_nulls().gather_every(column.count() // PROBED_LOANS + 1)
    if not LEAST_VALUES <= probe.n_unique() <= len(probe) / 2:
        return None
    loans = pl.DataFrame(
        {"value": column, "bad": tape.status == DEFAULTED, "resolved": tape.resolved}
    )
    # Groups of different sizes may share a value, so they are told apart where that is possible.
    loans = loans.with_columns(group=_category_behind(tape, column))
    totals = loans.group_by("value", "group").agg(pl.col("bad", "resolved").sum(), loans=pl.len())
    totals = totals.drop("group").drop_nulls().sort(pl.all())
    values, bad, *counts = totals.cast(pl.Float64).to_numpy().T
    for count in counts:
        if found := _too_close(values, bad, count):
            return (
                f"follows the final default rates of the loans that share its values ({found} "
                "groups) more closely than luck allows, so it was worked out from their outcomes"
            )
    return None


def _category_behind(tape: Tape, column: pl.Series) -> pl.Series | None:
    """A listing's category that alone decides the column's value, if there is one."""
    every = len(tape) // PROBED_LOANS + 1
    values = column.gather_every(every).alias("value")
    for category in tape.listings.select(pl.selectors.enum()):
        pairs = pl.DataFrame([category.gather_every(every).alias("word"), values]).drop_nulls()
        if len(pairs) > values.count() / 2 and pairs.n_unique() == pairs["word"].n_unique():
            return category
    return None


def _too_close(values: Array, bad: Array, loans: Array) -> int:
    """How many values are common enough to judge, if they fit too well. Else 0."""
    from scipy import special

    overall = bad.sum() / max(loans.sum(), 1)
    common = loans * overall * (1 - overall) >= LEAST_VARIANCE
    if common.sum() < LEAST_VALUES:
        return 0
    loans = loans[common]
    rates = bad[common] / loans
    terms = _curve(values[common], loans)
    weight = np.sqrt(loans)
    fitted = (terms @ np.linalg.lstsq(terms * weight[:, None], rates * weight)[0]).clip(0, 1)
    variance = loans * fitted * (1 - fitted)
    judged = variance >= LEAST_VARIANCE
    if judged.sum() < LEAST_VALUES:
        return 0
    freedom = judged.sum() - terms.shape[1]
    left = (np.square(loans * (rates - fitted))[judged] / variance[judged]).sum()
    at_first = (np.square(loans * (rates - overall))[judged] / variance[judged]).sum()
    explained = left < MOST_NOISE_LEFT * min(freedom, at_first)
    return int(judged.sum()) if explained and special.chdtr(freedom, left) < BY_CHANCE else 0


def _curve(values: Array, loans: Array) -> Array:
    """The terms of a parabola, and those that undo a pull of small groups towards the mean."""
    scaled = (values - values.mean()) / values.std()
    return np.column_stack([np.ones(len(values)), scaled, scaled**2, 1 / loans, scaled / loans])
