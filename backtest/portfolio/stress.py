"""What a pool would have earned had things gone worse."""

from dataclasses import dataclass

from backtest.config.scenarios import Stress
from backtest.metrics import ratio
from backtest.money.returns import irr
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


def stressed(pool: Pool, stress: Stress) -> Stressed:
    """Reprice a pool under a config's multiples. Extra losses fall in the real ones' months."""
    invested = float(pool.dollars.sum())
    net = pool.net.sum(axis=0)
    fees = pool.with_projected("fees").sum(axis=0)
    recoveries = pool.with_projected("recoveries").sum(axis=0)
    losses = pool.losses.sum(axis=0)

    def repriced(loss: float = 1, recovery: float = 1, fee: float = 1) -> Repricing:
        change = (loss * recovery - 1) * recoveries - (loss - 1) * losses - (fee - 1) * fees
        flows = net + change
        return Repricing(loss, recovery, fee, ratio(flows.sum(), invested), irr(flows))

    net_losses = max(losses.sum() - recoveries.sum(), 0)
    spare = ratio(net.sum(), net_losses)
    return Stressed(
        higher_losses=repriced(loss=stress.loss_multiple),
        lower_recoveries=repriced(recovery=stress.recovery_multiple),
        higher_fees=repriced(fee=stress.fee_multiple),
        all_three=repriced(stress.loss_multiple, stress.recovery_multiple, stress.fee_multiple),
        break_even_loss_multiple=None if spare is None or spare < -1 else 1 + spare,
    )
