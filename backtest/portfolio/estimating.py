"""From pooled cash to an IRR with its sources of error."""

from dataclasses import replace

import numpy as np

from backtest.months import Array
from backtest.portfolio.doubt import Unsettled
from backtest.portfolio.linearising import linearised
from backtest.portfolio.pool import Pool
from backtest.portfolio.uncertainty import Estimate


def estimate(pool: Pool) -> Estimate | None:
    """The IRR of a pool that has a group for each issue month, if it has one."""
    (whole,) = estimates(pool)
    return whole


def estimates(pool: Pool) -> list[Estimate | None]:
    """The IRR of each of the groups that were given to `Pool.by_issue_month`."""
    book = pool.book
    months = book.issue_month_count
    groups = pool.groups // months
    net = pool.net.reshape(groups, months, -1)
    invested = pool.total(pool.dollars).reshape(groups, months)
    loans = pool.total().reshape(groups, months)
    found = [Estimate.of(*each, book.origin) for each in zip(net, invested, loans, strict=True)]
    if book.risks is None:
        return found

    def by_group(flows: Array) -> Array:
        return flows.reshape(groups, months, -1).sum(axis=1)

    unsettled = book.risks.of(pool.rows, pool.owed, pool.group // months, groups)
    owed = by_group(pool.valued("par"))
    projected = by_group(pool.net)
    if book.method != "projected":
        projected += by_group(pool.valued("projected") - pool.valued())
    return [
        _in_doubt(each, unsettled, group, owed[group], projected[group]) if each else None
        for group, each in enumerate(found)
    ]


def _in_doubt(
    rate: Estimate, unsettled: Unsettled, group: int, owed: Array, projected: Array
) -> Estimate:
    """`owed` has what open loans owe, in the months in which they are valued.

    `projected` has the net flows with those loans projected, however the rate values them.
    """
    final = linearised(projected[None]) if owed.any() else None
    if final is None:
        return rate
    per_dollar_lost = -np.average(final.per_dollar, weights=owed)
    doubt = unsettled.doubt(group, per_dollar_lost, misvalued=final.rate - rate.value)
    return replace(rate, doubt=doubt)
