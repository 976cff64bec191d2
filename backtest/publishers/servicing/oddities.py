"""What a few monthly rows may do, and is counted; and how many of them are too many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from backtest.months import Array
from backtest.tape.checks.misfits import money
from backtest.tape.monthly import Outline, spelled
from backtest.tape.monthly.histories import MANY_LOANS

MOST_ROWS_LOST = 0.05  # of a month's
MOST_OF_A_MONTH = 0.5
MANY_ROWS = 20
WHICH_ARE_TOTALS = "list in data.history.running_totals just the amounts that are totals to date."


@dataclass(frozen=True)
class Oddity:
    """Something that a few rows may do. It is refused beyond a `most_share` of those that could."""

    counted: str | None  # what the tape's corrections call them
    refused: str = ""
    most_share: float = 1
    fewest: int = 3
    by_month: bool = False  # it is refused on most of one month's rows too, as one file may differ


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
    by_month=True,
)
UNDERPAID_END = Oddity(
    "Payoffs whose payment is less than their principal",
    "is repaid with {} less than its principal. List every column of cash received in "
    "data.history.paid, payoffs and prepayments too, and not the instalment that is due.",
    most_share=0.25,
    fewest=5,
)
LOSS_AS_CASH = Oddity(
    "Defaults that also show all that they owed as paid",
    "defaults, yet shows the {} that it owed as paid. If principal or payments include "
    'charge-offs, subtract those, as in ["Principal", "-Charge-off"], or map the cash received '
    "in data.history.paid.",
    most_share=0.5,
    fewest=2,
)
OVERPAID = Oddity(
    None,
    "pays {} beyond its principal, far more than its rate gives. Check data.history.paid and "
    f"data.columns.rate, and {WHICH_ARE_TOTALS}",
    most_share=0.5,
    by_month=True,
)
RECOVERED_AGAIN = Oddity(
    None,
    f"recovers {{}}, no less than in the row before. That looks like a total: {WHICH_ARE_TOTALS}",
    most_share=0.8,
    fewest=8,
)
TAKEN_BACK = Oddity("Recoveries below zero")
ALL_TAKEN_BACK = Oddity(
    None,
    "has a recovery of {} below zero, and recovers nothing in all. Check the sign, and "
    + WHICH_ARE_TOTALS,
    most_share=0.5,
    fewest=5,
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
NO_INTEREST = Oddity(
    None,
    "pays principal and no interest. List its interest and fees in data.history.paid too.",
    most_share=0.9,
)
WRITTEN_BACK = Oddity(
    "Charge-offs below zero",
    "has a charge-off of {} below zero. To turn a column's sign, put - before its name. Also "
    + WHICH_ARE_TOTALS,
    most_share=0.4,
    fewest=2,
)
LATE_IN_MONTHS = Oddity(
    None,
    "is one day later than a month before, so data.history.days_late seems to count months. Map a "
    "[data.sql] column that multiplies it by 30.",
    most_share=0.9,
    fewest=5,
)
PAID_UNSEEN = Oddity(None)  # after a gap, a balance is lower than its row explains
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


def corrections(outline: Outline, found: Sequence[Found]) -> list[str]:
    """A sentence for each oddity that the tape has. One that too many rows have is refused."""
    sentences = []
    for oddity in dict.fromkeys(each.oddity for each in found):
        parts = [each for each in found if each.oddity is oddity]
        at = np.concatenate([part.at for part in parts])
        cents = np.abs(np.concatenate([part.cents for part in parts]).astype(np.int64))
        among = sum(part.among for part in parts)
        if len(at) >= oddity.fewest and len(at) > oddity.most_share * among:
            problem = oddity.refused.format(money(cents[0]))
            raise outline.error(at[0], f"(like {len(at):,} of {among:,}) {problem}")
        if oddity.by_month and len(at) >= MANY_ROWS:
            _check_each_month(outline, oddity, at, cents)
        if oddity is PAID_UNSEEN and len(at) >= MANY_LOANS:
            _check_no_file_is_cut_short(outline, at)
        if len(at) and oddity.counted:
            total = f", of {money(cents.sum())} in all" if cents.any() else ""
            sentences.append(f"{oddity.counted}: {len(at):,}{total}.")
    return sentences


def _check_each_month(outline: Outline, oddity: Oddity, at: Array, cents: Array) -> None:
    for each, first, count in zip(
        *np.unique(outline.month_at(at), return_index=True, return_counts=True), strict=True
    ):
        if count >= MANY_ROWS and count > MOST_OF_A_MONTH * outline.rows_in(each):
            problem = oddity.refused.format(money(cents[first]))
            raise outline.error(at[first], f"(like {count:,} in that month) {problem}")


def _check_no_file_is_cut_short(outline: Outline, after_gap: Array) -> None:
    """Where many loans repaid principal in the same month without a row, that cash is missing."""
    skipped = outline.month_at(after_gap - 1) + 1
    for each, count in zip(*np.unique(skipped, return_counts=True), strict=True):
        if count >= MANY_LOANS and count > MOST_ROWS_LOST * outline.rows_in(each):
            raise outline.error(
                after_gap[skipped == each][0],
                f"has no row for {spelled(each)}, though its balance fell, and so it is for "
                f"{count:,} loans. That month's file seems to be cut short. Give all its rows.",
            )
