"""What a pool would have earned had things gone worse."""

from dataclasses import dataclass
from typing import Self

from backtest.config.scenarios import Stress
from backtest.metrics import ratio
from backtest.money.returns import irr
from backtest.months import Array
from backtest.portfolio.pool import Pool


@dataclass(frozen=True)
class Repricing:
    """The returns of the same picks under these multiples. One that is not stressed is 1."""

    loss_multiple: int | float
    recovery_multiple: int | float
    fee_multiple: int | float
    roi: float | None
    irr: float | None


@dataclass(frozen=True)
class Stressed:
    """The same picks with one thing worse at a time, and with all three."""

    higher_losses: Repricing
    lower_recoveries: Repricing
    higher_fees: Repricing
    all_three: Repricing
    break_even_loss_multiple: float | None  # at which net losses would take all the profit


@dataclass(frozen=True)
class Totals:
    """A whole pool's dollars in each month, with those that the valuation expects."""

    net: Array
    invested: Array
    losses: Array
    recoveries: Array
    fees: Array

    @classmethod
    def of(cls, pool: Pool) -> Self:
        """The sums over a pool's groups."""
        return cls(
            net=pool.net.sum(axis=0),
            invested=pool.invested.sum(axis=0),
            losses=pool.losses.sum(axis=0),
            recoveries=pool.with_projected("recoveries").sum(axis=0),
            fees=pool.with_projected("fees").sum(axis=0),
        )

    def scaled(self, loss: float = 1, recovery: float = 1, fee: float = 1) -> Array:
        """The net flows under flat multiples. Extra losses fall in the real ones' months."""
        recovered = (loss * recovery - 1) * self.recoveries
        return self.net + (recovered - (loss - 1) * self.losses - (fee - 1) * self.fees)


def stressed(pool: Pool, stress: Stress) -> Stressed:
    """Reprice a pool under a config's multiples."""
    invested = float(pool.dollars.sum())
    totals = Totals.of(pool)

    def repriced(loss: float = 1, recovery: float = 1, fee: float = 1) -> Repricing:
        flows = totals.scaled(loss, recovery, fee)
        return Repricing(loss, recovery, fee, ratio(flows.sum(), invested), irr(flows))

    net_losses = max(totals.losses.sum() - totals.recoveries.sum(), 0)
    spare = ratio(totals.net.sum(), net_losses)
    return Stressed(
        higher_losses=repriced(loss=stress.loss_multiple),
        lower_recoveries=repriced(recovery=stress.recovery_multiple),
        higher_fees=repriced(fee=stress.fee_multiple),
        all_three=repriced(stress.loss_multiple, stress.recovery_multiple, stress.fee_multiple),
        break_even_loss_multiple=None if spare is None or spare < -1 else 1 + spare,
    )
