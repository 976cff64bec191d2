"""Balances must roll forward. A few small breaks are counted; a large one, or many, are refused."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from backtest.money.terms import Repayment
from backtest.months import Array
from backtest.publishers.servicing.balances import ROUNDING_CENTS, Contracts, Periods
from backtest.publishers.servicing.endings import Lives
from backtest.publishers.servicing.streaming import BLANK, ServicingRows
from backtest.tape.core import DEFAULTED, OPEN, PAID, REMOVED
from backtest.tape.monthly import Histories, Slice

# As shares of the loan: the larger of the amount lent and the first balance.
LARGE_BREAK = 0.25
MOST_OWED = 1.25  # a payment that is taken back restores a balance, but not beyond this at once
MOST_CASH = 3  # in one row
ORDINARY_FEES = 0.01
MOST_INTEREST = 2  # times what the rate gives
WHICH_ARE_TOTALS = "list in data.history.running_totals just the amounts that are totals to date."


@dataclass(frozen=True)
class Oddity:
    """Something that a few rows may do. It is refused beyond a `most_share` of those that could."""

    counted: str | None  # what the tape's corrections call them
    refused: str = ""
    most_share: float = 1
    fewest: int = 3


ADJUSTED = Oddity(
    "Balances that moved by other than their principal and charge-offs",
    "does not roll forward: its balance moves by {} more or less than its principal and "
    f"charge-offs. Check the columns that are mapped, and {WHICH_ARE_TOTALS}",
    most_share=0.2,
)
RISEN = Oddity("Balances that rose")
UNDERPAID = Oddity(
    "Payments that are less than their principal",
    f"pays {{}} less than its principal. Check data.history.paid, and {WHICH_ARE_TOTALS}",
    most_share=0.2,
)
OVERPAID = Oddity(
    None,
    "pays {} beyond its principal, far more than its rate gives. Check data.history.paid and "
    f"data.columns.rate, and {WHICH_ARE_TOTALS}",
    most_share=0.5,
)
RECOVERED_AGAIN = Oddity(
    None,
    f"recovers {{}}, no less than in the row before. That looks like a total: {WHICH_ARE_TOTALS}",
    most_share=0.98,
    fewest=20,
)
TAKEN_BACK = Oddity(
    "Recoveries below zero",
    f"has a recovery of {{}} below zero. Check its sign, and {WHICH_ARE_TOTALS}",
    most_share=0.4,
    fewest=10,
)
UNPAID_END = Oddity(
    None,
    "ends with {} that is neither paid nor charged off. Map the columns that show where it went, "
    "or give such loans a status that data.statuses.removed lists.",
    most_share=0.25,
    fewest=5,
)
REVIVED = Oddity(
    "Loans that owe again after their end, whose later cash is counted with recoveries",
    "owes {} after it ended. If ids are used again, give each loan its own.",
    most_share=0.25,
    fewest=5,
)
NEGATIVE = Oddity("Balances below zero, taken as repaid")
NOT_LOST = Oddity("Recoveries on loans that had not been charged off")
SKIPPED = Oddity("Rows after a gap in an open loan's months, in which no cash is counted")


@dataclass(frozen=True)
class Found:
    """The rows of a slice that have an oddity, their cents, and how many could have had it."""

    oddity: Oddity
    at: Array
    cents: Array
    among: int


def oddities(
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
    note(ADJUSTED, np.abs(off) > ROUNDING_CENTS, off, going)
    if periods.principal is None:
        note(RISEN, fall < 0, fall, going)
    if periods.paid is not None:
        interest = periods.paid - (fall if periods.principal is None else periods.principal)
        note(UNDERPAID, interest < -ROUNDING_CENTS, interest, going)
        usual = size * (MOST_INTEREST * loans.annual_rate / 12 + ORDINARY_FEES)
        usual[loans.repayment == Repayment.BULLET] = np.inf
        note(OVERPAID, interest > rows.each_row(usual), interest, going & (periods.paid > 0))

    owned = lives.held | lives.later
    recovered = periods.recovered
    earlier = rows.before(recovered)
    earlier[rows.starts] = 0
    note(RECOVERED_AGAIN, recovered >= earlier, recovered, owned & (earlier > 0))
    note(TAKEN_BACK, recovered < 0, recovered, owned & (recovered != 0))
    note(NOT_LOST, rows.each_row(lives.status != DEFAULTED), recovered, owned & (recovered != 0))
    note(NEGATIVE, periods.closing < 0, periods.closing, lives.held)
    note(SKIPPED, periods.months > 1, np.zeros_like(periods.months), lives.held)

    last = lives.last + rows.span.start
    unpaid = ended & ~lives.closed & (periods.status[lives.last] != REMOVED)
    found.append(Found(UNPAID_END, last[unpaid], periods.owed[lives.last[unpaid]], ended.sum()))
    owes = periods.closing[rows.last]
    revived = ended & (lives.status == PAID) & (owes > 0) & (periods.status[rows.last] == OPEN)
    found.append(Found(REVIVED, rows.last[revived] + rows.span.start, owes[revived], ended.sum()))
    return found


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


def corrections(history: Histories[ServicingRows], found: Sequence[Found]) -> list[str]:
    """A sentence for each oddity that the tape has. One that too many rows have is refused."""
    sentences = []
    for oddity in dict.fromkeys(each.oddity for each in found):
        parts = [each for each in found if each.oddity is oddity]
        at = np.concatenate([part.at for part in parts])
        cents = np.abs(np.concatenate([part.cents for part in parts]).astype(np.int64))
        among = sum(part.among for part in parts)
        if len(at) >= oddity.fewest and len(at) > oddity.most_share * among:
            problem = oddity.refused.format(money(cents[0]))
            raise history.error(at[0], f"(like {len(at):,} of {among:,}) {problem}")
        if len(at) and oddity.counted:
            total = f", of {money(cents.sum())} in all" if cents.any() else ""
            sentences.append(f"{oddity.counted}: {len(at):,}{total}.")
    return sentences


def money(cents: float) -> str:
    """Cents as a message shows them."""
    return f"{cents / 100:,.2f}"
