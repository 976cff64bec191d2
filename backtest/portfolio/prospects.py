"""What a dollar owed on each kind of open loan has still to pay and to lose, by calendar month."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from backtest.money.expected import Expected
from backtest.months import Array
from backtest.portfolio.own_curves import Recovery


@dataclass(frozen=True)
class Projected:
    """What open loans have still to pay and to lose."""

    payments: Array
    fees: Array
    charged_off: Array
    recoveries: Array
    defaults: Array  # the number expected in each group

    @classmethod
    def zeros(cls, groups: int, width: int) -> Self:
        """Nothing yet, to add to."""
        payments, fees, charged_off, recoveries = np.zeros((4, groups, width))
        return cls(payments, fees, charged_off, recoveries, np.zeros(groups))

    @property
    def net(self) -> Array:
        """The cash that is expected, after fees."""
        return self.payments - self.fees + self.recoveries


@dataclass(frozen=True)
class Prospects:
    """Some kinds of loan. Each of the `flows` has a row a kind, and a column a month."""

    months: slice
    flows: tuple[Array, ...]  # as in Projected
    p_default: Array

    @classmethod
    def of(cls, expected: Expected, recovery: Recovery, unseen: Array, loss_delay: int) -> Self:
        """From each kind's projection, which starts in its `unseen` month."""
        first = int(unseen.min())
        month = unseen - first + np.arange(len(expected.payments))[:, None]
        span = int(month.max()) + max(loss_delay, int(recovery.wait.max())) + 1
        paid_in = np.arange(len(unseen)) * span + month

        def laid_out(place: Array, dollars: Array) -> Array:
            return np.bincount(place.ravel(), dollars.ravel(), len(unseen) * span).reshape(-1, span)

        flows = (
            laid_out(paid_in, expected.payments),
            laid_out(paid_in, expected.fees),
            laid_out(paid_in + loss_delay, expected.abandoned),
            laid_out(paid_in + recovery.wait, recovery.rate * expected.abandoned),
        )
        return cls(slice(first, first + span), flows, expected.p_default)

    def add_to(
        self, total: Projected, kind: Array, group: Array, owed: Array, loans: Array
    ) -> None:
        """Add some holdings, in order of `kind`: so many loans of a group, which owe so much."""
        from scipy.sparse import csc_array

        kinds = len(self.p_default)
        groups = len(total.defaults)
        starts = np.searchsorted(kind, np.arange(kinds + 1))
        held = csc_array((owed, group, starts), shape=(groups, kinds))
        tables = total.payments, total.fees, total.charged_off, total.recoveries
        for table, for_a_dollar in zip(tables, self.flows, strict=True):
            table[:, self.months] += held @ for_a_dollar
        total.defaults[:] += np.bincount(group, self.p_default[kind] * loans, groups)
