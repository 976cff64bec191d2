"""Scores that fit the outcomes better than chance allows, as they were fitted to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tape.core import DEFAULTED, Tape

PROBED_LOANS = 20_000
LEAST_DEFAULTS = 50
FIT_BY_CHANCE = 1e-5  # how seldom honest scores may fit so well
MOST_COLUMNS = 12
LEAST_SHARE = 0.02  # of loans, for a value to count
LEAST_NEW = 0.05  # the share of a column's variance that earlier columns must leave
LEAST_BALANCED = 3
HONEST_ERROR = 0.7  # in standard errors: a model that keeps correcting itself may be under 1
LEAST_DETAIL = 0.01  # of the scores' variance, beyond the columns' trend
MOST_WORTH = 1.25  # of that detail, as a multiple of what the scores claim or their trend earns
TREND_OF_A_FORECAST = (0.5, 2.5)  # what its trend earns, if a score is meant as a probability
MOST_LOANS = 200_000
STANDARD_ERRORS = 3.5
NEWTON_STEPS = 8
SUREST = 1e-6  # the probability nearest to 0 or 1


def fitted_in_sample(tape: Tape, used: pl.Series, scores: pl.Series) -> str | None:
    """What shows that scores were fitted to the very loans that they score, if anything does.

    `used` has those of the `scores` that a run would use. Fitting makes the errors cancel along
    each column that the model saw, however mild it is, but only over all the loans that it saw.
    """
    scored = _Scored.of(tape, used)
    if scored is None:
        return None
    if scored.are_chances:
        terms = tape.listings["term_months"].to_numpy()[scored.rows].astype(int)
        vintages = tape.issue_months[scored.rows] * (terms.max() + 1) + terms
        loans = len(scored.rows)
        for count in (loans, loans // 2):  # a model is often fitted to the earlier loans
            part = slice(0, count, count // MOST_LOANS + 1)
            own = scored.columns[part], scored.values[part], scored.bad[part], vintages[part]
            if found := _memorised(*own):
                return found
    whole = _Scored.of(tape, scores) if scores.count() > used.count() else None
    if not any(each.errors_cancel for each in (scored, whole) if each):
        return None
    return (
        "has errors that cancel along the listing columns that it leans on, more exactly than "
        "luck allows, as when a model is fitted to the loans that it scores"
    )


@dataclass(frozen=True)
class _Scored:
    """The resolved loans that have a score. A chance is held as its log odds."""

    rows: Array
    bad: Array
    values: Array
    are_chances: bool
    columns: Array  # those that the scores lean on

    @classmethod
    def of(cls, tape: Tape, scores: pl.Series) -> Self | None:
        rows = np.flatnonzero(tape.resolved & scores.is_not_null().to_numpy())
        bad = tape.status[rows] == DEFAULTED
        values = scores.to_numpy()[rows].astype(float)
        if min(bad.sum(), (~bad).sum()) < LEAST_DEFAULTS or values.min() == values.max():
            return None
        are_chances = bool(values.min() >= 0 and values.max() <= 1)
        if are_chances:
            values = _log_odds(values.clip(SUREST, 1 - SUREST))
        return cls(rows, bad, values, are_chances, _leaned_on(tape, rows, values))

    @property
    def errors_cancel(self) -> bool:
        errors = _errors_along(self.columns, self.values, self.bad) / HONEST_ERROR
        return len(errors) >= LEAST_BALANCED and _chance_of_so_small(errors) < FIT_BY_CHANCE


def _memorised(columns: Array, log_odds: Array, bad: Array, vintages: Array) -> str | None:
    """Trees move each loan's score a little towards its own outcome, which then tells a lot.

    What an honest forecast adds to the columns' trend is worth at most what it claims to be.
    Loans are compared within a vintage, as both scores and resolved outcomes drift with age.
    """
    if min(bad.sum(), (~bad).sum()) < LEAST_DEFAULTS or not columns.size:
        return None
    vintages = np.unique(vintages, return_inverse=True)[1]
    loans = np.bincount(vintages)

    def within(values: Array) -> Array:
        return values - (np.bincount(vintages, values) / loans)[vintages]

    centred = within(log_odds)
    bend = np.square(columns[:, 0])  # a score may be any rising function of its main column
    columns = np.column_stack([within(column) for column in (*columns.T, bend)])
    trend = columns @ np.linalg.lstsq(columns, centred)[0]
    detail = centred - trend
    if detail.var() <= LEAST_DETAIL * centred.var():
        return None
    usual = _log_odds((np.bincount(vintages, bad) + bad.mean()) / (loans + 1))[vintages]
    terms = np.column_stack([np.ones(len(bad)), usual, trend, detail])
    chance, (*_, of_trend, of_detail) = _logistic(terms, bad)
    error = np.sqrt(np.linalg.pinv(_curvature(terms, chance))[-1, -1])
    least, most = TREND_OF_A_FORECAST
    too_telling = of_detail - STANDARD_ERRORS * error > MOST_WORTH * max(of_trend, 1)
    if not (too_telling and least < of_trend < most):
        return None
    return (
        "knows too much of single loans: where it departs from the listing columns' trend, the "
        f"log-odds of default move {of_detail:.1f} times as far as it says, as when a model is "
        "fitted to the loans that it scores"
    )


def _chance_of_so_small(errors: Array) -> float:
    """For standard normal errors: that the first few are this small together, or any few are."""
    from scipy import special

    counts = np.arange(1, len(errors) + 1)
    first = special.chdtr(counts, np.cumsum(np.square(errors)))
    each = special.erf(np.sort(np.abs(errors)) / np.sqrt(2))
    smallest = special.bdtrc(counts - 1, len(errors), each)
    return float(np.minimum(first, smallest)[LEAST_BALANCED - 1 :].min())


def _leaned_on(tape: Tape, rows: Array, scores: Array) -> Array:
    """The columns that best explain the scores, chosen one by one. Outcomes play no part."""
    every = len(rows) // PROBED_LOANS + 1
    features = tape.listings.select(tape.layout.features)
    probe = features[rows[::every]]
    candidates = list(_candidates(probe))
    left = _matrix(probe, candidates)
    left -= left.mean(axis=0)
    sizes = np.square(left).sum(axis=0)
    chosen = []
    for _ in range(MOST_COLUMNS):
        sizes_left = np.square(left).sum(axis=0)
        usable = np.flatnonzero(sizes_left > LEAST_NEW * sizes)
        if not len(usable):
            break
        explained = np.square(scores[::every] @ left)[usable] / sizes_left[usable]
        best = usable[explained.argmax()]
        chosen.append(candidates[best])
        left -= np.outer(left[:, best], left[:, best] @ left / sizes_left[best])
    return _matrix(features, chosen)[rows]


def _errors_along(columns: Array, scores: Array, bad: Array) -> Array:
    """The scores' errors, summed along what each column adds to those before it.

    For honest scores that miss nothing, these are independent and standard normal.
    """
    line = np.column_stack([np.ones(len(bad)), (scores - scores.mean()) / scores.std()])
    chance, _ = _logistic(line, bad)
    weight = np.sqrt(chance * (1 - chance))
    weighted = np.column_stack([line, columns - columns.mean(axis=0)]) * weight[:, None]
    products = weighted.T @ weighted
    sums = weighted.T @ ((bad - chance) / weight)
    sizes = products.diagonal().copy()
    errors = []
    for at, size in enumerate(sizes):
        size_left = products[at, at]
        if size_left <= LEAST_NEW * size:
            continue
        if at >= line.shape[1]:
            errors.append(sums[at] / np.sqrt(size_left))
        shares = products[at] / size_left
        sums = sums - shares * sums[at]
        products = products - np.outer(shares, products[at])
    return np.array(errors)


def _log_odds(chance: Array) -> Array:
    return np.log(chance / (1 - chance))


def _logistic(terms: Array, bad: Array) -> tuple[Array, Array]:
    """Each loan's fitted chance of default, and each term's slope. The first term is all ones."""
    slopes = np.zeros(terms.shape[1])
    slopes[0] = _log_odds(bad.mean())
    chance = np.full(len(bad), bad.mean())
    for _ in range(NEWTON_STEPS):
        slopes += np.linalg.lstsq(_curvature(terms, chance), terms.T @ (bad - chance))[0]
        chance = ((1 + np.tanh(terms @ slopes / 2)) / 2).clip(SUREST, 1 - SUREST)
    return chance, slopes


def _curvature(terms: Array, chance: Array) -> Array:
    return (terms.T * (chance * (1 - chance))) @ terms


def _candidates(features: pl.DataFrame) -> Iterator[pl.Expr]:
    """The features as a model would see them: numbers, and categories' common values."""
    least = LEAST_SHARE * len(features)
    for column in features:
        cells = pl.col(column.name)
        if column.dtype.is_numeric() and column.null_count() < len(column) / 2:
            if (column != column.median()).sum() >= least:
                yield cells.fill_null(column.median())
        elif column.dtype == pl.Enum:
            counts = column.alias("word").drop_nulls().value_counts().sort("word")
            for word in counts.filter(pl.col("count") >= least)["word"]:
                yield cells.eq_missing(word)


def _matrix(features: pl.DataFrame, columns: list[pl.Expr]) -> Array:
    if not columns:
        return np.empty((len(features), 0))
    named = (each.cast(pl.Float64).alias(str(at)) for at, each in enumerate(columns))
    return features.select(named).to_numpy(writable=True)
