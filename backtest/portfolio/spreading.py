"""The principal of runs of equal payments by month, with no row for each loan and month."""

import numpy as np

from backtest.money.amortisation import accumulated
from backtest.months import Array
from backtest.portfolio.groups import crossed

RATE_STEPS = 100_000  # runs are spread together if their rates agree to these many steps


def spread(
    group: Array, first: Array, months: Array, principal: Array, annual_rate: Array
) -> Array:
    """A row for each group and a column for each month, as far as the runs reach.

    Each argument has a value for each run, which pays in so many `months` from its `first`.
    """
    rows = int(group.max(initial=0)) + 1
    width = int((first + months).max(initial=1))
    whole = np.where(months == 1, principal, 0)
    flows = (
        np.bincount(group.astype(np.intp) * width + first, whole, rows * width)
        .astype(float)
        .reshape(rows, -1)
    )
    long = np.flatnonzero(months > 1)
    if len(long):
        _add_long(flows, group[long], first[long], months[long], principal[long], annual_rate[long])
    return flows


def _add_long(
    flows: Array, group: Array, first: Array, months: Array, principal: Array, annual_rate: Array
) -> None:
    """Within a run, principal grows at the loan's rate.

    So the runs of one group and rate are switched on in their last months and off before their
    first, and their sum is discounted back month by month.
    """
    steps = np.rint(annual_rate * RATE_STEPS).astype(np.int64)
    examples, cell = crossed(group, steps)
    annual_rate = steps / RATE_STEPS
    growth = 1 + annual_rate / 12
    grown = accumulated(annual_rate, months)
    before = principal / grown / growth
    last = before * (1 + grown * (growth - 1))

    start = int(first.min())
    stop = int((first + months).max())
    off = (first.astype(np.intp) - start) * len(examples) + cell  # in the month before the first
    on = off + months.astype(np.intp) * len(examples)
    size = (stop - start + 1) * len(examples)
    changes = np.bincount(on, last, size) - np.bincount(off, before, size)
    by_month = changes.reshape(-1, len(examples))[1:]
    discount = 1 / growth[examples]
    for month in range(len(by_month) - 1, 0, -1):
        by_month[month - 1] += by_month[month] * discount
    groups, firsts = np.unique(group[examples], return_index=True)
    flows[groups, start:stop] += np.add.reduceat(by_month, firsts, axis=1).T
