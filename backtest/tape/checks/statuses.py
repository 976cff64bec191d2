"""Checks that each loan's cash bears out its status."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from backtest.months import Array, first_day, months_of
from backtest.tape.accounts import Accounts
from backtest.tape.checks.books import Books
from backtest.tape.checks.misfits import (
    A_FEW,
    A_TENTH,
    LEAST_FOR_A_PATTERN,
    MOST,
    SEVERAL,
    SOME,
    Misfits,
)
from backtest.tape.checks.rates import SET_THE_SHAPE
from backtest.tape.snapshots import USUAL_LAG_MONTHS
from backtest.tape.totals import LATEST_MONTHS_PAST_TERM

LEAST_REPAID_SHARE = 0.95
LEAST_SETTLED_SHARE = 0.5
MOST_RECOVERED_SHARE = 0.01
LEAST_LOANS_OF_A_VINTAGE = 10


def repaid(books: Books) -> Iterator[Misfits]:
    """A repaid loan gave back what was lent, unless it was settled for less."""
    loans = books.loans
    cause = (
        "That is cash that does not fit a repaid loan. Check the status, the cash columns and "
        "their unit, and that payments are whole."
    )
    yield Misfits(
        failed=loans.paid < LEAST_SETTLED_SHARE * loans.funded,
        among=books.repaid,
        tolerated=A_FEW,
        figures=books.paid,
        cause=cause,
    )
    yield Misfits(
        failed=loans.paid < LEAST_REPAID_SHARE * loans.funded,
        among=books.repaid,
        tolerated=A_TENTH,
        figures=books.paid,
        cause=cause,
        note="Repaid loans that paid less than was lent, and are priced at what they paid",
    )
    yield Misfits(
        failed=loans.amount("recovered") > MOST_RECOVERED_SHARE * loans.funded,
        among=books.repaid,
        tolerated=A_TENTH,
        least=LEAST_FOR_A_PATTERN,
        figures=partial(books.has, "recovered"),
        cause="A repaid loan has nothing to recover. Check that column.",
    )


def current(books: Books) -> Iterator[Misfits]:
    """Many lenders call every open loan live. Those that are behind are valued as late."""
    loans = books.loans
    now = months_of(books.snapshots.of_loan)
    behind = loans.months_behind(now)

    def figures(at: int) -> str:
        return (
            f"is called current in {first_day(int(now[at])):%B %Y}, but is paid only through "
            f"{first_day(int(loans.paid_through[at])):%B %Y}: it {books.paid(at)}"
        )

    yield Misfits(
        failed=loans.is_open & (now - loans.issued > loans.term_months + LATEST_MONTHS_PAST_TERM),
        figures=lambda at: f"is still open, though issued on {loans.part.listings['issued'][at]}",
        cause="That is over ten years past its term. Correct the date or the status.",
    )
    cause = (
        "If they stopped paying, give their real status. If their rows come from an older "
        "download, map its date as data.columns.snapshot. If first payments are deferred, map "
        f"data.columns.last_payment. Otherwise check the cash column. {SET_THE_SHAPE}"
    )
    yield Misfits(
        failed=behind > loans.part.economics.default_delay_months + 1,
        among=loans.called_current,
        tolerated=SEVERAL,
        figures=figures,
        cause=cause,
    )
    stopped = loans.called_current & (behind > USUAL_LAG_MONTHS)
    # Those that missed their last, large sum did so in step, and stay open long after it was due.
    yield Misfits(
        failed=stopped & loans.awaits_principal,
        tolerated=MOST,
        figures=figures,
        cause=cause,
        note="Loans called current that are past their term, and are valued as late",
    )
    stopped &= ~loans.awaits_principal
    yield Misfits(failed=_stopped_together(loans, stopped), figures=figures, cause=cause)
    yield Misfits(
        failed=stopped,
        among=loans.called_current,
        tolerated=SOME,
        figures=figures,
        cause=cause,
        note="Loans called current that have stopped paying, and are valued as late",
    )


def _stopped_together(loans: Accounts, stopped: Array) -> Array:
    """The stopped loans of issue months in which stopping is the rule, as in an older download."""
    vintage = loans.issued - loans.issued.min()
    count = np.bincount(vintage, stopped)
    is_the_rule = count > MOST * np.bincount(vintage, loans.called_current)
    is_the_rule &= count >= LEAST_LOANS_OF_A_VINTAGE
    # Once an issue month has matured, its few late loans are all that is still open.
    is_the_rule &= count > SEVERAL * np.bincount(vintage)
    together: Array = stopped & is_the_rule[vintage]
    return together
