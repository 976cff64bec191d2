"""Return measures of a pool, for any subset of its groups. Rates are yearly fractions.

A ratio with nothing to divide by is None, and so is an IRR that no rate fits.
"""

from dataclasses import dataclass, field

import numpy as np

from backtest.metrics import ratio
from backtest.money.returns import irr
from backtest.months import Array
from backtest.portfolio.pool import Pool

METHODS = ("projected", "write-down", "par")


@dataclass(frozen=True)
class Headline:
    """ROI is all that comes back over all that went in, less 1. IRR is of the pooled flows."""

    loans: int
    invested: float
    roi: float | None
    irr: float | None


@dataclass(frozen=True)
class Brief(Headline):
    """The few measures that a comparison of many strategies shows."""

    loss_rate: float | None
    net_loss: float | None
    valued_share: float | None


@dataclass(frozen=True)
class Bridge:
    """From the gross rate to the Net Annualized Return, `net`, which is the sum of the rest."""

    interest: float
    fees: float
    losses: float
    recoveries: float
    compounding: float
    net: float
    price: float = 0.0  # the discount earned, or less the premium lost, as principal left the books


@dataclass(frozen=True)
class Measures(Headline):
    """Every measure of some notes. `valued` is the worth of those still open."""

    received: float
    valued: float
    profit: float
    valued_share: float | None
    open_loans: int
    weighted_rate: float | None
    average_life_years: float | None
    charge_off_rate: float | None
    loss_rate: float | None  # charged off so far, less recoveries, over the principal bought
    net_annualized_return: float | None
    adjusted_net_annualized_return: float | None
    bridge: Bridge | None
    # As `loss_rate`, with what the valuation still expects. 0.1.0 recorded none.
    net_loss: float | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class ValuedReturns:
    """The open notes' worth by one method, and the returns that follow from it."""

    valued: float
    roi: float | None
    irr: float | None


def less(rate: float | None, other: float | None) -> float | None:
    """One rate less another, if both exist."""
    return None if rate is None or other is None else rate - other


def headline(pool: Pool) -> Headline:
    """The size and the returns of a whole pool."""
    invested = float(pool.dollars.sum())
    net = pool.net.sum(axis=0)
    return Headline(len(pool.rows), round(invested, 2), ratio(net.sum(), invested), irr(net))


def brief(pool: Pool) -> Brief:
    """The headline, with how much was lost and how much is not yet received."""
    valued = pool.valued().sum()
    lost_so_far = pool.charged_off.sum() - pool.recoveries.sum()
    return Brief(
        **vars(headline(pool)),
        loss_rate=ratio(lost_so_far, pool.principal.sum()),
        net_loss=ratio(pool.net_losses.sum(), pool.principal.sum()),
        valued_share=ratio(valued, pool.received.sum() + valued),
    )


def by_valuation(pool: Pool) -> dict[str, ValuedReturns]:
    """The returns under each way of valuing the open loans."""
    realised = (pool.received - pool.invested).sum(axis=0)
    invested = float(pool.dollars.sum())
    returns = {}
    for method in METHODS:
        valued = pool.valued(method)
        net = realised + valued.sum(axis=0)
        worth = round(float(valued.sum()), 2)
        returns[method] = ValuedReturns(worth, ratio(net.sum(), invested), irr(net))
    return returns


