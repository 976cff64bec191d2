"""A pool's cash had its loans defaulted, prepaid or recovered at other rates for a time.

Each month has the pool's own rates of default and of payoff. A shock scales them, and so changes
the share of each vintage that is still paying. All that vintage's later cash, defaults and
payoffs follow that share. So an extra default loses its later interest, and cannot default again.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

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
    stopped: Array
    prepaid: Array
    net_losses: float  # in all
    start: int | None  # the shock's first month


class _Flows(NamedTuple):
    """By month. There may be a row for each month of purchase, or for each start tried."""

    cash: Array
    eligible: Array
    stopped: Array
    prepaid: Array


def unshocked(runoff: Runoff, invested: Array) -> Course:
    """The course as it was, and is projected."""
    flows = _Flows(*(part.sum(axis=0) for part in _by_purchase(runoff)))
    return _course(runoff, invested, flows, runoff.recoveries.sum(axis=0), None)


def shocked(runoff: Runoff, invested: Array, scenario: Scenario, starts: Array) -> Course:
    """The course under a shock, from whichever of these months gives the lowest IRR."""
    months = np.arange(runoff.cash.shape[1]) - starts[:, None]
    within = (months >= 0) & (months < (scenario.months or np.inf))
    defaults = np.where(within, scenario.defaults, 1)
    prepayments = np.where(within, scenario.prepayments, 1)
    tried = _replayed(runoff, defaults, prepayments)
    recovered = _recoveries(runoff, tried.stopped) * np.where(within, scenario.recoveries, 1)
    worst = _lowest_rate(tried.cash + recovered - _widened(invested, runoff))
    flows = _Flows(*(part[worst] for part in tried))
    return _course(runoff, invested, flows, recovered[worst], int(starts[worst]))


def _by_purchase(runoff: Runoff) -> _Flows:
    eligible = runoff.performing - runoff.paused + runoff.stopped - runoff.written_off
    return _Flows(runoff.cash, eligible, runoff.stopped, runoff.prepaid)


def _course(
    runoff: Runoff, invested: Array, flows: _Flows, recovered: Array, start: int | None
) -> Course:
    return Course(
        net=flows.cash + recovered - _widened(invested, runoff),
        eligible=np.where(flows.eligible > DUST, flows.eligible, 0),
        stopped=flows.stopped,
        prepaid=flows.prepaid,
        net_losses=float(flows.stopped.sum() + runoff.other_losses.sum() - recovered.sum()),
        start=start,
    )


def _widened(flows: Array, runoff: Runoff) -> Array:
    return np.pad(flows, (0, runoff.cash.shape[1] - len(flows)))


def _replayed(runoff: Runoff, defaults: Array, prepayments: Array) -> _Flows:
    """The pool under each row of multiples. Only the months with a shock are taken one by one."""
    real = _by_purchase(runoff)
    found = _Flows(*(np.tile(part.sum(axis=0), (len(defaults), 1)) for part in real))
    changed = np.flatnonzero(((defaults != 1) | (prepayments != 1)).any(axis=0))
    if not len(changed):
        return found
    still_paying = np.ones((len(defaults), len(runoff.cash)))  # as a multiple of what really was
    after = changed[-1] + 1
    for month in range(max(changed[0], 1), after):
        held = still_paying[:, :month]  # no shock reaches a loan in the month of its purchase
        own, held[:] = _month(runoff, held, month, defaults[:, month], prepayments[:, month])
        for flows, of_held, part in zip(found, own, real, strict=True):
            flows[:, month] = of_held + part[month:, month].sum()
    for flows, part in zip(found, real, strict=True):
        flows[:, after:] = still_paying @ part[:, after:]
    return found


def _month(
    runoff: Runoff, held: Array, month: int, defaults: Array, prepayments: Array
) -> tuple[_Flows, Array]:
    """A month's flows from the loans held, and how many of them are held after its shock."""
    stopped = _pooled(held, month, runoff.stopped)
    written_off = _pooled(held, month, runoff.written_off)
    more_defaults, spared, held = _defaulting(runoff, held, month, defaults)
    pooled = partial(_pooled, held, month)
    prepaid = pooled(runoff.prepaid)
    performing = pooled(runoff.performing)
    more_payoffs, staying = _scaled(prepaid, prepaid + performing, prepayments)
    more_payoffs = np.where(staying == 1, 0, more_payoffs)

    early_cash = pooled(runoff.prepaid_cash) * _share(more_payoffs, prepaid)
    just_stopped = (stopped + more_defaults) * (1 - _share(written_off, stopped))
    flows = _Flows(
        cash=pooled(runoff.cash) + early_cash + spared,
        eligible=staying * (performing - pooled(runoff.paused)) + just_stopped,
        stopped=stopped + more_defaults,
        prepaid=prepaid + more_payoffs + spared,
    )
    return flows, held * staying[:, None]


def _defaulting(
    runoff: Runoff, held: Array, month: int, multiple: Array
) -> tuple[Array, Array, Array]:
    """The further principal that stops, that which repays at once instead, and the loans left.

    More defaults fall on the vintages that had the real ones, since a bullet can default only when
    it is due. Those that a vintage has too few loans for are shared among all.
    """
    stopped = runoff.stopped[:month, month]
    at_risk = runoff.performing[:month, month - 1]
    rest = np.maximum(at_risk - stopped, 0)
    left = held * _scaled(stopped, at_risk, multiple[:, None])[1]
    more, _ = _scaled(held @ stopped, held @ (stopped + rest), multiple)
    unplaced = more - (held - left) @ rest
    has_rest = left @ rest > LEAST_LEFT * (held @ at_risk)
    left *= 1 - np.where(has_rest, _share(unplaced, left @ rest), 0)[:, None]
    # Where every loan ended there is none to scale up, so those spared repay at once.
    return more, np.where(has_rest, 0, -unplaced), left


def _pooled(held: Array, month: int, by_purchase: Array) -> Array:
    total: Array = held @ by_purchase[: held.shape[1], month]
    return total


def _scaled(ended: Array, at_risk: Array, multiple: Array) -> tuple[Array, Array]:
    """The further principal that ends at this multiple, and what that multiplies the rest by."""
    rest = np.maximum(at_risk - ended, 0)
    more = np.minimum((multiple - 1) * np.maximum(ended, 0), rest)
    has_rest = rest > LEAST_LEFT * np.abs(at_risk)
    return more, 1 - np.divide(more, rest, out=np.zeros(more.shape), where=has_rest)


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
