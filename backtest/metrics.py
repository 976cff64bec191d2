"""How well scores tell defaults from repaid loans. A default is the positive class."""

from dataclasses import dataclass

import numpy as np

from backtest.months import Array

ROC_POINTS = 50
ROC_DECIMALS = 4


def ratio(top: float, bottom: float) -> float | None:
    """`top` over `bottom`, or None where `bottom` is zero."""
    return float(top / bottom) if bottom else None


@dataclass(frozen=True)
class Ranking:
    """The sorted scores of each class."""

    bad: Array
    good: Array

    @classmethod
    def of(cls, scores: Array, defaulted: Array) -> "Ranking":
        """From a score for each loan (higher is riskier), and whether the loan defaulted."""
        return cls(np.sort(scores[defaulted]), np.sort(scores[~defaulted]))

    @property
    def auc(self) -> float | None:
        """The chance that a default outscores a repaid loan, with ties counting half."""
        below = np.searchsorted(self.good, self.bad, "left").sum()
        below_or_tied = np.searchsorted(self.good, self.bad, "right").sum()
        return ratio((below + below_or_tied) / 2, len(self.bad) * len(self.good))

    @property
    def ks(self) -> float | None:
        """The widest gap between the two classes' cumulative shares."""
        if not (len(self.bad) and len(self.good)):
            return None
        gaps = (
            np.searchsorted(self.good, self.bad, side) / len(self.good)
            - np.searchsorted(self.bad, self.bad, side) / len(self.bad)
            for side in ("left", "right")
        )
        return float(max(np.abs(gap).max() for gap in gaps))

    def roc(self, points: int = ROC_POINTS) -> list[tuple[float, float]]:
        """False and true positive rates, from flagging nothing to flagging all."""
        if not (len(self.bad) and len(self.good)):
            return []
        spaced = np.linspace(0, len(self.good) - 1, points).astype(int)
        cuts = np.unique(self.good[spaced])[::-1]

        def share_flagged(scores: Array) -> list[float]:
            return (1 - np.searchsorted(scores, cuts) / len(scores)).round(ROC_DECIMALS).tolist()

        between = zip(share_flagged(self.good), share_flagged(self.bad), strict=True)
        return [(0.0, 0.0), *between, (1.0, 1.0)]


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


def confusion(flagged: Array, defaulted: Array) -> Confusion:
    """How predicted defaults compare with real ones."""
    bad = int(np.count_nonzero(defaulted))
    good = len(defaulted) - bad
    true_positive = int(np.count_nonzero(np.logical_and(flagged, defaulted)))
    false_positive = int(np.count_nonzero(flagged)) - true_positive
    false_negative = bad - true_positive
    true_negative = good - false_positive
    return Confusion(
        false_negative_rate=ratio(false_negative, bad),
        false_positive_rate=ratio(false_positive, good),
        sensitivity=ratio(true_positive, bad),
        specificity=ratio(true_negative, good),
        true_positives=true_positive,
        false_positives=false_positive,
        true_negatives=true_negative,
        false_negatives=false_negative,
    )
