"""Checks that the cash is that of a level monthly loan, at its stated rate and term."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from backtest.money.amortisation import balance_after, instalment
from backtest.months import Array
from backtest.tape.checks.books import Books
from backtest.tape.checks.misfits import MOST, SEVERAL, SOME, Misfits, money
from backtest.tape.dating import is_month

# Room between a stated figure and the one that the rate gives: odd days, rounding and day counts.
RATE_SHARE = 0.06
RATE_POINTS = 0.003
ROUNDING_CENTS = 100
INTEREST_SHARE = 0.1
AMOUNT_SHARE = 0.002
LEAST_MONTHS_OF_INTEREST = 6
MUCH_MORE_INTEREST = 1.2
SAME_INTEREST_SHARE = 0.03
DAYS_OF_GRACE = 2
WRONG_RATE = (
    "The rate may be an APR, which includes fees, or for another period: give the yearly rate "
    "that the borrower pays. Only loans with level monthly payments can be priced."
)


def term_unit(books: Books) -> Iterator[Misfits]:
    """Loans that are repaid `term` days or weeks after issue have no term in months."""
    loans = books.loans
    if loans.part.terms.term_unit_is_known:
        return
    issued = loans.part.listings["issued"].to_physical()
    end = loans.part.facts["closed"].fill_null(loans.part.facts["last_payment"])
    days = (end.to_physical() - issued).fill_null(0).to_numpy()
    age = (books.snapshots.of_loan.to_physical() - issued).to_numpy()
    term = loans.term_months.astype(np.int32)
    in_that_month = is_month(end).to_numpy() & (term >= 28) & (np.abs(days - term) <= 31)
    for unit, term_days, roughly in (("days", term, in_that_month), ("weeks", 7 * term, False)):
        yield Misfits(
            failed=books.repaid & ((np.abs(days - term_days) <= DAYS_OF_GRACE) | roughly),
            among=age >= term_days,
            tolerated=SOME,
            figures=lambda at: f"has a term of {term[at]}, and was repaid after {days[at]} days",
            cause=f"The term seems to be in {unit}. Only terms in months can be priced.",
        )


def instalments(books: Books) -> Iterator[Misfits]:
    """A stated instalment is the one that the amount, rate and term give."""
    loans = books.loans
    stated = loans.amount("instalment")
    if not stated.any():
        return

    def figures(at: int) -> str:
        return f"{books.has('instalment', at)}, which gives {money(loans.level_payment[at])}"

    room = RATE_SHARE * loans.annual_rate + RATE_POINTS
    slack = instalment(loans.funded, loans.annual_rate + room, loans.term_months)
    slack += ROUNDING_CENTS - loans.level_payment
    yield Misfits(
        failed=np.abs(stated - loans.level_payment) > slack,
        among=stated > 0,
        tolerated=SOME,
        figures=figures,
        cause=WRONG_RATE,
    )
    # Projecting at such a rate would invent several times the loan's amount in interest.
    yield Misfits(
        failed=stated < loans.funded * loans.annual_rate / 12 / 2,
        among=(stated > 0) & loans.called_current,
        figures=figures,
        cause="That instalment would not cover half of the interest. Correct the row.",
    )


def interest_so_far(books: Books) -> Iterator[Misfits]:
    """A current loan's balance is what its payments leave at its rate."""
    loans = books.loans
    made = np.clip(loans.instalments_covered, books.months - 1, books.months)
    judged = loans.called_current & loans.stated("principal") & (made >= LEAST_MONTHS_OF_INTEREST)
    judged &= np.abs(loans.instalments_covered - books.months) <= 2  # neither behind nor ahead
    if not judged.any():
        return
    monthly = loans.paid / np.maximum(made, 1)
    expected = balance_after(loans.funded, loans.annual_rate, monthly, made)
    interest = loans.paid - (loans.funded - expected)
    owed = loans.funded - loans.amount("principal")
    yield Misfits(
        failed=np.abs(owed - expected) > INTEREST_SHARE * interest + AMOUNT_SHARE * loans.funded,
        among=judged,
        tolerated=MOST,
        figures=lambda at: (
            f"{books.paid(at)}. That leaves {money(expected[at])} owing, but "
            f"{books.heading('principal')} gives {money(owed[at])}"
        ),
        cause=WRONG_RATE,
    )


def interest_in_all(books: Books) -> Iterator[Misfits]:
    """Repaid loans paid a level loan's interest. An extension may add interest on all of it."""
    loans = books.loans
    monthly_interest = loans.funded * loans.annual_rate / 12
    interest = loans.paid - loans.funded
    scheduled = loans.level_payment * loans.term_months - loans.funded
    extension = np.maximum(books.months - loans.term_months, 0) * monthly_interest
    rounding = AMOUNT_SHARE * loans.funded
    too_much = interest > MUCH_MORE_INTEREST * (scheduled + extension) + rounding
    ran_to_term = books.repaid & (books.months >= loans.term_months - 1)
    figures = partial(_against_schedule, books, scheduled)

    on_all_of_it = monthly_interest * loans.term_months
    yield Misfits(
        failed=too_much & (np.abs(interest - on_all_of_it) <= SAME_INTEREST_SHARE * on_all_of_it),
        among=ran_to_term,
        tolerated=SEVERAL,
        figures=figures,
        cause="That is interest on the whole amount throughout, as on a bullet, interest-only or "
        "flat-rate loan. Only loans with level monthly payments can be priced.",
    )
    yield Misfits(
        failed=too_much, among=ran_to_term, tolerated=MOST, figures=figures, cause=WRONG_RATE
    )
    if loans.is_open.any():  # too high a rate changes no cash, but open loans are projected at it
        yield Misfits(
            failed=interest < (1 - INTEREST_SHARE) * scheduled - rounding,
            among=ran_to_term,
            tolerated=MOST,
            figures=figures,
            cause=WRONG_RATE,
        )


def _against_schedule(books: Books, interest: Array, at: int) -> str:
    total = books.loans.funded[at] + interest[at]
    return f"{books.paid(at)}, where level payments come to {money(total)}"
