"""From each batch's ranked loans to the picks that its quota, caps and money allow."""

import math
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from backtest.months import Array

NO_BUDGET_DOLLARS = 1e16
ROUNDING_SLACK = 1e-9  # so that 0.29 of 100 picks is 29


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


@dataclass(frozen=True)
class Batch:
    """The loans that a strategy would take from one batch, and the most that it may."""

    rows: Array  # best first
    cents: Array  # the price of each
    quota: int


@dataclass(frozen=True)
class Shortlist:
    """What a strategy would like to buy."""

    batches: list[Batch]
    caps: list[tuple[Array, float]] = field(default_factory=list)  # each loan's value; the share
    budget: float | None = None

    def picks(self) -> Picks:
        """Every batch's picks, with unlimited cash."""
        return Picks.joined([self.pick(batch) for batch in self.batches])

    @property
    def budget_cents(self) -> int:
        """The most to spend on one batch."""
        return round((self.budget or NO_BUDGET_DOLLARS) * 100)

    def pick(self, batch: Batch, cash_cents: float = math.inf) -> Picks:
        """What the batch's quota, the caps, the budget and this much cash allow."""
        taken = self.rounds(batch, cash_cents)[-1]
        return Picks(batch.rows[taken], batch.cents[taken] / 100)

    def rounds(self, batch: Batch, cash_cents: float) -> list[Array]:
        """The places in the batch that each round of picking takes. The last round stands.

        A cap is a share of what is really picked. So a batch that falls short is picked again,
        under the tighter caps of its smaller count.
        """
        money = min(cash_cents, self.budget_cents)
        quota = batch.quota
        rounds = [self._in_turn(batch, quota, money)]
        while self.caps and len(rounds[-1]) < quota:
            quota = len(rounds[-1])
            rounds.append(self._in_turn(batch, quota, money))
        return rounds

    def cap_limits(self, batch: Batch, picks: int) -> list[tuple[Array, int]]:
        """For each cap: the batch's values, and the most of so many picks that one may take."""
        return [
            (values[batch.rows], math.floor(share * picks + ROUNDING_SLACK))
            for values, share in self.caps
        ]

    def _in_turn(self, batch: Batch, quota: int, money: float) -> Array:
        """Go down the list, passing over each loan that would break a cap or cost too much."""
        limits = self.cap_limits(batch, quota)
        waiting = np.flatnonzero(batch.cents)
        taken = np.empty(0, np.int64)
        while len(taken) < quota:
            waiting = waiting[batch.cents[waiting] <= money]
            for values, most in limits:
                counts = np.bincount(values[taken], minlength=values.max(initial=0) + 1)
                waiting = waiting[counts[values[waiting]] < most]
            run = waiting[: quota - len(taken)]
            if not len(run):
                break
            fits = np.cumsum(batch.cents[run]) <= money
            for values, most in limits:
                fits &= _turn(values[np.append(taken, run)])[len(taken) :] < most
            run = run[np.logical_and.accumulate(fits)]
            taken = np.append(taken, run)
            waiting = waiting[len(run) :]
            money -= int(batch.cents[run].sum())
        return taken


def _turn(values: Array) -> Array:
    """How many earlier entries have the same value as each."""
    order = np.argsort(values, kind="stable")
    turn = np.empty(len(values), np.int64)
    turn[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return turn
