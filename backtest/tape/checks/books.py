"""What the checks share: how long each loan paid for, and its figures in words."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from backtest.months import Array, months_of
from backtest.tape.accounts import Accounts
from backtest.tape.checks.misfits import money
from backtest.tape.core import PAID
from backtest.tape.snapshots import Snapshots


@dataclass(frozen=True)
class Books:
    """The loans, as seen at their snapshots."""

    loans: Accounts
    snapshots: Snapshots

    @cached_property
    def end(self) -> pl.Series:
        """The date of the last payment or, failing that, of the closing or the snapshot."""
        facts = self.loans.part.facts
        return facts["last_payment"].fill_null(facts["closed"]).fill_null(self.snapshots.of_loan)

    @cached_property
    def months(self) -> Array:
        """From issue to the `end`."""
        return months_of(self.end) - self.loans.issued

    @cached_property
    def periods(self) -> Array:
        """The same in each loan's own periods."""
        return self.loans.periods_to_end(self.end)

    @cached_property
    def repaid(self) -> Array:
        """Which loans the file calls fully paid, whatever their cash says."""
        return self.loans.status == PAID

    def heading(self, fact: str) -> str:
        """The file's own name for a fact."""
        return self.loans.part.headings.get(fact) or fact

    def contract(self, at: int) -> str:
        """What was lent, in words."""
        loans = self.loans
        return (
            f"{money(loans.funded[at])} lent at {loans.annual_rate[at]:.2%} over "
            f"{loans.contracts.described(at)}"
        )

    def paid(self, at: int) -> str:
        """What came back, in words."""
        return (
            f"paid {money(self.loans.paid[at])} ({self.heading('paid')}) in {self.months[at]} "
            f"months, on {self.contract(at)}"
        )

    def has(self, fact: str, at: int) -> str:
        """One of a loan's amounts, in words."""
        amount = money(self.loans.amount(fact)[at])
        return f"has {amount} for {self.heading(fact)}, on {self.contract(at)}"
