"""What is done about loans whose figures do not agree: refuse the tape, or count them in a note."""

from collections.abc import Callable
from dataclasses import dataclass

from backtest.errors import DataError
from backtest.months import Array
from backtest.tape.part import Part

LEAST_FOR_A_PATTERN = 3
# Shares of the loans that can fail a check before the failures are taken for a pattern.
A_STRAY_FEW = 0.001
A_FEW = 0.02
SEVERAL = 0.05
A_TENTH = 0.1
SOME = 0.25
MOST = 0.5
NEARLY_ALL = 0.8


@dataclass(frozen=True, kw_only=True)
class Misfits:
    """Loans that fail one check, among those that it could be made on.

    Real files have a few odd loans, and each is off by no more than its own amount. Many of them
    mean a wrong column, unit or status. A check with no `tolerated` share is of the impossible.
    """

    failed: Array
    figures: Callable[[int], str]  # of the loan in this row, as the end of a sentence
    cause: str
    among: Array | None = None
    tolerated: float = 0.0
    least: int = 1  # failures that are needed to refuse, however few loans were checked
    note: str | None = None  # what tolerated ones are called, if they are worth a note

    def settle(self, part: Part) -> list[str]:
        """Refuse the tape, or give the note on the few that are tolerated."""
        failed = self.failed if self.among is None else self.failed & self.among
        count = int(failed.sum())
        if not count:
            return []
        checked = len(failed) if self.among is None else int(self.among.sum())
        at = int(failed.argmax())
        example = f"{part.listings['loan_id'][at]} {self.figures(at)}"
        pattern = count >= LEAST_FOR_A_PATTERN or (2 * count >= checked and count >= self.least)
        if self.tolerated and not (pattern and count > self.tolerated * checked):
            return [f"{self.note}: {count:,}. Loan {example}."] if self.note else []
        others = f" {count - 1:,} more of {checked:,} loans are like it." if count > 1 else ""
        raise DataError(f"{part.where(at)}: loan {example}.{others} {self.cause}")


def money(cents: float) -> str:
    """An amount for a message."""
    return f"{cents / 100:,.2f}"
