"""A model's measures over loans of every age, with each good loan weighed by its seasoning."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from backtest.metrics import Ranking, auc_within_month, confusion, ratio
from backtest.months import Array
from backtest.results.summary.model import AgeAdjusted, AgeAdjustedOverall

LEAST_SEASONING = 0.25  # below it, a lifetime figure would be over four times what has been seen


@dataclass(frozen=True, kw_only=True)
class Seasoned:
    """Scored loans in order of issue, open or not. Each array has a value for each loan."""

    month: Array
    seasoning: Array
    defaulted: Array  # so far
    p_default: Array
    lender_rank: Array
    flagged: Array
    probabilities: bool  # or else `p_default` only ranks

    @cached_property
    def _weights(self) -> Array | None:
        """None where every loan counts in full, which sorts faster."""
        return None if (self.seasoning == 1).all() else self.seasoning

    @cached_property
    def ours(self) -> Ranking:
        """The model's ranking."""
        return Ranking.of(self.p_default, self.defaulted, self._weights)

    @cached_property
    def lenders(self) -> Ranking:
        """The lender's ranking."""
        return Ranking.of(self.lender_rank, self.defaulted, self._weights)

    def measures(self) -> AgeAdjusted:
        """Those that are taken of any set of loans."""
        whole_lives = float(self.seasoning.sum())
        seasoning = ratio(whole_lives, len(self.seasoning))
        default_rate = None
        mean_p_default = None
        brier = None
        if seasoning is not None and seasoning >= LEAST_SEASONING:
            default_rate = min(int(self.defaulted.sum()) / whole_lives, 1.0)
            if self.probabilities:
                mean_p_default = float((self.seasoning * self.p_default).sum()) / whole_lives
                brier = float(np.clip(self._squared_error() / whole_lives, 0, 1))
        return AgeAdjusted(
            seasoning=seasoning,
            auc=self.ours.auc,
            lender_auc=self.lenders.auc,
            ks=self.ours.ks,
            brier=brier,
            mean_p_default=mean_p_default,
            default_rate=default_rate,
            **vars(confusion(self.flagged, self.defaulted, self._weights)),
        )

    def overall(self) -> AgeAdjustedOverall:
        """The `measures`, with the curves and the AUC within issue months."""
        within = auc_within_month(self.month, self.p_default, self.defaulted, self._weights)
        return AgeAdjustedOverall(
            **vars(self.measures()),
            auc_within_month=within,
            roc=self.ours.roc(),
            lender_roc=self.lenders.roc(),
        )

    def _squared_error(self) -> float:
        """Every loan bears a good one's error, p^2, by its seasoning. A default adds 1 - 2p."""
        if_good = (self.seasoning * self.p_default**2).sum()
        return float(if_good + (1 - 2 * self.p_default[self.defaulted]).sum())
