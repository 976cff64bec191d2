"""Balances must roll forward. A few small breaks are counted; a large one, or many, are refused."""

import numpy as np

from backtest.money.terms import Repayment
from backtest.months import Array
from backtest.publishers.servicing import oddities
from backtest.publishers.servicing.balances import ROUNDING_CENTS, Contracts, Periods
from backtest.publishers.servicing.endings import SMALL_SHARE, Lives
from backtest.publishers.servicing.oddities import WHICH_ARE_TOTALS, Found, Oddity
from backtest.publishers.servicing.streaming import BLANK, ServicingRows
from backtest.tape.checks.misfits import money
from backtest.tape.core import DEFAULTED, OPEN, PAID, REMOVED
from backtest.tape.monthly import Histories, Slice

# As shares of the loan: the larger of the amount lent and the first balance.
LARGE_BREAK = 0.25
MOST_OWED = 1.25  # a payment that is taken back restores a balance, but not beyond this at once
MOST_CASH = 3  # in one row
ORDINARY_FEES = 0.01
MOST_INTEREST = 2  # times what the rate gives


def check(
    history: Histories[ServicingRows], rows: Slice, loans: Contracts, periods: Periods, lives: Lives
) -> list[Found]:
    """What is odd in a slice. A row that no loan could have is refused at once."""
    found = []

    def note(oddity: Oddity, odd: Array, cents: Array, among: Array) -> None:
        at = np.flatnonzero(odd & among)
        found.append(Found(oddity, at + rows.span.start, cents[at], int(np.count_nonzero(among))))

    ended = lives.bought & (lives.status != OPEN)
    going = lives.held.copy()
    going[lives.last[ended]] = False
    fall = periods.owed - periods.closing - periods.charged_off
    off = _unexplained(history, rows, periods, fall)
    size = np.maximum(loans.amount, periods.owed[rows.starts])
    _refuse_large_breaks(history, rows, periods, np.where(going, off, 0), size)
    _refuse_large_amounts(history, rows, loans, periods, lives, size)
    note(oddities.ADJUSTED, np.abs(off) > ROUNDING_CENTS, off, going)
    if periods.principal is None:
        note(oddities.RISEN, fall < 0, fall, going)
    if periods.paid is not None:
        interest = periods.paid - (fall if periods.principal is None else periods.principal)
        note(oddities.UNDERPAID, interest < -ROUNDING_CENTS, interest, going)
        usual = size * (MOST_INTEREST * loans.annual_rate / 12 + ORDINARY_FEES)
        usual[loans.repayment == Repayment.BULLET] = np.inf
        note(
            oddities.OVERPAID, interest > rows.each_row(usual), interest, going & (periods.paid > 0)
        )
        due = going & (periods.paid > 0) & rows.each_row(loans.annual_rate > 0)
        note(oddities.NO_INTEREST, np.abs(interest) <= 1, interest, due)
    charged_off = periods.charged_off
    note(oddities.WRITTEN_BACK, charged_off < 0, charged_off, lives.held & (charged_off != 0))
    if history.rows.days_late is not None:
        days = history.rows.days_late[rows.span]
        more = days - rows.before(days)
        note(oddities.LATE_IN_MONTHS, more == 1, more, going & (more > 0) & (days > more))

    owned = lives.held | lives.later
    recovered = periods.recovered
    found += [_never_falling(rows, recovered), _all_taken_back(rows, recovered)]
    note(oddities.TAKEN_BACK, recovered < 0, recovered, owned & (recovered != 0))
    note(
        oddities.NOT_LOST,
        rows.each_row(lives.status != DEFAULTED),
        recovered,
        owned & (recovered != 0),
    )
    note(oddities.NEGATIVE, periods.closing < 0, periods.closing, lives.held)
    note(oddities.SKIPPED, periods.months > 1, np.zeros_like(periods.months), lives.held)
    note(oddities.PAID_UNSEEN, (periods.months > 1) & (off > ROUNDING_CENTS), off, going)

    return [*found, *_odd_endings(history, rows, loans, periods, lives)]


def _odd_endings(
    history: Histories[ServicingRows], rows: Slice, loans: Contracts, periods: Periods, lives: Lives
) -> list[Found]:
    """The row that ends a loan has the largest sums, so its cash must fit how the loan ended."""
    found = []

    def note(oddity: Oddity, odd: Array, cents: Array, among: Array, at: Array) -> None:
        odd = odd & among
        found.append(Found(oddity, at[odd] + rows.span.start, cents[odd], among.sum()))

    last = lives.last
    ended = lives.bought & (lives.status != OPEN)
    owed = periods.owed[last]
    small = SMALL_SHARE * loans.amount
    unpaid = ~lives.closed & (periods.status[last] != REMOVED)
    note(oddities.UNPAID_END, unpaid, owed, ended, last)
    owes = periods.closing[rows.last]
    revived = (lives.status == PAID) & (owes > 0) & (periods.status[rows.last] == OPEN)
    note(oddities.REVIVED, revived, owes, ended, rows.last)
    if periods.paid is not None:
        short = lives.last_principal - periods.paid[last]
        note(oddities.UNDERPAID_END, short > small, short, ended & (lives.status == PAID), last)
    cash = periods.principal if periods.paid is None else periods.paid
    if cash is not None:
        is_loss = (periods.charged_off[last] > small) | (history.rows.charged_off is None)
        defaults = ended & (lives.status == DEFAULTED) & (owed > small) & is_loss
        note(oddities.LOSS_AS_CASH, cash[last] >= owed - ROUNDING_CENTS, owed, defaults, last)
    return found


