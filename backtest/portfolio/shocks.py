"""A pool's cash had its loans defaulted, prepaid or recovered at other rates for a time.

Each month has the pool's own rates of default and of payoff. A shock scales them, and so changes
the share of each vintage that is still paying. All that vintage's later cash, defaults and
payoffs follow that share. So an extra default loses its later interest, and cannot default again.
"""

from dataclasses import dataclass

import numpy as np

from backtest.config.scenarios import Scenario
from backtest.money.returns import DUST, monthly_log_rate
from backtest.months import Array
from backtest.portfolio.runoff import Runoff

LEAST_LEFT = 1e-6  # of a month's principal: any less is rounding, and cannot be scaled up
MOST_ROUNDS = 20


@dataclass(frozen=True)
class Course:
    """How a whole pool goes, in dollars by month."""

    net: Array  # all that comes back, less what is paid for the loans
    eligible: Array  # principal at the month's end that has not missed two payments in a row
    net_losses: float  # in all
    start: int | None  # the shock's first month


def unshocked(runoff: Runoff, invested: Array) -> Course:
    """The course as it was, and is projected."""
    stopped = runoff.stopped.sum(axis=0)
    eligible = (runoff.performing - runoff.paused - runoff.written_off).sum(axis=0) + stopped
    return _course(runoff, invested, runoff.cash.sum(axis=0), eligible, stopped, None)


def shocked(runoff: Runoff, invested: Array, scenario: Scenario, starts: Array) -> Course:
    """The course under a shock, from whichever of these months gives the lowest IRR."""
    months = np.arange(runoff.cash.shape[1]) - starts[:, None]
    within = (months >= 0) & (months < (scenario.months or np.inf))
    cash, eligible, stopped = _replayed(
        runoff, np.where(within, scenario.defaults, 1), np.where(within, scenario.prepayments, 1)
    )
    recovered = _recoveries(runoff, stopped) * np.where(within, scenario.recoveries, 1)
    worst = _lowest_rate(cash + recovered - _widened(invested, runoff))
    each = cash[worst], eligible[worst], stopped[worst]
    return _course(runoff, invested, *each, int(starts[worst]), recovered[worst])


def _course(
    runoff: Runoff,
    invested: Array,
    cash: Array,
    eligible: Array,
    stopped: Array,
    start: int | None,
    recovered: Array | None = None,
) -> Course:
    recovered = runoff.recoveries.sum(axis=0) if recovered is None else recovered
    return Course(
        net=cash + recovered - _widened(invested, runoff),
        eligible=np.where(eligible > DUST, eligible, 0),
        net_losses=float(stopped.sum() + runoff.other_losses.sum() - recovered.sum()),
        start=start,
    )


def _widened(flows: Array, runoff: Runoff) -> Array:
    return np.pad(flows, (0, runoff.cash.shape[1] - len(flows)))


def _replayed(runoff: Runoff, defaults: Array, prepayments: Array) -> Array:
    """Cash, eligible principal and defaults, under each row of multiples for each month."""
    parts = runoff.cash, runoff.performing, runoff.paused, runoff.stopped, runoff.written_off
    by_month = np.stack([*parts, runoff.prepaid, runoff.prepaid_cash]).transpose(2, 1, 0).copy()
    opening = np.pad(runoff.performing.T, ((1, 0), (0, 0)))
    still_paying = np.ones((len(defaults), len(runoff.cash)))  # as a multiple of what really was
    found = np.zeros((3, *defaults.shape))
    for month in np.flatnonzero(by_month.any(axis=(1, 2))):
        held = still_paying[:, :month]  # a loan runs no risk in the month in which it is bought
        cash, performing, paused, stopped, written_off, prepaid, prepaid_cash = (
            held @ by_month[month, :month]
        ).T
        at_risk = held @ opening[month, :month]
        more_defaults, paying = _scaled(stopped, at_risk, defaults[:, month])
        more_payoffs, staying = _scaled(prepaid, prepaid + performing, prepayments[:, month])
        # Where every loan defaulted there is none to scale up, so those spared repay at once.
        spared = np.where(paying == 1, -more_defaults, 0)
        more_payoffs = np.where(staying == 1, 0, more_payoffs)
        held *= (paying * staying)[:, None]

        new_cash, new_performing, _, new_stopped, *_ = by_month[month, month : month + 1].sum(
            axis=0
        )
        cash = paying * (cash + prepaid_cash * _share(more_payoffs, prepaid)) + spared
        just_stopped = (stopped + more_defaults) * (1 - _share(written_off, stopped))
        eligible = paying * staying * (performing - paused) + just_stopped
        found[:, :, month] = (
            cash + new_cash,
            eligible + new_performing,
            stopped + more_defaults + new_stopped,
        )
    return found


def _scaled(ended: Array, at_risk: Array, multiple: Array) -> tuple[Array, Array]:
    """The further principal that ends at this multiple, and what that multiplies the rest by."""
    rest = np.maximum(at_risk - ended, 0)
    more = np.minimum((multiple - 1) * np.maximum(ended, 0), rest)
    has_rest = rest > LEAST_LEFT * np.abs(at_risk)
    return more, 1 - np.divide(more, rest, out=np.zeros(len(more)), where=has_rest)


def _share(part: Array, whole: Array) -> Array:
    share: Array = np.divide(part, whole, out=np.zeros(part.shape), where=whole > 0)
    return share


def _recoveries(runoff: Runoff, stopped: Array) -> Array:
    """More or fewer defaults in a month recover as that month's real ones did, and when."""
    real = runoff.stopped.sum(axis=0)
    recovered: Array = (1 + _share(stopped - real, real)) @ runoff.recoveries
    return recovered


def _lowest_rate(flows: Array) -> int:
    """The row with the lowest IRR, or the first of several. At that rate none is worth less."""
    worst = int(flows.sum(axis=1).argmin())
    months = np.flatnonzero((np.abs(flows) > DUST).any(axis=0))
    for _ in range(MOST_ROUNDS if len(flows) > 1 else 0):
        rate = monthly_log_rate(flows[worst])
        if rate is None:
            break
        exponents = -rate * months
        lowest = int((flows[:, months] @ np.exp(exponents - exponents.max())).argmin())
        if lowest == worst:
            break
        worst = lowest
    return worst
