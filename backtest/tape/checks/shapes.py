"""Checks that repaid loans paid the interest of their stated shape, and no other's."""

from collections.abc import Iterator

import numpy as np

from backtest.money.amortisation import instalment
from backtest.months import Array
from backtest.tape.checks.books import Books
from backtest.tape.checks.misfits import LEAST_FOR_A_PATTERN, MOST, SEVERAL, SOME, Misfits, money
from backtest.tape.checks.rates import INTEREST_SHARE, SET_THE_SHAPE, WRONG_RATE
from backtest.tape.contracts import MONTH_DAYS, Contracts, day_numbers
from backtest.tape.dating import is_month

ROUNDING_SHARE = 0.0002
FEES_SHARE = 0.005
LEAST_MONTHS_REPAID = 3
MUCH_MORE_INTEREST = 1.2
SAME_INTEREST_SHARE = 0.03
SHORT_TERM_MONTHS = 6
HARDLY_ANY_INTEREST = 0.25
PAYMENTS_A_YEAR = {"weekly": 52, "fortnightly": 26}
SAME_FREQUENCY_SHARE = 0.1  # of the way to the interest of monthly payments
SHORT_LIFE_DAYS = 120
MOST_TIME_MISSTATED = 0.1
MORE_OFTEN = 'That is the interest of {0} payments. Set data.payment_frequency = "{0}".'
NOT_LEVEL = (
    "That is interest on the whole amount throughout, as on a bullet or interest-only loan. "
    'Set data.repayment = "bullet" or "interest-only", or map data.columns.repayment. If the rate '
    "is a flat one on level payments, give the rate on the falling balance instead."
)
NO_INTEREST = "That leaves out the interest. The column must hold all that the borrower paid."


def interest_in_all(books: Books) -> Iterator[Misfits]:
    """Repaid loans paid their shape's interest. An extension may add interest on all of it."""
    loans = books.loans
    rows = np.flatnonzero(books.repaid)
    contracts = loans.contracts.take(rows)
    funded = loans.funded[rows]
    term = contracts.periods
    periods = np.maximum(books.periods[rows], 0)
    interest = loans.paid[rows] - funded

    def scheduled(until: Array) -> Array:
        extended = np.maximum(periods - term, 0) * funded * contracts.rate / 12
        return contracts.interest(funded, until) + extended

    def misfits(failed: Array, among: Array, tolerated: float, cause: str, least: int) -> Misfits:
        of_tape = np.zeros((2, len(loans.funded)), bool)
        of_tape[:, rows] = failed, among
        return Misfits(
            failed=of_tape[0],
            among=of_tape[1],
            tolerated=tolerated,
            least=least,
            figures=lambda at: (
                f"{books.paid(at)}, where its schedule comes to "
                f"{money((funded + scheduled(periods))[np.searchsorted(rows, at)])}"
            ),
            cause=cause,
        )

    # Dates give only whole periods, so a loan may have run for up to one more.
    most = MUCH_MORE_INTEREST * scheduled(periods + 1) + ROUNDING_SHARE * funded
    simple = funded * contracts.rate * periods / 12
    compound = funded * np.expm1(periods * np.log1p(contracts.rate / 12))
    on_all_of_it = (interest >= (1 - SAME_INTEREST_SHARE) * simple) & (interest > most)
    on_all_of_it &= interest <= (1 + SAME_INTEREST_SHARE) * compound
    # On a short loan, one late fee can come to the same.
    short = loans.term_months[rows] <= SHORT_TERM_MONTHS
    yield misfits(on_all_of_it, (simple > most) & ~short, SEVERAL, NOT_LEVEL, 1)
    yield misfits(on_all_of_it, (simple > most) & short, SOME, NOT_LEVEL, 1)

    if not loans.part.layout.term_unit_is_known:
        judged = contracts.is_level & ~contracts.by_day & (np.abs(periods - term) <= 1)
        for word, payments_a_year in PAYMENTS_A_YEAR.items():
            fits = _fits_frequency(contracts, funded, interest, payments_a_year)
            yield misfits(fits, judged, MOST, MORE_OFTEN.format(word), LEAST_FOR_A_PATTERN)

    ran_to_term = periods >= term - 1
    seasoned = ran_to_term | (books.months[rows] >= LEAST_MONTHS_REPAID)
    most = np.where(contracts.is_bullet, np.maximum(most, compound), most)
    too_much = interest > most + FEES_SHARE * funded
    yield misfits(too_much, seasoned, MOST, WRONG_RATE, LEAST_FOR_A_PATTERN)
    due = scheduled(periods - 1) - ROUNDING_SHARE * funded
    hardly_any = interest < HARDLY_ANY_INTEREST * due
    yield misfits(hardly_any, seasoned, MOST, NO_INTEREST, LEAST_FOR_A_PATTERN)
    due = contracts.interest(funded, term) - ROUNDING_SHARE * funded
    too_little = interest < (1 - INTEREST_SHARE) * due
    yield misfits(too_little, periods >= term, MOST, WRONG_RATE, LEAST_FOR_A_PATTERN)


def _fits_frequency(
    contracts: Contracts, funded: Array, interest: Array, payments_a_year: int
) -> Array:
    """Which monthly loans' interest is far nearer to that of more frequent payments."""
    payments = np.rint(contracts.periods * (payments_a_year / 12))
    rate = contracts.rate * 12 / payments_a_year
    if_so = instalment(funded, rate, payments) * payments - funded
    gap = np.abs(contracts.interest(funded, contracts.periods) - if_so)
    fits: Array = np.abs(interest - if_so) < SAME_FREQUENCY_SHARE * gap
    return fits & (gap > ROUNDING_SHARE * funded + payments)


def bullets_wait(books: Books) -> Iterator[Misfits]:
    """A bullet that is not yet due has seldom paid anything."""
    loans = books.loans
    contracts = loans.contracts
    if not contracts.is_bullet.any():
        return
    age = contracts.periods_until(books.snapshots.of_loan)
    waiting = contracts.is_bullet & loans.called_current & (age < contracts.periods)
    yield Misfits(
        failed=loans.paid > 0,
        among=waiting & (books.months > 1),
        tolerated=MOST,
        least=LEAST_FOR_A_PATTERN,
        figures=books.paid,
        cause=f"A bullet pays nothing until it ends. {SET_THE_SHAPE}",
    )


def months_fit_days(books: Books, timing_is_real: bool) -> list[str]:
    """A note if loans were repaid so soon that calendar months misstate how long they were lent."""
    loans = books.loans
    dated = books.repaid & ~is_month(books.end).to_numpy()
    dated &= ~is_month(loans.part.listings["issued"]).to_numpy()
    if not timing_is_real:
        dated &= ~loans.contracts.by_day
    if 2 * dated.sum() <= books.repaid.sum():
        return []
    funded = loans.funded[dated]
    days = np.average((day_numbers(books.end) - loans.contracts.issue_day)[dated], weights=funded)
    counted = np.average(books.months[dated], weights=funded) * MONTH_DAYS
    if abs(counted - days) <= MOST_TIME_MISSTATED * days or days > SHORT_LIFE_DAYS:
        return []
    remedy = "Leave out data.payments" if timing_is_real else "Give their terms in days"
    return [
        f"Do not trust any yearly rate here; go by the ROI. Repaid loans ran for {days:.0f} days "
        f"on average, which calendar months count as {counted:.0f}. {remedy}, and their cash is "
        "placed by their age instead."
    ]