def _never_falling(rows: Slice, recovered: Array) -> Found:
    """The loans whose recoveries never fall, among those with a row after their first one."""
    earlier = rows.before(recovered)
    earlier[rows.starts] = 0
    at = np.flatnonzero(earlier > 0)
    loans, first = np.unique(rows.loan[at], return_index=True)
    falling = rows.loan[at[recovered[at] < earlier[at]]]
    odd = at[first[~np.isin(loans, falling)]]
    return Found(oddities.RECOVERED_AGAIN, odd + rows.span.start, recovered[odd], len(loans))


def _all_taken_back(rows: Slice, recovered: Array) -> Found:
    """The loans whose recoveries add up to 0 or less, among those that have any.

    Real tapes take back part of many recoveries, so the count of such rows says little.
    """
    at = np.flatnonzero(recovered)
    totals = np.add.reduceat(recovered, rows.starts, dtype=np.int64)
    lost = at[(recovered[at] < 0) & (totals[rows.loan[at] - rows.own.start] <= 0)]
    odd = lost[np.unique(rows.loan[lost], return_index=True)[1]]
    among = len(np.unique(rows.loan[at]))
    return Found(oddities.ALL_TAKEN_BACK, odd + rows.span.start, recovered[odd], among)


def _unexplained(
    history: Histories[ServicingRows], rows: Slice, periods: Periods, fall: Array
) -> Array:
    """How far each balance fell beyond its principal, or else opened below the last closing one."""
    off: Array = np.zeros_like(fall) if periods.principal is None else fall - periods.principal
    if periods.principal is None and periods.paid is not None:
        off = np.maximum(fall - periods.paid, 0)
    if history.rows.opening_balance is not None and history.rows.closing_balance is not None:
        opening = history.rows.opening_balance[rows.span]
        jumps = np.flatnonzero((opening != periods.owed) & (opening != BLANK))
        jumps = jumps[~np.isin(jumps, rows.starts)]
        jump = periods.owed[jumps] - opening[jumps]
        off[jumps] = np.where(np.abs(jump) > np.abs(off[jumps]), jump, off[jumps])
    return off


def _refuse_large_breaks(
    history: Histories[ServicingRows], rows: Slice, periods: Periods, off: Array, size: Array
) -> None:
    at = np.flatnonzero((off != 0) | (periods.closing > periods.owed))
    own_size = size[rows.loan[at] - rows.own.start]
    owed = periods.owed[at]
    closing = periods.closing[at]
    large = LARGE_BREAK * own_size
    swollen = (closing - owed > large) & (closing > MOST_OWED * own_size)
    opens_wrong = (np.abs(off[at]) > large) & (closing <= owed)
    history.refuse(
        swollen | opens_wrong,
        at + rows.span.start,
        lambda row: (
            f"does not roll forward: it owed {money(owed[row])} before the period and "
            f"{money(closing[row])} after it, which its other figures do not explain. One of them "
            "is mistyped, or a row is missing. Correct it or, if many are wrong, "
            f"{WHICH_ARE_TOTALS}"
        ),
    )


def _refuse_large_amounts(
    history: Histories[ServicingRows],
    rows: Slice,
    loans: Contracts,
    periods: Periods,
    lives: Lives,
    size: Array,
) -> None:
    first = rows.starts
    history.refuse(
        lives.bought & (size > MOST_CASH * loans.amount),
        first + rows.span.start,
        lambda loan: (
            f"owes {money(size[loan])} of the {money(loans.amount[loan])} lent. One of the two is "
            "mistyped, or in another unit. Correct it."
        ),
    )
    most = size * (MOST_CASH + loans.annual_rate * loans.term_months / 12)
    owned = lives.held | lives.later
    for what, cents in (
        ("a payment", periods.paid),
        ("a charge-off", periods.charged_off),
        ("a recovery", periods.recovered),
    ):
        if cents is None:
            continue
        at = np.flatnonzero((np.abs(cents) > most.min()) & owned)
        loan = rows.loan[at] - rows.own.start
        for row in np.flatnonzero(np.abs(cents[at]) > most[loan]):
            raise history.error(
                at[row] + rows.span.start,
                f"has {what} of {money(cents[at[row]])}, on {money(size[loan[row]])} lent. It is "
                "mistyped, or in another unit. Correct it.",
            )
