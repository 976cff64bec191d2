"""The loans that are bought, and the names of what can take a loan or pass it over."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from backtest.months import Array


class Limit(StrEnum):
    """What can take a loan or pass it over: a setting's key, where there is one."""

    START = "walk.start"
    END = "walk.end"
    AS_OF = "data.as_of"
    WARM_UP = "warm-up"
    UNFINISHED = "data.unfinished"
    REINVEST_UNTIL = "account.reinvest_until"
    WHOLE_LOANS = "market.whole_loans"
    LOAN_SHARE = "market.max_loan_share"
    NO_SCORE = "no score"
    FILTER = "selection.filter"
    MIN_RETURN = "selection.min_expected_return"
    MAX_P_DEFAULT = "selection.max_p_default"
    RANK = "selection.rank"
    SHARE = "selection.share"
    COUNT = "selection.count"
    CAPS = "selection.caps"
    LIMITS = "limits"
    BUDGET = "selection.budget"
    CASH = "cash"
    RULE = "rule"
    NONE = "none"  # it was picked, and nothing limits how many are
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Picks:
    """Rows of the tape, by batch and then best first, and the dollars put into each."""

    rows: Array
    dollars: Array

    def take(self, which: Array | slice) -> "Picks":
        """Some of the picks, by a mask, their places or a slice."""
        return Picks(self.rows[which], self.dollars[which])

    @classmethod
    def joined(cls, parts: list["Picks"]) -> "Picks":
        """The parts end to end. No parts give no picks."""
        rows = np.concatenate([np.empty(0, np.int64), *(part.rows for part in parts)])
        return cls(rows, np.concatenate([np.empty(0), *(part.dollars for part in parts)]))
