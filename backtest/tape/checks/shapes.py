"""Checks that repaid loans paid the interest of level monthly payments, and no other shape's."""

from collections.abc import Iterator

import numpy as np

from backtest.money.amortisation import balance_after
from backtest.months import Array
from backtest.tape.checks.books import Books
from backtest.tape.checks.misfits import LEAST_FOR_A_PATTERN, MOST, SEVERAL, SOME, Misfits, money
from backtest.tape.checks.rates import INTEREST_SHARE, WRONG_RATE

ROUNDING_SHARE = 0.0002
FEES_SHARE = 0.005
LEAST_MONTHS_REPAID = 3
MUCH_MORE_INTEREST = 1.2
SAME_INTEREST_SHARE = 0.03
SHORT_TERM_MONTHS = 6
HARDLY_ANY_INTEREST = 0.25
NOT_LEVEL = (
    "That is interest on the whole amount throughout, as on a bullet, interest-only or flat-rate "
    "loan. Only loans with level monthly payments can be priced."
)
NO_INTEREST = "That leaves out the interest. The column must hold all that the borrower paid."


def interest_in_all(books: Books) -> Iterator[Misfits]:
    """Repaid loans paid a level loan's interest. An extension may add interest on all of it."""
    loans = books.loans
    rows = np.flatnonzero(books.repaid)
    funded = loans.funded[rows]
    rate = loans.annual_rate[rows]
    term = loans.term_months[rows]
    level = loans.level_payment[rows]
    months = np.maximum(books.months[rows], 0)
    interest = loans.paid[rows] - funded

    def scheduled(until: Array) -> Array:
        made = np.clip(until, 0, term)
        within_term = level * made + balance_after(funded, rate, level, made) - funded
        return within_term + np.maximum(months - term, 0) * funded * rate / 12

    def misfits(failed: Array, among: Array, tolerated: float, cause: str, least: int) -> Misfits:
        of_tape = np.zeros((2, len(loans.funded)), bool)
        of_tape[:, rows] = failed, among
        return Misfits(
            failed=of_tape[0],
            among=of_tape[1],
            tolerated=tolerated,
            least=least,
            figures=lambda at: (
                f"{books.paid(at)}, where level payments come to "
                f"{money((funded + scheduled(months))[np.searchsorted(rows, at)])}"
            ),
            cause=cause,
        )

    # Dates give only whole months, so a loan may have run for up to one more.
    most = MUCH_MORE_INTEREST * scheduled(months + 1) + ROUNDING_SHARE * funded
    simple = funded * rate * months / 12
    compound = funded * np.expm1(months * np.log1p(rate / 12))
    on_all_of_it = (interest >= (1 - SAME_INTEREST_SHARE) * simple) & (interest > most)
    on_all_of_it &= interest <= (1 + SAME_INTEREST_SHARE) * compound
    # On a short loan, one late fee can come to the same.
    short = term <= SHORT_TERM_MONTHS
    yield misfits(on_all_of_it, (simple > most) & ~short, SEVERAL, NOT_LEVEL, 1)
    yield misfits(on_all_of_it, (simple > most) & short, SOME, NOT_LEVEL, 1)

    ran_to_term = months >= term - 1
    seasoned = ran_to_term | (months >= LEAST_MONTHS_REPAID)
    too_much = interest > most + FEES_SHARE * funded
    yield misfits(too_much, seasoned, MOST, WRONG_RATE, LEAST_FOR_A_PATTERN)
    due = scheduled(months - 1) - ROUNDING_SHARE * funded
    hardly_any = interest < HARDLY_ANY_INTEREST * due
    yield misfits(hardly_any, seasoned, MOST, NO_INTEREST, LEAST_FOR_A_PATTERN)
    due = level * term - funded - ROUNDING_SHARE * funded
    too_little = interest < (1 - INTEREST_SHARE) * due
    yield misfits(too_little, months >= term, MOST, WRONG_RATE, LEAST_FOR_A_PATTERN)
