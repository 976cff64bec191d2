"""Checks of size and sign: amounts that no loan could have."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from backtest.months import Array
from backtest.tape.accounts import Accounts
from backtest.tape.checks.books import Books
from backtest.tape.checks.misfits import A_STRAY_FEW, MOST, Misfits, money
from backtest.tape.snapshots import USUAL_LAG_MONTHS
from backtest.tape.totals import cents

# Room for late fees and costs, above interest on the whole amount.
FEES_SHARE = 0.15
FEES_CENTS = 25_000
# A file shows today's rate, and a lender may have cut it.
RATE_BEFORE_A_CUT = 0.2
MONTHS_BEFORE_A_CUT = 60
YEARS_TO_RECOVER = 3
MOST_FUNDED_SHARE = 1.01
MOST_REFUND_CENTS = 100
AMOUNT_TIMES = 10
RATE_TIMES = 3
# The share of what was due that bears out so large an amount, or so high a rate.
AMOUNT_PAID_SHARE = 1 / 4
RATE_PAID_SHARE = 3 / 4
ORDINARY_RATE = 0.15
LARGE_QUANTILE = 0.99
FUNDED_IN_PART = 0.97
IMPOSSIBLE = "No such loan could have that. Correct the row, or the column's unit (cents?)."


def lent(books: Books) -> Iterator[Misfits]:
    """Where loans can be funded in part, the amount asked for may not be what was lent."""
    loans = books.loans
    if "funded" not in loans.part.headings:
        return
    name = books.heading("funded")
    asked = cents(loans.part.listings["amount"])
    yield Misfits(
        failed=loans.funded > MOST_FUNDED_SHARE * asked,
        figures=lambda at: f"has {money(loans.funded[at])} for {name} on {money(asked[at])} asked",
        cause="No loan is lent more than was asked for. Correct one of the two.",
    )
    repaid = np.where(loans.stated("principal"), loans.amount("principal"), loans.paid)
    small_instalment = loans.instalment < FUNDED_IN_PART * loans.level_payment
    yield Misfits(
        failed=small_instalment | (books.repaid & (repaid < FUNDED_IN_PART * asked)),
        among=~loans.stated("funded"),
        tolerated=A_STRAY_FEW,
        figures=books.paid,
        cause=f"Less seems to have been lent than was asked for. Add the column {name}.",
    )


def limits(books: Books) -> Iterator[Misfits]:
    """One such amount could outweigh the whole tape, so none is tolerated."""
    loans = books.loans
    most_owed = _most_owed(loans, books.months + USUAL_LAG_MONTHS)
    yield Misfits(
        failed=(loans.paid > most_owed) | (loans.paid < -MOST_REFUND_CENTS),
        figures=books.paid,
        cause=IMPOSSIBLE,
    )

    recovered = loans.amount("recovered")
    accrued = loans.funded * loans.annual_rate * YEARS_TO_RECOVER
    too_much = loans.paid + recovered > most_owed + accrued
    impossible = {
        "recovered": too_much | (recovered < -loans.funded),
        "recovery_fee": np.abs(loans.amount("recovery_fee")) > loans.funded,
        "service_fees": np.abs(loans.amount("service_fees")) > loans.funded / 2,
    }
    for fact, failed in impossible.items():
        yield Misfits(failed=failed, figures=partial(books.has, fact), cause=IMPOSSIBLE)

    owed = loans.funded - loans.amount("principal")
    yield Misfits(
        failed=(owed > 2 * loans.funded) | (owed < -loans.funded),
        figures=lambda at: (
            f"is left owing {money(owed[at])} by {books.heading('principal')}, on "
            f"{books.contract(at)}"
        ),
        cause=IMPOSSIBLE,
    )


def outsized(books: Books) -> Iterator[Misfits]:
    """A mistyped amount reads as a vast loss, and a mistyped rate is projected as a vast profit.

    So a loan whose terms are far above all the others' needs cash to match.
    """
    loans = books.loans
    due = np.clip(books.periods, 1, loans.contracts.periods) * loans.level_payment
    due = np.where(loans.is_open | loans.contracts.is_level, due, loans.funded)
    for what, values, times, paid_share, judged in (
        ("amount", loans.funded, AMOUNT_TIMES, AMOUNT_PAID_SHARE, loans.funded > 0),
        (
            "rate",
            np.maximum(loans.annual_rate, ORDINARY_RATE),
            RATE_TIMES,
            RATE_PAID_SHARE,
            loans.is_open,
        ),
    ):
        large = np.quantile(values, LARGE_QUANTILE, method="lower")
        yield Misfits(
            failed=loans.paid < paid_share * due,
            among=judged & (values > times * large),
            figures=books.paid,
            cause=f"That {what} is far above the other loans', and its cash does not bear it out. "
            "Correct it.",
        )


def _most_owed(loans: Accounts, months: Array) -> Array:
    """The amount, with interest on all of it for these months, and fees."""
    at_its_rate = loans.annual_rate * months / 12
    before_a_cut = RATE_BEFORE_A_CUT * np.minimum(months, MONTHS_BEFORE_A_CUT) / 12
    return loans.funded * (1 + np.maximum(at_its_rate, before_a_cut) + FEES_SHARE) + FEES_CENTS


def signs(books: Books) -> Iterator[Misfits]:
    """A refund makes the odd fee negative, but not most of them."""
    for fact in ("service_fees", "recovery_fee", "recovered"):
        amounts = books.loans.amount(fact)
        yield Misfits(
            failed=amounts < 0,
            among=amounts != 0,
            tolerated=MOST,
            figures=partial(books.has, fact),
            cause="Fees and recoveries count as positive, so the sign is wrong. In a mapping, a "
            "`-` before a column's name turns its sign.",
        )
