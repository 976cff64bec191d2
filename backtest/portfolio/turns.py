"""From one batch's ranked loans to the picks that its quota, caps, limits and money allow."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from backtest.months import Array
from backtest.portfolio.ceilings import Ceiling, in_turn
from backtest.portfolio.limits import Exposure
from backtest.portfolio.picks import Picks
from backtest.portfolio.recent import FEW_PICKS, Standing

ROUNDING_SLACK = 1e-9  # so that 0.29 of 100 picks is 29
PICKS_CAPPED = 100  # the latest picks, which the caps of a tiny batch are shares of


@dataclass(frozen=True)
class Batch:
    """The loans that a strategy would take from one batch, and the most that it may."""

    rows: Array  # best first
    cents: Array  # the price of each
    quota: int
    follows_closely: bool = False  # whether other loans were on offer just before
    standing: Standing | None = None  # if it is too small to rank alone


@dataclass(frozen=True)
class Cap:
    """The most of the picks that may have any one value."""

    values: Array  # for each of the tape's loans
    share: float


@dataclass(frozen=True)
class Round:
    """One pass down the list: the places that it took, and the ceilings that it was under."""

    taken: Array
    quota: int
    caps: list[Ceiling]
    limits: list[Ceiling]


@dataclass(frozen=True, kw_only=True, eq=False)
class Turn:
    """A batch, with all that its picks depend on."""

    batch: Batch
    reach: int  # how far down the list a loan may be taken from
    bar: int | None = None  # the lowest standing within reach, in a tiny batch
    cash_cents: float = math.inf
    budget_cents: float = math.inf
    caps: list[Cap] = field(default_factory=list)
    latest_picks: Array  # rows, the newest last
    exposures: list[Exposure] = field(default_factory=list)
    principal: Array  # of each loan's note, in cents

    @property
    def picks(self) -> Picks:
        """What was bought."""
        taken = self.final.taken
        return Picks(self.batch.rows[taken], self.batch.cents[taken] / 100)

    @property
    def money(self) -> float:
        """The most cents to spend."""
        return min(self.cash_cents, self.budget_cents)

    @cached_property
    def affordable(self) -> Array:
        """The places that the quota and the money alone would take."""
        return in_turn(self._waiting, self.batch.quota, self._purse)

    @cached_property
    def earlier_picks(self) -> Array | None:
        """The picks that the caps count as well, if this batch's own are too few to share out."""
        if not (self.caps and self.batch.follows_closely):
            return None
        picks = len(self.affordable)
        if picks >= FEW_PICKS and all(cap.share * picks >= 1 for cap in self.caps):
            return None
        return self.latest_picks[::-1][: max(PICKS_CAPPED - picks, 0)]

    @cached_property
    def final(self) -> Round:
        """The round that stands. While a portfolio is starting, limits may be rounded up."""
        free = self._settled(None)
        if self._within_limits(free.taken, rounding_up=False):
            return free
        planned = self._bought(free.taken)
        strict = self._settled(planned)
        if len(strict.taken) or not any(each.is_starting for each in self.exposures):
            return strict
        return self._settled(planned, rounding_up=True)

    @cached_property
    def is_taken(self) -> Array:
        """For each listed loan, whether it was bought."""
        is_taken = np.zeros(len(self.batch.rows), bool)
        is_taken[self.final.taken] = True
        return is_taken

    @cached_property
    def passed_over(self) -> Array:
        """For each listed loan, whether its turn came and a cap or a limit stopped it."""
        picks_ahead = np.cumsum(self.is_taken)
        passed: Array = ~self.is_taken & (picks_ahead < self.batch.quota) & (self.batch.cents > 0)
        passed[self.reach :] = False
        if passed.any():
            for purse in self._purse:
                passed &= ~purse.stops(self.is_taken)
        return passed

    @cached_property
    def stopped_by_limits(self) -> list[Array]:
        """For each limit, which of the loans that were passed over it had no room for."""
        if not self.final.limits:
            return [np.zeros(len(self.batch.rows), bool) for _ in self.exposures]
        return [self.passed_over & limit.stops(self.is_taken) for limit in self.final.limits]

    def exceeds(self, number: int) -> bool:
        """Whether a loan was bought only because this limit was rounded up."""
        if not (self.final.limits and self.final.limits[number].rounds_up):
            return False
        taken = self.final.taken
        return not self._limits(self._bought(taken), rounding_up=False)[number].holds(taken)

    def with_any_money(self) -> "Turn":
        """The same turn with no budget and unlimited cash."""
        return replace(self, cash_cents=math.inf, budget_cents=math.inf)

    def first_round(self) -> Round:
        """The pass under the caps of a full quota, and no limits."""
        return self._round(self._full_quota, [])

    def _settled(self, planned: float | None, rounding_up: bool = False) -> Round:
        """Caps and limits are shares of what is really bought, so each short round is redone.

        `planned` is the principal that the batch is expected to add. None ignores the limits.
        """
        quota = self._full_quota
        while True:
            limits = [] if planned is None else self._limits(planned, rounding_up)
            this = self._round(quota, limits)
            bought = self._bought(this.taken)
            if self.caps and len(this.taken) < quota:
                quota = len(this.taken)
            elif (
                planned is None or bought >= planned or self._within_limits(this.taken, rounding_up)
            ):
                return this
            else:
                planned = bought

    def _round(self, quota: int, limits: list[Ceiling]) -> Round:
        caps = [self._cap(cap, quota) for cap in self.caps]
        taken = in_turn(self._waiting, quota, [*self._purse, *caps, *limits])
        return Round(taken, quota, caps, limits)

    def _cap(self, cap: Cap, quota: int) -> Ceiling:
        """With earlier picks the cap is rounded up, or a first pick could never be made."""
        values = cap.values[self.batch.rows]
        room = np.full(values.max(initial=0) + 1, math.floor(cap.share * quota + ROUNDING_SLACK))
        if self.earlier_picks is not None:
            picks = quota + len(self.earlier_picks)
            earlier = np.bincount(cap.values[self.earlier_picks], minlength=len(room))
            room = math.ceil(cap.share * picks - ROUNDING_SLACK) - earlier
        return Ceiling(values, np.ones(len(values)), room)

    def _limits(self, planned: float, rounding_up: bool) -> list[Ceiling]:
        return [each.ceiling(self.principal, planned, rounding_up) for each in self.exposures]

    def _within_limits(self, taken: Array, rounding_up: bool) -> bool:
        return all(limit.holds(taken) for limit in self._limits(self._bought(taken), rounding_up))

    def _bought(self, taken: Array) -> float:
        return float(self.principal[taken].sum())

    @property
    def _full_quota(self) -> int:
        return self.batch.quota if self.earlier_picks is None else len(self.affordable)

    @cached_property
    def _waiting(self) -> Array:
        return np.flatnonzero(self.batch.cents[: self.reach])

    @cached_property
    def _purse(self) -> list[Ceiling]:
        """The money as a ceiling on one group, unless there is enough for everything."""
        cents = self.batch.cents
        if cents.sum() <= self.money:
            return []
        return [Ceiling(np.zeros(len(cents), np.uint8), cents, np.array([self.money]))]
