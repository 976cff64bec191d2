"""How far an IRR, or a gap between two, could be off: by luck, and by the projection.

An interval and a p-value come from one function, `Estimate.reach`. So a 95% interval of a gap
leaves out zero exactly when its p-value is under 0.05.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from backtest.months import Array
from backtest.portfolio.doubt import Doubt
from backtest.portfolio.linearising import Linearised, linearised
from backtest.portfolio.luck import StandardError, Volumes, standard_error

LEAST_MONTHS = 12  # in which something was bought
LEVEL = 0.05
LEAST_P = 1e-12
HALVINGS = 40
NO_GAP = 1e-9  # a smaller gap between two rates is rounding
Interval = tuple[float, float] | None


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A yearly rate or a gap between two, with each source of error in the same unit."""

    value: float
    first_month: int  # the issue month of the arrays' first entries
    flows: Array  # net, with a row for each issue month; a gap keeps those of its first rate
    shares: Array  # each month's pull on the value, to first order
    volumes: Volumes
    doubt: Doubt
    is_gap: bool = False
    timing: float = 0  # the part of a gap that comes of which months had the most money

    @classmethod
    def of(cls, flows: Array, invested: Array, loans: Array, first_month: int) -> "Estimate | None":
        """The IRR of some flows, from each month's money and loans, with no doubt about it yet."""
        found = linearised(flows)
        if found is None:
            return None
        return cls(
            value=found.rate,
            first_month=first_month,
            flows=flows,
            shares=found.shares,
            volumes=Volumes(invested / invested.sum(), loans),
            doubt=Doubt.none(),
        )

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Luck is measured with our money in each month on both sides, where both bought."""
        ours, theirs = aligned([self, other])
        money = np.where(theirs.volumes.money > 0, ours.volumes.money, 0)
        unmeasured = replace(
            ours,
            value=self.value - other.value,
            volumes=Volumes(np.zeros(len(money)), ours.volumes.loans),
            doubt=self.doubt - other.doubt,
            is_gap=True,
        )
        ours_alike = ours._with_money(money)
        theirs_alike = theirs._with_money(money)
        if ours_alike is None or theirs_alike is None:
            return unmeasured
        like_for_like = ours_alike.rate - theirs_alike.rate
        if abs(like_for_like) < NO_GAP:
            like_for_like = 0
        fewer_loans = np.minimum(ours.volumes.loans, theirs.volumes.loans)
        return replace(
            unmeasured,
            shares=ours_alike.shares - theirs_alike.shares,
            volumes=Volumes(money / money.sum(), fewer_loans),
            timing=unmeasured.value - like_for_like,
        )

    def _with_money(self, money: Array) -> Linearised | None:
        """The IRR, had each month's loans been bought with this share of the money."""
        own = self.volumes.money
        return linearised(self.flows * (money / np.where(own > 0, own, 1))[:, None])

    @property
    def too_few(self) -> bool:
        """Whether there are too few months to measure luck by."""
        return int(np.count_nonzero(self.volumes.money)) < LEAST_MONTHS

    @cached_property
    def luck(self) -> StandardError:
        """From which months happened to be on the tape."""
        return standard_error(self.shares, self.volumes, of_gap=self.is_gap)

    def reach(self, level: float) -> tuple[float, float]:
        """How far below and above the value the truth may lie, but for a chance of `level`.

        It covers a gap with its timing and without: a tape has too few cycles to show skill in
        when to buy.
        """
        from scipy.special import stdtrit  # scipy.stats takes four times as long to import

        luck = float(-stdtrit(self.luck.freedom, level / 2) * self.luck.size)
        below, above = self._projection_reach(level, beside=luck)
        return max(below, 0) + max(self.timing, 0), max(above, 0) + max(-self.timing, 0)

    def _projection_reach(self, level: float, beside: float = 0) -> tuple[float, float]:
        """Independent errors add as squares. Default rates can rise further than they can fall."""
        from scipy.special import ndtri

        doubt = self.doubt
        normal = -ndtri(level / 2)
        either_way = np.hypot(normal * doubt.scatter, beside)
        moves = doubt.overall * np.expm1(np.array([-normal, normal]) * doubt.overall_spread)
        below = np.hypot(either_way, moves.min()) + max(-doubt.lean, 0)
        above = np.hypot(either_way, moves.max()) + max(doubt.lean, 0)
        return float(below - doubt.misvalued), float(above + doubt.misvalued)

    def interval(self, tries: float = 1) -> Interval:
        """The 95% interval; with `tries`, one of so many that all hold with that chance."""
        if self.too_few:
            return None
        return self._around(*self.reach(1 - (1 - LEVEL) ** (1 / tries)))

    def final_interval(self) -> Interval:
        """The 95% interval of where these very loans will end, if any is still open."""
        below, above = self._projection_reach(LEVEL)
        return self._around(below, above) if below or above else None

    def p_value(self, tries: float = 1) -> float | None:
        """The level at which `interval` just reaches zero."""
        if self.too_few:
            return None
        if abs(self.value) < NO_GAP:
            return 1.0
        reaches, falls_short = LEAST_P, 1.0
        for _ in range(HALVINGS):
            level = np.sqrt(reaches * falls_short)
            below, above = self.reach(level)
            if -above <= self.value <= below:
                reaches = level
            else:
                falls_short = level
        return float(1 - (1 - reaches) ** tries)

    def _around(self, below: float, above: float) -> Interval:
        floor = -np.inf if self.is_gap else -1.0  # no more than everything can be lost
        return max(self.value - below, floor), self.value + above


def interval_of(estimate: Estimate | None, tries: float = 1) -> Interval:
    """None where there is no IRR."""
    return estimate.interval(tries) if estimate else None


def gap(ours: Estimate | None, theirs: Estimate | None) -> Estimate | None:
    """One rate less another, if both exist."""
    return ours - theirs if ours and theirs else None


def aligned(estimates: Sequence[Estimate]) -> list[Estimate]:
    """The same estimates, with arrays over the same months."""
    first = min(each.first_month for each in estimates)
    stop = max(each.first_month + len(each.shares) for each in estimates)
    padded = []
    for each in estimates:
        padding = each.first_month - first, stop - each.first_month - len(each.shares)
        shares = np.pad(each.shares, padding)
        volumes = Volumes(np.pad(each.volumes.money, padding), np.pad(each.volumes.loans, padding))
        flows = np.pad(each.flows, (padding, (0, 0)))
        padded.append(replace(each, first_month=first, flows=flows, shares=shares, volumes=volumes))
    return padded
