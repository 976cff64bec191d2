"""From pooled cash to an IRR with its sources of error."""

from dataclasses import dataclass, replace

import numpy as np

from backtest.money.returns import monthly_log_rate
from backtest.months import Array
from backtest.portfolio.book import Book
from backtest.portfolio.doubt import Doubt, Unsettled
from backtest.portfolio.luck import Volumes
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.uncertainty import Estimate

LARGEST_EXPONENT = 150  # a float ends near e to the 709th, and errors are squared


def estimate(pool: Pool) -> Estimate | None:
    """The IRR of a pool that has a group for each issue month, if it has one."""
    (whole,) = estimates(pool)
    return whole


def estimates_by(book: Book, picks: Picks, group: Array, groups: int) -> list[Estimate | None]:
    """The IRR of each numbered group of some picks."""
    return estimates(Pool.by_issue_month(book, picks, group, groups))


def estimates(pool: Pool) -> list[Estimate | None]:
    """The IRR of each of the groups that were given to `Pool.by_issue_month`."""
    book = pool.book
    months = book.issue_month_count
    groups = pool.groups // months
    net = pool.net.reshape(groups, months, -1)
    invested = pool.total(pool.dollars).reshape(groups, months)
    loans = pool.total().reshape(groups, months)
    found = [linearised(*each, book.origin) for each in zip(net, invested, loans, strict=True)]
    if book.risks is None:
        return [each.estimate if each else None for each in found]

    def by_group(flows: Array) -> Array:
        return flows.reshape(groups, months, -1).sum(axis=1)

    unsettled = book.risks.of(pool.rows, pool.owed, pool.group // months, groups)
    owed = by_group(pool.valued("par"))
    misvalued = by_group(pool.valued("projected") - pool.valued())
    return [
        _in_doubt(each, unsettled, group, owed[group], misvalued[group]) if each else None
        for group, each in enumerate(found)
    ]


@dataclass(frozen=True)
class Linearised:
    """An IRR, with no doubt yet about any projection."""

    estimate: Estimate
    per_dollar: Array  # what a dollar in each calendar month adds to the rate


def linearised(flows: Array, invested: Array, loans: Array, first_month: int) -> Linearised | None:
    """The IRR of net flows with a row for each issue month, and each month's money and loans."""
    total = flows.sum(axis=0)
    log_rate = monthly_log_rate(total)
    if log_rate is None:
        return None
    rate = float(np.expm1(12 * log_rate))
    calendar = np.arange(len(total))
    elapsed = calendar - np.average(calendar, weights=np.abs(total))
    discounts = np.exp(np.clip(-log_rate * elapsed, -LARGEST_EXPONENT, LARGEST_EXPONENT))
    slope = (total * discounts) @ elapsed
    per_dollar = np.zeros(len(total))
    if slope and rate > -1:
        per_dollar = discounts * 12 * (1 + rate) / slope
    estimate = Estimate(
        value=rate,
        first_month=first_month,
        shares=flows @ per_dollar,
        volumes=Volumes(invested / invested.sum(), loans),
        months=int(np.count_nonzero(invested)),
        doubt=Doubt.none(),
    )
    return Linearised(estimate, per_dollar)


def _in_doubt(
    rate: Linearised, unsettled: Unsettled, group: int, owed: Array, misvalued: Array
) -> Estimate:
    """`owed` has what open loans owe, in the months in which they are valued."""
    if not owed.any():
        return rate.estimate
    per_dollar_lost = -np.average(rate.per_dollar, weights=owed)
    doubt = unsettled.doubt(group, per_dollar_lost, float(misvalued @ rate.per_dollar))
    return replace(rate.estimate, doubt=doubt)
