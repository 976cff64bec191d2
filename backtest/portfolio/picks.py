"""From each batch's ranked loans to the picks that its quota, caps and money allow."""

import math
from dataclasses import dataclass, field

import numpy as np

from backtest.months import Array

NO_BUDGET_DOLLARS = 1e16
ROUNDING_SLACK = 1e-9  # so that 0.29 of 100 picks is 29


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

    def pick(self, batch: Batch, cash_cents: float = math.inf) -> Picks:
        """A cap is a share of what is really picked.

        So a batch that falls short is picked again, under the tighter caps of its smaller count.
        """
        budget_cents = round((self.budget or NO_BUDGET_DOLLARS) * 100)
        money = min(cash_cents, budget_cents)
        quota = batch.quota
        taken = self._in_turn(batch, quota, money)
        while self.caps and len(taken) < quota:
            quota = len(taken)
            taken = self._in_turn(batch, quota, money)
        return Picks(batch.rows[taken], batch.cents[taken] / 100)

    def _in_turn(self, batch: Batch, quota: int, money: float) -> Array:
        """Go down the list, passing over each loan that would break a cap or cost too much."""
        limits = [
            (values[batch.rows], math.floor(share * quota + ROUNDING_SLACK))
            for values, share in self.caps
        ]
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
