"""Checks that the cash is that of each loan's stated rate and term."""

from collections.abc import Iterator

import numpy as np

from backtest.money.amortisation import balance_after
from backtest.months import Array
from backtest.tape.checks.books import Books
from backtest.tape.checks.misfits import LEAST_FOR_A_PATTERN, MOST, NEARLY_ALL, SOME, Misfits, money
from backtest.tape.dating import is_month

# Room between a stated figure and the one that the rate gives: odd days, rounding and day counts.
RATE_SHARE = 0.06
RATE_POINTS = 0.003
ROUNDING_CENTS = 100
INTEREST_SHARE = 0.1
AMOUNT_SHARE = 0.002
LEAST_MONTHS_OF_INTEREST = 6
CAPITALISED_MONTHS = 6  # of interest, that a payment holiday may add to a loan
MOST_COUNTABLE_PAYMENTS = 8  # of more, a few percent too little would pass for one payment fewer
DAYS_OF_GRACE = 2
SHORTEST_MONTH_DAYS = 28
LONGEST_MONTH_DAYS = 31
SET_THE_SHAPE = (
    'If the loans have another shape, set data.repayment ("level", "interest-only" or "bullet") or '
    'data.payment_frequency ("monthly", "fortnightly" or "weekly").'
)
WRONG_RATE = (
    "The rate may be an APR, which includes fees, or for another period: give the yearly rate "
    f"that the borrower pays. {SET_THE_SHAPE}"
)


def term_unit(books: Books) -> Iterator[Misfits]:
    """Loans that are repaid `term` days or weeks after issue have no term in months."""
    loans = books.loans
    if loans.part.layout.term_unit_is_known:
        return
    issued = loans.part.listings["issued"].to_physical()
    end = loans.part.facts["closed"].fill_null(loans.part.facts["last_payment"])
    days = (end.to_physical() - issued).fill_null(0).to_numpy()
    age = (books.snapshots.of_loan.to_physical() - issued).to_numpy()
    term = loans.term_months.astype(np.int32)
    within_a_month = np.abs(days - term) <= LONGEST_MONTH_DAYS
    in_that_month = is_month(end).to_numpy() & (term >= SHORTEST_MONTH_DAYS) & within_a_month
    for unit, due, on_time, tolerated in (
        ("days", term, np.abs(days - term) <= DAYS_OF_GRACE, SOME),
        ("days", term, in_that_month, MOST),
        ("weeks", 7 * term, np.abs(days - 7 * term) <= DAYS_OF_GRACE, SOME),
    ):
        yield Misfits(
            failed=books.repaid & on_time,
            among=(age >= due) & (loans.contracts.term_days == 0),
            tolerated=tolerated,
            figures=lambda at: f"has a term of {term[at]}, and was repaid after {days[at]} days",
            cause=f'The term seems to be in {unit}. Set data.columns.term_unit = "{unit}".',
        )


def instalments(books: Books) -> Iterator[Misfits]:
    """A stated instalment is the one that the amount, rate and term give."""
    loans = books.loans
    stated = loans.amount("instalment")
    room = RATE_SHARE * loans.annual_rate + RATE_POINTS
    slack = loans.contracts.instalment(loans.funded, room)
    slack += ROUNDING_CENTS - loans.level_payment
    if not stated.any():
        yield _payments_of_young_loans(books, slack)
        return

    def figures(at: int) -> str:
        return f"{books.has('instalment', at)}, which gives {money(loans.level_payment[at])}"

    capitalised = loans.level_payment * loans.annual_rate * CAPITALISED_MONTHS / 12
    excess = stated - loans.level_payment
    is_bullet = loans.contracts.is_bullet  # its one payment is at least the amount
    yield Misfits(
        failed=np.where(
            is_bullet, stated < loans.funded, (excess < -slack) | (excess > slack + capitalised)
        ),
        among=stated > 0,
        tolerated=SOME,
        figures=figures,
        cause=WRONG_RATE,
    )
    # Such a rate or amount would invent a profit or a loss of several times the loan. Some files
    # show a repaid loan's last, smaller payment instead.
    yield Misfits(
        failed=stated < loans.funded * loans.contracts.rate / 12 / 2,
        among=(stated > 0) & ~books.repaid,
        figures=figures,
        cause="That instalment would not cover half of the interest. Correct the row.",
    )


def _payments_of_young_loans(books: Books, slack: Array) -> Misfits:
    """With no instalment stated, a young loan's cash still shows it: it is a few whole payments."""
    loans = books.loans
    made = loans.instalments_covered
    on_schedule = loans.called_current & (books.periods - made <= 1) & (made <= books.periods)
    return Misfits(
        failed=loans.paid < made * (loans.level_payment - slack),
        among=on_schedule & (made >= 1) & (made <= MOST_COUNTABLE_PAYMENTS),
        tolerated=NEARLY_ALL,
        least=LEAST_FOR_A_PATTERN,
        figures=lambda at: (
            f"{books.paid(at)}, which gives instalments of {money(loans.level_payment[at])}"
        ),
        cause=WRONG_RATE,
    )


def interest_so_far(books: Books) -> Iterator[Misfits]:
    """A current loan's balance is what its payments leave at its rate."""
    loans = books.loans
    made = np.clip(loans.instalments_covered, books.periods - 1, books.periods)
    judged = loans.called_current & loans.stated("principal") & (made >= LEAST_MONTHS_OF_INTEREST)
    judged &= np.abs(loans.instalments_covered - books.periods) <= 1  # neither behind nor ahead
    judged &= ~loans.contracts.is_bullet
    if not judged.any():
        return
    each = loans.paid / np.maximum(made, 1)
    expected = balance_after(loans.funded, loans.contracts.rate, each, made)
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
