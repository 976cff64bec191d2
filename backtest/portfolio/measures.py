"""Return measures of a pool, for any subset of its groups. Rates are yearly fractions."""

from typing import Any

import numpy as np

from backtest.config.strategy import Stress
from backtest.models.metrics import ratio
from backtest.money.returns import irr
from backtest.months import Array
from backtest.portfolio.pool import Pool

METHODS = ("projected", "write-down", "par")


def returns(net: Array, invested: float) -> dict[str, float | None]:
    """ROI is all that comes back over all that went in, less 1. IRR is of the pooled flows."""
    return {"roi": ratio(net.sum(), invested), "irr": irr(net)}


def headline(pool: Pool) -> dict[str, Any]:
    invested = float(pool.dollars.sum())
    return {
        "loans": len(pool.rows),
        "invested": round(invested, 2),
        **returns(pool.net.sum(axis=0), invested),
    }


def brief(pool: Pool) -> dict[str, Any]:
    """The few measures that a comparison of many strategies shows."""
    valued, invested = pool.valued().sum(), pool.dollars.sum()
    return headline(pool) | {
        "loss_rate": ratio(pool.losses.sum() - pool.with_projected("recoveries").sum(), invested),
        "valued_share": ratio(valued, pool.received.sum() + valued),
    }


class Measures:
    def __init__(self, pool: Pool) -> None:
        book, rows = pool.book, pool.rows
        self.pool, self.values = pool, {method: pool.valued(method) for method in METHODS}
        self.sums = {
            "loans": pool.total(),
            "open": pool.total(pool.is_open),
            "charge_offs": pool.total(
                ~pool.is_open & book.tape.outcomes["stopped"].is_not_null().to_numpy()[rows]
            ),
            "invested": pool.total(pool.dollars),
            "rate": pool.total(pool.dollars * book.tape.listings["annual_rate"].to_numpy()[rows]),
            "unpaid": pool.total(pool.unpaid),
            "written_down": pool.total(pool.owed * book.write_down[rows]),
            "principal_months": pool.total(book.principal_months[rows] * pool.per_cent),
            **{
                name: getattr(pool, name).sum(axis=1)
                for name in ("payments", "fees", "recoveries", "charged_off")
            },
            "valued": self.values[book.method].sum(axis=1),
        }

    def of(self, groups: Array | slice = slice(None)) -> dict[str, Any]:
        total = {name: float(values[groups].sum()) for name, values in self.sums.items()}
        invested, net = total["invested"], self.pool.net[groups].sum(axis=0)
        received = total["payments"] - total["fees"] + total["recoveries"]
        return {
            "loans": int(total["loans"]),
            "invested": round(invested, 2),
            **returns(net, invested),
            "received": round(received, 2),
            "valued": round(total["valued"], 2),
            "profit": round(float(net.sum()), 2),
            "valued_share": ratio(total["valued"], received + total["valued"]),
            "open_loans": int(total["open"]),
            "weighted_rate": ratio(total["rate"], invested),
            "average_life_years": ratio(total["principal_months"] / 12, invested),
            "charge_off_rate": ratio(total["charge_offs"], total["loans"]),
            "loss_rate": ratio(total["charged_off"] - total["recoveries"], invested),
            **_annualised(total),
        }

    def by_valuation(self) -> dict[str, dict[str, float | None]]:
        """The returns under each way of valuing the open loans."""
        pool, book = self.pool, self.pool.book
        realised, invested = (pool.received - pool.invested).sum(axis=0), float(pool.dollars.sum())
        return {
            method: {
                "valued": round(float(value.sum()), 2),
                **returns(realised + value.sum(axis=0), invested),
            }
            for method, value in self.values.items()
            if method != "projected" or not book.too_young
        }


def _annualised(total: dict[str, float]) -> dict[str, Any]:
    """Lending Club's Net Annualized Return, (1 + N/D)^12 - 1, and the bridge to it.

    N is interest, late fees and net recoveries, less service fees and charged-off principal.
    D sums each month's opening principal. The adjusted form also writes late loans down.
    """
    if total["principal_months"] <= 0:
        return {
            "net_annualized_return": None,
            "adjusted_net_annualized_return": None,
            "bridge": None,
        }
    interest = total["payments"] - (total["invested"] - total["unpaid"])
    parts = {
        "interest": interest,
        "fees": -total["fees"],
        "losses": -total["charged_off"],
        "recoveries": total["recoveries"],
    }
    bridge = {name: 12 * dollars / total["principal_months"] for name, dollars in parts.items()}
    monthly = sum(bridge.values()) / 12
    plain = max(1 + monthly, 0) ** 12 - 1
    adjusted = max(1 + monthly - total["written_down"] / total["principal_months"], 0) ** 12 - 1
    return {
        "net_annualized_return": plain,
        "adjusted_net_annualized_return": adjusted,
        "bridge": bridge | {"compounding": plain - 12 * monthly, "net": plain},
    }


def stressed(pool: Pool, stress: Stress) -> dict[str, Any]:
    """The same picks with one thing worse at a time, and with all three.

    Extra losses fall in the months of the real ones. The break-even multiple is that at which
    net losses would take all the profit.
    """
    net, invested = pool.net.sum(axis=0), float(pool.dollars.sum())
    fees, recoveries = (pool.with_projected(name).sum(axis=0) for name in ("fees", "recoveries"))
    losses = pool.losses.sum(axis=0)

    def repriced(loss: float = 1, recovery: float = 1, fee: float = 1) -> dict[str, Any]:
        change = (loss * recovery - 1) * recoveries - (loss - 1) * losses - (fee - 1) * fees
        multiples = {"loss_multiple": loss, "recovery_multiple": recovery, "fee_multiple": fee}
        return multiples | returns(net + change, invested)

    spare = ratio(net.sum(), max(losses.sum() - recoveries.sum(), 0))
    return {
        "higher_losses": repriced(loss=stress.loss_multiple),
        "lower_recoveries": repriced(recovery=stress.recovery_multiple),
        "higher_fees": repriced(fee=stress.fee_multiple),
        "all_three": repriced(stress.loss_multiple, stress.recovery_multiple, stress.fee_multiple),
        "break_even_loss_multiple": None if spare is None or spare < -1 else 1 + spare,
    }


def loss_curves(pool: Pool) -> dict[str, list[float]]:
    """For each vintage, the share of its money charged off by each month of age."""
    book, rows = pool.book, pool.rows
    vintage, curves = book.vintage.of_loan[rows], {}
    age = np.where(pool.is_open, book.unseen[rows] - 1, book.closed[rows]) - book.issued[rows]
    lost = pool.unpaid * ~pool.is_open
    for number, label in enumerate(book.vintage.labels):
        own = slice(*np.searchsorted(vintage, [number, number + 1]))
        if invested := pool.dollars[own].sum():
            curves[label] = (
                (np.cumsum(np.bincount(age[own], lost[own])) / invested).round(5).tolist()
            )
    return curves
