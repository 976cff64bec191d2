"""How well scores tell defaults from repaid loans. A default is the positive class."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from backtest.months import Array

ROC_POINTS = 50
ROC_DECIMALS = 4
RADIX_BYTES = 2  # numpy's stable sort takes linear time on numbers this narrow
Side = Literal["left", "right"]
SIDES: tuple[Side, Side] = ("left", "right")


def ratio(top: float, bottom: float) -> float | None:
    """`top` over `bottom`, or None where `bottom` is zero."""
    return float(top / bottom) if bottom else None


@dataclass(frozen=True)
class Ranking:
    """The sorted scores of each class. A good loan may count for less than a whole one."""

    bad: Array
    good: Array
    weight_before: Array  # of the good loans before each place in `good`, and then of them all

    @classmethod
    def of(cls, scores: Array, defaulted: Array, weights: Array | None = None) -> "Ranking":
        """From a score for each loan (higher is riskier), and whether the loan defaulted.

        `weights` is what each loan counts for if it is good. A default always counts in full.
        """
        bad = np.sort(scores.compress(defaulted))
        if weights is None:
            good = np.sort(scores.compress(~defaulted))
            return cls(bad, good, np.arange(len(good) + 1))
        counted = np.flatnonzero(~defaulted & (weights > 0))
        good = scores[counted]
        order = np.argsort(good, kind="stable" if good.itemsize <= RADIX_BYTES else None)
        weight_before = np.zeros(len(good) + 1)
        np.cumsum(weights[counted[order]], out=weight_before[1:])
        return cls(bad, good[order], weight_before)

    def _good_below(self, scores: Array, side: Side) -> Array:
        """The weight of the good loans below each score. On the right side, ties are among them."""
        return self.weight_before[np.searchsorted(self.good, scores, side)]

    @cached_property
    def _good_below_defaults(self) -> list[Array]:
        """For each of SIDES, and each distinct score of a default."""
        scores, _ = self._distinct_bad
        return [self._good_below(scores, side) for side in SIDES]

    @cached_property
    def _distinct_bad(self) -> tuple[Array, Array]:
        """The defaults' scores, each once, and how many defaults have each."""
        is_first = np.ones(len(self.bad), bool)
        is_first[1:] = self.bad[1:] != self.bad[:-1]
        firsts = np.flatnonzero(is_first)
        return self.bad[firsts], np.diff(firsts, append=len(self.bad))

    @property
    def auc(self) -> float | None:
        """The chance that a default outscores a good loan, with ties counting half."""
        _, defaults = self._distinct_bad
        below, below_or_tied = ((each * defaults).sum() for each in self._good_below_defaults)
        return ratio((below + below_or_tied) / 2, len(self.bad) * self.weight_before[-1])

    @property
    def ks(self) -> float | None:
        """The widest gap between the two classes' cumulative shares."""
        if not (len(self.bad) and len(self.good)):
            return None
        _, defaults = self._distinct_bad
        up_to = np.cumsum(defaults)
        gaps = (
            good / self.weight_before[-1] - bad / len(self.bad)
            for good, bad in zip(self._good_below_defaults, (up_to - defaults, up_to), strict=True)
        )
        return float(max(np.abs(gap).max() for gap in gaps))

    def roc(self, points: int = ROC_POINTS) -> list[tuple[float, float]]:
        """False and true positive rates, from flagging nothing to flagging all."""
        if not (len(self.bad) and len(self.good)):
            return []
        spaced = np.linspace(0, len(self.good) - 1, points).astype(int)
        cuts = np.unique(self.good[spaced])[::-1]
        good_flagged = 1 - self._good_below(cuts, "left") / self.weight_before[-1]
        bad_flagged = 1 - np.searchsorted(self.bad, cuts) / len(self.bad)
        rates = np.column_stack([good_flagged, bad_flagged]).round(ROC_DECIMALS)
        return [(0.0, 0.0), *map(tuple, rates.tolist()), (1.0, 1.0)]


def auc_within_month(
    month: Array, scores: Array, defaulted: Array, weights: Array | None = None
) -> float | None:
    """The mean of each issue month's AUC, weighted by loans: a vintage's level cannot help it.

    The loans are in order of `month`. `weights` are as for a Ranking, and weigh the months too.
    """
    edges = [0, *(np.flatnonzero(np.diff(month)) + 1), len(month)]
    weighted = 0.0
    loans = 0.0
    for start, stop in pairwise(edges):
        own_weights = None if weights is None else weights[start:stop]
        auc = Ranking.of(scores[start:stop], defaulted[start:stop], own_weights).auc
        if auc is not None:
            size = stop - start if own_weights is None else own_weights.sum()
            weighted += auc * size
            loans += size
    return ratio(weighted, loans)


@dataclass(frozen=True, kw_only=True)
class Confusion:
    """Four fractions, each None where its class has no loans, and four counts of loans."""

    false_negative_rate: float | None
    false_positive_rate: float | None
    sensitivity: float | None  # the share of defaults that were flagged
    specificity: float | None  # the share of repaid loans that were not
    true_positives: int
    false_positives: int
    true_negatives: int
    false_negatives: int


def confusion(flagged: Array, defaulted: Array, weights: Array | None = None) -> Confusion:
    """How predicted defaults compare with real ones.

    `weights` are as for a Ranking. The counts are then rounded, but the rates are not.
    """
    is_good = np.logical_not(defaulted)

    def counted(loans: Array) -> float:
        return int(np.count_nonzero(loans)) if weights is None else float((weights * loans).sum())

    bad = int(np.count_nonzero(defaulted))
    good = counted(is_good)
    true_positive = int(np.count_nonzero(np.logical_and(flagged, defaulted)))
    false_positive = counted(np.logical_and(flagged, is_good))
    false_negative = bad - true_positive
    true_negative = good - false_positive
    return Confusion(
        false_negative_rate=ratio(false_negative, bad),
        false_positive_rate=ratio(false_positive, good),
        sensitivity=ratio(true_positive, bad),
        specificity=ratio(true_negative, good),
        true_positives=true_positive,
        false_positives=round(false_positive),
        true_negatives=round(true_negative),
        false_negatives=false_negative,
    )
