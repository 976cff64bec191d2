"""How sharply a column's values tell bad loans from their peers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tables.cells import codes

MISSING = 0  # the group of empty cells
RARE = 1  # the group of a text's uncommon values
FEWEST_BANDS = 6
MOST_BANDS = 24
DEFAULTS_IN_A_BAND = 10
FOLDS = 5
TAILS = (0.01, 0.99)  # cut off as bands of their own, since a partial leak shows there first


@dataclass(frozen=True)
class Auc:
    """The chance that a bad loan ranks as riskier than a peer, with ties counting half."""

    value: float
    pairs: float  # weighted, so that each bad loan counts up to once

    def error_at(self, auc: float) -> float:
        """The standard error, if the true AUC were this one."""
        return float(np.sqrt(auc * (1 - auc) / (3 * self.pairs))) if self.pairs else np.inf


@dataclass(frozen=True)
class Groups:
    """A column's values in bands, or a text's commonest values."""

    of_loan: Array
    ordered: bool

    @classmethod
    def of(cls, column: pl.Series, defaults: int) -> Self:
        """With as many groups as this many defaults can fill."""
        most = int(np.clip(defaults // DEFAULTS_IN_A_BAND, FEWEST_BANDS, MOST_BANDS))
        if column.dtype in (pl.String, pl.Enum, pl.Categorical):
            return cls(_by_word(column, most), ordered=False)
        numbers = column if column.dtype.is_float() else column.to_physical().cast(pl.Float64)
        return cls(_by_size(numbers.to_numpy(), most), ordered=True)


def _by_size(values: Array, most: int) -> Array:
    known = np.sort(values)[: len(values) - np.count_nonzero(np.isnan(values))]
    if not len(known):
        return np.full(len(values), MISSING)
    edges = known[np.linspace(0, len(known) - 1, most + 1).astype(int)]
    # A value that fills much of the column gets its own group, which keeps a spike of zeros apart.
    above_spikes = np.nextafter(edges[1:][edges[1:] == edges[:-1]], np.inf)
    tails = known[(np.array(TAILS) * len(known)).astype(int)]
    cuts = np.unique(np.concatenate([edges[:-1], above_spikes, tails]))
    # A NaN reaches no cut, and so is MISSING. So few cuts are sooner counted than searched.
    reached: Array = (values >= cuts[:, None]).view(np.uint8).sum(axis=0, dtype=np.uint8)
    return reached


def _by_word(column: pl.Series, most: int) -> Array:
    words, places = codes(column)
    word = places.cast(pl.Int64).fill_null(len(words)).to_numpy()
    loans = np.bincount(word, minlength=len(words) + 1)[:-1]
    common = np.argsort(loans, kind="stable")[-2 * most :]
    common = common[loans[common] > 0]
    group_of_word = np.append(np.full(len(words), RARE), MISSING)
    group_of_word[common] = RARE + 1 + np.arange(len(common))
    return group_of_word[word]


@dataclass(frozen=True)
class Counts:
    """The bad and the good loans of each set of peers (rows) in each group (columns)."""

    bad: Array
    good: Array

    @classmethod
    def of(cls, groups: Array, sets: Array, bad: Array) -> Self:
        """From each loan's group, its set, and whether it is bad."""
        rows = int(sets.max()) + 1
        columns = int(groups.max()) + 1
        cells = (bad * rows + sets) * columns + groups
        loans = np.bincount(cells, minlength=2 * rows * columns).astype(float)
        good_loans, bad_loans = loans.reshape(2, rows, columns)
        return cls(bad_loans, good_loans)

    def __getitem__(self, part: slice | tuple[slice, slice]) -> "Counts":
        return Counts(self.bad[part], self.good[part])

    @cached_property
    def pairs(self) -> Array:
        """Pairs of peers, by the bad one's group and the good one's. Van Elteren's weights."""
        loans = _in_each_set(self.bad) + _in_each_set(self.good)
        return (self.bad * (1 / (loans + 1))).T @ self.good

    def auc_by_size(self) -> Auc:
        """Where a higher value is riskier. Loans with an empty cell are left out."""
        pairs = self[:, MISSING + 1 :].pairs
        return _auc(_won(pairs, np.arange(len(pairs))), pairs.sum())

    def auc_in_own_order(self) -> Auc:
        """Where groups rank by these very defaults, so that chance earns something too."""
        return _auc(_won(self.pairs, _risk(self.pairs)), self.pairs.sum())

    def auc_in_any_order(self) -> Auc:
        """Where groups rank by their defaults in other sets, so that chance earns nothing."""
        folds = [self[fold::FOLDS].pairs for fold in range(FOLDS)]
        won = sum(_won(fold, _risk(self.pairs - fold)) for fold in folds)
        return _auc(won, self.pairs.sum())

    def odds_beyond(self, limit: float) -> tuple[Array, Array]:
        """By how many standard errors each group's odds of default are over `limit` times the
        other groups', and under their share `1 / limit`: Mantel-Haenszel, with Sato's variance.
        """
        bad_loans = _in_each_set(self.bad)
        good_loans = _in_each_set(self.good)
        weight = 1 / np.maximum(bad_loans + good_loans, 1).T
        # Pairs of peers in which only the bad loan is of the group, and only the good one.
        riskier = self.bad * (good_loans - self.good)
        safer = self.good * (bad_loans - self.bad)
        (spread,) = (
            weight**2 @ ((self.bad - self.good) * (safer - riskier))
            + (weight**2 * (good_loans.T + 1)) @ safer
            + (weight**2 * (bad_loans.T + 1)) @ riskier
        )
        (as_riskier,) = weight @ riskier
        (as_safer,) = weight @ safer
        error = np.sqrt(limit * spread).clip(np.finfo(float).eps)
        over = (as_riskier - limit * as_safer) / error
        under = (as_safer - limit * as_riskier) / error
        return over, under


def _in_each_set(loans: Array) -> Array:
    """Each row's sum, as a column. A product is much faster than numpy's sum of short rows."""
    return loans @ np.ones((loans.shape[1], 1))


def _risk(pairs: Array) -> Array:
    """The share of each group's pairs in which it holds the bad loan, drawn towards a half."""
    as_bad = pairs.sum(axis=1)
    as_good = pairs.sum(axis=0)
    return (as_bad + 1) / (as_bad + as_good + 2)


def _won(pairs: Array, risk: Array) -> float:
    credit = (np.sign(risk[:, None] - risk[None, :]) + 1) / 2
    return float((pairs * credit).sum())


def _auc(won: float, pairs: float) -> Auc:
    return Auc(won / pairs if pairs else 0.5, float(pairs))
