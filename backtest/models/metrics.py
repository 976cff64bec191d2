"""How well scores tell defaults from repaid loans. A default is the positive class."""

from dataclasses import dataclass

import numpy as np

from backtest.months import Array


def ratio(top: float, bottom: float) -> float | None:
    return float(top / bottom) if bottom else None


@dataclass(frozen=True)
class Ranking:
    """The sorted scores of each class."""

    bad: Array
    good: Array

    @classmethod
    def of(cls, scores: Array, defaulted: Array) -> "Ranking":
        return cls(np.sort(scores[defaulted]), np.sort(scores[~defaulted]))

    @property
    def auc(self) -> float | None:
        """The chance that a default outscores a repaid loan, with ties counting half."""
        below, up_to = (
            np.searchsorted(self.good, self.bad, side).sum() for side in ("left", "right")
        )
        return ratio((below + up_to) / 2, len(self.bad) * len(self.good))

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

    def roc(self, points: int = 50) -> list[tuple[float, float]]:
        """False and true positive rates, from flagging nothing to flagging all."""
        if not (len(self.bad) and len(self.good)):
            return []
        cuts = np.unique(self.good[np.linspace(0, len(self.good) - 1, points).astype(int)])[::-1]
        rates = (
            1 - np.searchsorted(scores, cuts) / len(scores) for scores in (self.good, self.bad)
        )
        return [
            (0.0, 0.0),
            *zip(*(rate.round(4).tolist() for rate in rates), strict=True),
            (1.0, 1.0),
        ]


def confusion(flagged: Array, defaulted: Array) -> dict[str, float | None]:
    true_negative, false_positive, false_negative, true_positive = np.bincount(
        2 * defaulted.astype(np.int8) + flagged, minlength=4
    ).tolist()
    bad, good = true_positive + false_negative, true_negative + false_positive
    return {
        "false_negative_rate": ratio(false_negative, bad),
        "false_positive_rate": ratio(false_positive, good),
        "sensitivity": ratio(true_positive, bad),
        "specificity": ratio(true_negative, good),
        "true_positives": true_positive,
        "false_positives": false_positive,
        "true_negatives": true_negative,
        "false_negatives": false_negative,
    }
