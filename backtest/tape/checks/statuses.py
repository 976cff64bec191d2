"""Checks that each loan's cash bears out its status."""

from collections.abc import Iterator

from backtest.months import first_day, months_of
from backtest.tape.checks.books import Books
from backtest.tape.checks.misfits import A_FEW, SEVERAL, SOME, Misfits
from backtest.tape.snapshots import USUAL_LAG_MONTHS

LEAST_REPAID_SHARE = 0.95


def repaid(books: Books) -> Iterator[Misfits]:
    """A repaid loan gave back what was lent, unless it was settled for less."""
    yield Misfits(
        failed=books.loans.paid < LEAST_REPAID_SHARE * books.loans.funded,
        among=books.repaid,
        tolerated=A_FEW,
        figures=books.paid,
        cause="That is cash that does not fit a repaid loan. Check the status, the cash columns "
        "and their unit, and that payments are whole.",
        note="Repaid loans that paid less than was lent, and are priced at what they paid",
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

    cause = (
        "If they stopped paying, give their real status. If their rows come from an older "
        "download, map its date as data.columns.snapshot. Otherwise check the cash column: only "
        "loans with level monthly payments can be priced."
    )
    yield Misfits(
        failed=behind > loans.part.terms.default_delay_months + 1,
        among=loans.called_current,
        tolerated=SEVERAL,
        figures=figures,
        cause=cause,
    )
    yield Misfits(
        failed=behind > USUAL_LAG_MONTHS,
        among=loans.called_current,
        tolerated=SOME,
        figures=figures,
        cause=cause,
        note="Loans called current that have stopped paying, and are valued as late",
    )
