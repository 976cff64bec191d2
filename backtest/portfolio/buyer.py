"""Buys a shortlist batch by batch, and remembers what later batches are judged by."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from backtest.portfolio.limits import Exposure, Limits
from backtest.portfolio.outstanding import Outstanding
from backtest.portfolio.picks import Picks
from backtest.portfolio.recent import Standing
from backtest.portfolio.turns import PICKS_CAPPED, ROUNDING_SLACK, Batch, Cap, Turn

MOST_SPREADINGS = 4  # of an average account's cash over the loans that its limits allow


@dataclass(frozen=True)
class Shortlist:
    """What a strategy would like to buy, and all that bounds it but cash."""

    batches: list[Batch]
    limits: Limits
    caps: list[Cap] = field(default_factory=list)
    budget: float | None = None


@dataclass(frozen=True)
class Held:
    """The portfolio just after a purchase, with an entry for each limit."""

    day: np.datetime64
    shares: list[float]
    is_starting: list[bool]  # as the batch came


class Buyer:
    """One pass through a shortlist. Its batches must come in date order."""

    def __init__(self, wanted: Shortlist) -> None:
        self.wanted = wanted
        self.turns: list[Turn] = []
        self.held: list[Held] = []
        groupings = [bound.groups for bound in wanted.limits.bounds]
        self._outstanding = Outstanding(wanted.limits.balances, groupings)
        self._latest_picks = np.empty(0, np.int64)
        self._places_used = 0.0  # by tiny batches

    def picks(self) -> Picks:
        """Every batch's picks, with unlimited cash."""
        return Picks.joined([self.pick(batch) for batch in self.wanted.batches if len(batch.rows)])

    def pick(self, batch: Batch, cash_cents: float = math.inf) -> Picks:
        """Buy what the batch's quota, the caps, the limits, the budget and this much cash allow."""
        return self._buy(self.turn_at(batch, cash_cents))

    def turn_at(self, batch: Batch, cash_cents: float) -> Turn:
        """The batch as this buyer now meets it."""
        reach = len(batch.rows)
        bar = None
        if batch.standing:
            bar = self._bar(batch.standing)
            reach = int(np.searchsorted(batch.standing.ranks, bar, "right"))
        budget = self.wanted.budget
        return Turn(
            batch=batch,
            reach=reach,
            bar=bar,
            cash_cents=cash_cents,
            budget_cents=round(budget * 100) if budget else math.inf,
            caps=self.wanted.caps,
            latest_picks=self._latest_picks,
            exposures=self._exposures(batch),
            principal=self.wanted.limits.principal(batch.rows, batch.cents),
        )

    def _bar(self, standing: Standing) -> int:
        """The places that a tiny batch competes for. They grow with any that are still unused.

        Places that even the recent loans could not have filled lapse, as an unfilled quota does.
        """
        most_unused = max(standing.qualifying - standing.places, 1)
        self._places_used = max(self._places_used, standing.allowed_before - most_unused)
        unused = standing.allowed_before - self._places_used
        return max(math.floor(standing.places + unused + ROUNDING_SLACK), 0)

    def _exposures(self, batch: Batch) -> list[Exposure]:
        bounds = self.wanted.limits.bounds
        if bounds and len(batch.rows):
            self._outstanding.move_to(self._day_of(batch))
        return [
            Exposure.of(bound, held, self._outstanding, batch.rows)
            for bound, held in zip(bounds, self._outstanding.by_group, strict=True)
        ]

    def _day_of(self, batch: Batch) -> np.datetime64:
        day: np.datetime64 = self.wanted.limits.balances.tape.issue_days[batch.rows[0]]
        return day

    def _buy(self, turn: Turn) -> Picks:
        self.turns.append(turn)
        picks = turn.picks
        if turn.batch.standing:
            # A lack of money must not lower the bar, so only caps and limits hand a place on.
            self._places_used += turn.reach - np.count_nonzero(turn.passed_over)
        if turn.caps:
            self._latest_picks = np.append(self._latest_picks, picks.rows)[-PICKS_CAPPED:]
        if turn.exposures and len(picks.rows):
            self._hold(turn)
        return picks

    def _hold(self, turn: Turn) -> None:
        outstanding = self._outstanding
        taken = turn.final.taken
        outstanding.add(turn.batch.rows[taken], turn.principal[taken])
        bounds = zip(self.wanted.limits.bounds, outstanding.by_group, strict=True)
        shares = [bound.largest(held) / outstanding.total for bound, held in bounds]
        starting = [each.is_starting for each in turn.exposures]
        self.held.append(Held(self._day_of(turn.batch), shares, starting))


class AverageBuyer(Buyer):
    """The mean of all accounts that buy at random. It takes one part of each affordable note."""

    def pick(self, batch: Batch, cash_cents: float = math.inf) -> Picks:
        """As in any such account, what is too little for one more note stays in cash.

        Cash that a limit keeps from some loans is spread over the others.
        """
        affordable = (batch.cents > 0) & (batch.cents <= cash_cents)
        cents = batch.cents[affordable]
        if not len(cents):
            return Picks.joined([])
        spent = cents.sum()
        if spent > cash_cents:
            spent = cash_cents - cash_cents % cents.min()
        part = 0.0
        allowed = cents
        for _ in range(MOST_SPREADINGS):
            if not len(allowed) or min(spent / allowed.sum(), 1) <= part:
                break
            part = min(spent / allowed.sum(), 1)
            parts = replace(batch, rows=batch.rows[affordable], cents=cents * part)
            turn = self.turn_at(parts, spent * (1 + ROUNDING_SLACK))
            allowed = cents[turn.final.taken]
        return self._buy(turn)
