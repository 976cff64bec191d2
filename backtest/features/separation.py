"""How sharply a column's values tell bad loans from their peers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from backtest.months import Array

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
        return cls(_by_size(column.to_physical().cast(pl.Float64).to_numpy(), most), ordered=True)


def _by_size(values: Array, most: int) -> Array:
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return np.full(len(values), MISSING)
    edges = known[np.linspace(0, len(known) - 1, most + 1).astype(int)]
    # A value that fills much of the column gets its own group, which keeps a spike of zeros apart.
    above_spikes = np.nextafter(edges[1:][edges[1:] == edges[:-1]], np.inf)
    tails = known[(np.array(TAILS) * len(known)).astype(int)]
    cuts = np.unique(np.concatenate([edges[:-1], above_spikes, tails]))
    return np.where(np.isnan(values), MISSING, np.searchsorted(cuts, values, "right"))


def _by_word(column: pl.Series, most: int) -> Array:
    words = column.alias("word").to_physical() if column.dtype == pl.Enum else column.alias("word")
    common = words.drop_nulls().value_counts().sort("count", "word").tail(2 * most)["word"]
    numbers = range(RARE + 1, RARE + 1 + len(common))
    if not numbers:
        return np.full(len(words), MISSING)
    groups = words.replace_strict(common, numbers, default=RARE, return_dtype=pl.Int64)
    return np.where(words.is_null().to_numpy(), MISSING, groups.fill_null(MISSING).to_numpy())


@dataclass(frozen=True)
class Counts:
    """The bad and the good loans of each set of peers (rows) in each group (columns)."""

    bad: Array
    good: Array

    @classmethod
    def of(cls, groups: Array, sets: Array, bad: Array) -> Self:
        """From each loan's group, its set, and whether it is bad."""
        shape = (2, sets.max() + 1, groups.max() + 1)
        cells = np.ravel_multi_index((bad, sets, groups), shape)
        good_loans, bad_loans = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        return cls(bad_loans.astype(float), good_loans.astype(float))

    def __getitem__(self, part: slice | tuple[slice, slice]) -> "Counts":
        return Counts(self.bad[part], self.good[part])

    @cached_property
    def pairs(self) -> Array:
        """Pairs of peers, by the bad one's group and the good one's. Van Elteren's weights."""
        loans = self.bad.sum(axis=1) + self.good.sum(axis=1)
        return (self.bad / (loans + 1)[:, None]).T @ self.good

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
        other_bad = self.bad.sum(axis=1, keepdims=True) - self.bad
        other_good = self.good.sum(axis=1, keepdims=True) - self.good
        loans = np.maximum(self.bad + self.good + other_bad + other_good, 1)
        riskier = self.bad * other_good / loans
        safer = self.good * other_bad / loans
        spread = (self.bad + other_good + 1) * safer + (self.good + other_bad + 1) * riskier
        error = np.sqrt(limit * (spread / loans).sum(axis=0)).clip(np.finfo(float).eps)
        over = (riskier - limit * safer).sum(axis=0) / error
        under = (safer - limit * riskier).sum(axis=0) / error
        return over, under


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