class GroupTotals:
    """A pool's totals for each group, from which any set of its groups is measured."""

    def __init__(self, pool: Pool) -> None:
        book = pool.book
        stopped = pool.of_picks(book.tape.outcomes["stopped"].is_not_null().to_numpy())
        annual_rate = pool.of_picks(book.tape.listings["annual_rate"].to_numpy())
        price = pool.of_picks(book.cost) / pool.of_picks(book.funded)
        principal_months = pool.of_picks(book.principal_months) * pool.per_cent
        owed = pool.owed
        self._net = pool.net
        self._loans = pool.total()
        self._open_loans = pool.total(pool.is_open)
        self._charge_offs = pool.total(stopped & ~pool.is_open)
        self._invested = pool.total(pool.dollars)
        self._principal = pool.total(pool.principal)
        self._yearly_interest = pool.total(pool.principal * annual_rate)
        self._unpaid = pool.total(pool.unpaid)
        self._written_down = pool.total(owed * pool.of_picks(book.write_down) * price)
        self._discount_earned = pool.total((pool.principal - owed) * (1 - price))
        self._principal_months = pool.total(principal_months)
        self._cost_months = pool.total(principal_months * price)
        self._payments = pool.payments.sum(axis=1)
        self._fees = pool.fees.sum(axis=1)
        self._recoveries = pool.recoveries.sum(axis=1)
        self._charged_off = pool.charged_off.sum(axis=1)
        self._net_losses = pool.net_losses
        self._valued = pool.valued().sum(axis=1)

    def measures(self, groups: Array | slice = slice(None)) -> Measures:
        """The measures of these groups together; by default, of the whole pool."""

        def total(values: Array) -> float:
            return float(np.sum(values[groups]))

        net = self._net[groups].sum(axis=0)
        invested = total(self._invested)
        principal = total(self._principal)
        valued = total(self._valued)
        received = total(self._payments) - total(self._fees) + total(self._recoveries)
        principal_months = total(self._principal_months)
        bridge = None
        adjusted = None
        if principal_months > 0:
            bridge, adjusted = _annualised(
                interest=total(self._payments) - (principal - total(self._unpaid)),
                fees=total(self._fees),
                charged_off=total(self._charged_off),
                recoveries=total(self._recoveries),
                written_down=total(self._written_down),
                discount_earned=total(self._discount_earned),
                cost_months=total(self._cost_months),
            )
        return Measures(
            loans=int(total(self._loans)),
            invested=round(invested, 2),
            roi=ratio(net.sum(), invested),
            irr=irr(net),
            received=round(received, 2),
            valued=round(valued, 2),
            profit=round(float(net.sum()), 2),
            valued_share=ratio(valued, received + valued),
            open_loans=int(total(self._open_loans)),
            weighted_rate=ratio(total(self._yearly_interest), principal),
            average_life_years=ratio(principal_months / 12, principal),
            charge_off_rate=ratio(total(self._charge_offs), total(self._loans)),
            loss_rate=ratio(total(self._charged_off) - total(self._recoveries), principal),
            net_annualized_return=bridge.net if bridge else None,
            adjusted_net_annualized_return=adjusted,
            bridge=bridge,
            net_loss=ratio(total(self._net_losses), principal),
        )


def _annualised(
    *,
    interest: float,
    fees: float,
    charged_off: float,
    recoveries: float,
    written_down: float,
    discount_earned: float,
    cost_months: float,
) -> tuple[Bridge, float]:
    """The bridge to Lending Club's Net Annualized Return, (1 + N/D)^12 - 1, and its adjusted form.

    N is interest, late fees and net recoveries, less service fees and charged-off principal.
    D sums each month's opening principal. The adjusted form also writes late loans down.

    Principal is carried at its price. So N also takes a discount, or loses a premium, on the
    principal that has been repaid or charged off.
    """

    def yearly(dollars: float) -> float:
        return 12 * dollars / cost_months

    monthly = sum(map(yearly, (interest, -fees, -charged_off, recoveries, discount_earned))) / 12
    net = _compounded(1 + monthly)
    bridge = Bridge(
        interest=yearly(interest),
        fees=yearly(-fees),
        losses=yearly(-charged_off),
        recoveries=yearly(recoveries),
        compounding=net - 12 * monthly,
        net=net,
        price=yearly(discount_earned),
    )
    return bridge, _compounded(1 + monthly - written_down / cost_months)


def _compounded(monthly_growth: float) -> float:
    """The yearly rate of a monthly growth factor. No more than everything can be lost."""
    return max(monthly_growth, 0.0) ** 12 - 1
