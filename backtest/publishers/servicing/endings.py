"""Where each loan's life on the tape begins and ends, and how it ends."""

from dataclasses import dataclass

import numpy as np

from backtest.months import Array
from backtest.publishers.mapped_statuses import NEVER_FUNDED
from backtest.publishers.servicing.balances import ROUNDING_CENTS, Contracts, Periods
from backtest.publishers.servicing.streaming import BLANK, ServicingRows
from backtest.tape.core import DEFAULTED, OPEN, PAID, REMOVED
from backtest.tape.monthly import Histories, Slice

SMALL_SHARE = 0.02  # of the amount lent: what a lender may waive on a loan that is repaid


@dataclass(frozen=True)
class Lives:
    """For each loan of a slice, and then for each row."""

    never_funded: Array
    bought: Array  # it had a balance, and had not ended, when it could first be bought
    last: Array  # the row in which it ends, or else its last
    status: Array  # OPEN unless a row ends it
    closed: Array  # its books are closed. One that is removed with a balance is valued as open.
    last_principal: Array  # cents repaid in the last row, if that ends it

    held: Array  # from the purchase to the `last` row
    later: Array  # after that


def lives_of(
    history: Histories[ServicingRows], rows: Slice, loans: Contracts, periods: Periods
) -> Lives:
    """A loan ends in the first row that has no balance, or says so. No later row changes that."""
    place = np.arange(len(periods.month))
    charged = np.flatnonzero(periods.charged_off > 0)
    left = periods.owed[charged] - periods.charged_off[charged]
    if periods.principal is not None:
        left -= np.where(np.isin(charged, rows.starts), 0, periods.principal[charged])
    ends = (periods.closing <= 0) | (periods.status != OPEN)
    ends[charged[left <= ROUNDING_CENTS]] = True
    first_end = np.minimum.reduceat(np.where(ends, place, len(place)), rows.starts)
    last = np.minimum(first_end, rows.last)
    ended = first_end <= rows.last
    word = periods.status[last]
    ends_at_once = first_end == rows.starts
    never_funded = ends_at_once & (word == NEVER_FUNDED)
    ended_before = periods.bought_after | _ended_earlier(history, rows, loans, periods)
    bought = ~(never_funded | (ends_at_once & ended_before))

    later = place > rows.each_row(np.where(bought, last, len(place)))
    held = rows.each_row(bought) & ~later
    held[rows.starts[periods.bought_after]] = False
    lost = np.add.reduceat(np.where(held, periods.charged_off, 0), rows.starts, dtype=np.int64)
    small = SMALL_SHARE * loans.amount
    defaulted = ended & ((word == DEFAULTED) | (lost > np.where(word == OPEN, 0, small)))
    due = np.maximum(periods.owed[last] - periods.charged_off[last], 0)
    repaid = np.minimum(_principal_shown(periods, last, defaulted), due)
    still_owing = ended & ~defaulted & (due - repaid > small)
    _check_closing_is_given(history, rows.span.start + last, bought & still_owing & (word == OPEN))
    repaid = np.where(still_owing, _principal_before_leaving(periods, last, repaid), repaid)
    removed = still_owing | (word == REMOVED) | (word == NEVER_FUNDED)
    return Lives(
        never_funded=never_funded,
        bought=bought,
        last=last,
        status=np.select([~ended, defaulted, removed], [OPEN, DEFAULTED, REMOVED], PAID),
        closed=ended & ~still_owing,
        last_principal=np.where(defaulted | still_owing, repaid, due),
        held=held,
        later=later,
    )


def _principal_shown(periods: Periods, last: Array, defaulted: Array) -> Array:
    """The most principal that each of these rows shows to have come back."""
    if periods.principal is not None:
        shown: Array = periods.principal[last]
        if periods.paid is not None:
            paid = periods.paid[last]  # a default's principal may include what was charged off
            shown = np.where(defaulted, np.minimum(shown, paid), np.maximum(shown, paid))
        return shown
    word = periods.status[last]
    closing = periods.closing[last]
    owed = periods.owed[last]
    unexplained = (defaulted & (periods.charged_off[last] == 0)) | (word == REMOVED)
    by_balance = np.where(unexplained, np.where(closing > 0, owed - closing, 0), owed)
    if periods.paid is None:
        return by_balance
    return np.minimum(periods.paid[last], np.where(defaulted, by_balance, owed))


def _principal_before_leaving(periods: Periods, last: Array, most: Array) -> Array:
    """For a loan that leaves with a balance: without the interest that `most` may include."""
    closing = periods.closing[last]
    by_balance = periods.owed[last] - closing - periods.charged_off[last]
    stated = most if periods.principal is None else periods.principal[last]
    return np.where(closing > 0, by_balance, stated)


def _ended_earlier(
    history: Histories[ServicingRows], rows: Slice, loans: Contracts, periods: Periods
) -> Array:
    """A first row in which nothing moves may be that of a loan that is over, or was never lent.

    Some tapes go on showing the balance of a loan that ended before they began.
    """
    first = rows.starts
    idle = periods.charged_off[first] == 0
    for cents in (periods.paid, periods.principal):
        if cents is not None:
            idle &= cents[first] == 0
    opening = history.rows.opening_balance
    opens_at_zero = opening is not None and opening[rows.span.start + first] == 0
    is_seasoned = loans.originated < periods.month[first] - 1
    has_ended = is_seasoned & (periods.status[first] != OPEN) & ~periods.bought_after
    stale = has_ended & (periods.closing[first] >= periods.owed[first])
    history.refuse(
        stale & (periods.status[first] == DEFAULTED) & (history.rows.charged_off is None),
        rows.span.start + first,
        lambda _: (
            "is charged off in its first row, which does not show whether that was before the "
            "period. Map data.history.charged_off, or set data.history.buy_after_first_period = "
            "true."
        ),
    )
    earlier: Array = idle & (stale | opens_at_zero)
    return earlier


def _check_closing_is_given(history: Histories[ServicingRows], at: Array, unpaid: Array) -> None:
    """An empty balance is 0 only where something else shows that the loan ended."""
    if history.rows.closing_balance is not None:
        history.refuse(
            unpaid & (history.rows.closing_balance[at] == BLANK),
            at,
            lambda _: "has no closing balance, and was neither repaid nor charged off. Fill it in.",
        )
