"""A mortgage's rows must fit its contract, and one loan must not set the date of the whole tape.

The limits leave room for what real files do: arrears added to the balance, a few months missing,
costs below zero, and a home that sells for more than was owed.
"""

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.publishers.agencies.cash import Mortgages
from backtest.publishers.agencies.performance import RATE_UNITS, Performance
from backtest.tape.checks.misfits import money
from backtest.tape.monthly import Outline, check_no_month_is_missing, spelled
from backtest.tape.monthly.histories import MANY_LOANS

SLACK_MONTHS = 3  # between dates that should be in order
LONGEST_LIFE_MONTHS = 900  # a term of thirty years, then modified to forty more
MOST_MONTHS_TO_SALE = 120
MOST_MONTHS_PAID_AHEAD = 60
UNMODIFIED_MONTHS = 12  # a loan this young still has its first rate, and most of its balance
RATE_SLACK = 0.01
MOST_OF_AMOUNT = 2  # capitalised arrears never double a loan
LEAST_OF_AMOUNT = 0.04
MOST_OF_HOME_VALUE = 1.5
SMALL_LOAN_DOLLARS = 50_000  # of room in loss figures, which do not shrink with the loan


def check_history(history: Performance, loans: Mortgages) -> None:
    """Refuse the first row that its loan could not have."""
    _check_periods(history, loans)
    _check_balances(history, loans)
    _check_first_balances(history, loans)
    _check_rates(history, loans)
    _check_lateness(history, loans)
    _check_relief(history, loans)
    endings = history.rows.endings
    lost = loans.credit_event[history.loan_of(endings["at"].to_numpy())]
    _check_loss_dates(history, loans, endings.filter(lost))
    _check_loss_amounts(history, loans, endings)


def check_families(outline: Outline, family: Array, says_lateness: Array) -> None:
    """Refuse linked files that lack a month or a column. The arrays have a value for each loan."""
    gaps = np.bincount(family[outline.gaps()["loan"].to_numpy()])
    for each in np.flatnonzero(gaps >= MANY_LOANS):
        check_no_month_is_missing(outline.only(family == each))
    rows = np.bincount(outline.stretches["loan"], outline.stretches["rows"])
    is_silent = np.bincount(family, says_lateness)[family] == 0
    for loan in np.flatnonzero(is_silent & (rows > SLACK_MONTHS)):
        raise outline.groups.error(
            int(np.argmax(family == family[loan])),
            "does not say how late it is, and nor does any other row. Interest is counted from "
            "that column. Download or export the file again.",
        )


def doubtful_last_rows(history: Performance, loans: Mortgages) -> Array:
    """Which loans may owe their last month to a mistyped period.

    A row that is moved to the end leaves a gap, or brings an earlier month's balance with it.
    """
    rows = history.rows
    first, last = history.starts[:-1], loans.last_row
    has_gap = rows.month[last] - rows.month[first] > last - first
    closing = rows.balance[last]
    opening = rows.balance[np.maximum(last - 1, first)]
    goes_back = (opening > 0) & ((closing == 0) | (closing > opening))
    doubtful: Array = has_gap | (goes_back & ~loans.ended)
    return doubtful


def _check_periods(history: Performance, loans: Mortgages) -> None:
    for at in (history.starts[:-1], loans.last_row):
        age = history.rows.month[at] - loans.originated
        history.refuse(
            (age < -SLACK_MONTHS) | (age > LONGEST_LIFE_MONTHS),
            at,
            lambda loan: (
                f"is outside the life of a loan made in {spelled(loans.originated[loan])}. The "
                "period or the origination date is mistyped. Correct it."
            ),
        )


def _check_balances(history: Performance, loans: Mortgages) -> None:
    balance = history.rows.balance
    starts = history.starts
    lent = np.minimum(loans.amount, loans.funded)
    too_high = np.maximum.reduceat(balance, starts[:-1]) > MOST_OF_AMOUNT * lent
    for loan in np.flatnonzero(too_high):
        at = starts[loan] + balance[starts[loan] : starts[loan + 1]].argmax()
        raise history.error(
            at,
            f"owes {money(balance[at])}, though it began at {money(lent[loan])}. This balance, "
            "its first balance or its original amount is mistyped, or in another unit. Correct it.",
        )


def _check_first_balances(history: Performance, loans: Mortgages) -> None:
    """A young loan that is really all but repaid goes on falling by whole instalments."""
    rows = history.rows
    at = history.starts[:-1].copy()
    for _ in range(UNMODIFIED_MONTHS):
        at[(rows.balance[at] == 0) & (at < loans.last_row)] += 1
    balance = rows.balance[at]
    fall = balance - rows.balance[np.minimum(at + 1, loans.last_row)]
    young = rows.month[at] - loans.originated <= UNMODIFIED_MONTHS + SLACK_MONTHS
    tiny = (balance > 0) & (balance < LEAST_OF_AMOUNT * loans.amount)
    paying_down = fall >= np.minimum(loans.amount / loans.term_months, balance)
    history.refuse(
        young & tiny & ~paying_down,
        at,
        lambda loan: (
            f"owes only {money(balance[loan])} of the {money(loans.amount[loan])} just lent. "
            "The balance or the original amount is mistyped, or in another unit. Correct it."
        ),
    )


def _check_rates(history: Performance, loans: Mortgages) -> None:
    at = history.starts[:-1]
    rate = history.rows.rate[at] / RATE_UNITS
    young = history.rows.month[at] - loans.originated <= UNMODIFIED_MONTHS
    history.refuse(
        young & (rate > 0) & (np.abs(rate - loans.annual_rate) > RATE_SLACK),
        at,
        lambda loan: (
            f"has a rate of {rate[loan]:.3%}, but was just lent at {loans.annual_rate[loan]:.3%}. "
            "One of the two is mistyped, or in another unit. Correct it."
        ),
    )


def _check_lateness(history: Performance, loans: Mortgages) -> None:
    rows = history.rows
    at = np.flatnonzero(rows.late > SLACK_MONTHS)
    age = rows.month[at] - loans.originated[history.loan_of(at)]
    history.refuse(
        rows.late[at] > age + SLACK_MONTHS,
        at,
        lambda row: (
            f"is {rows.late[at[row]]} months late, but only {age[row]} months old. The months "
            "late or the period is mistyped. Correct it."
        ),
    )


def _check_relief(history: Performance, loans: Mortgages) -> None:
    relief = history.rows.relief
    at = relief["at"].to_numpy()
    funded = loans.funded[history.loan_of(at)]
    deferred = relief["deferred"].to_numpy()
    forgiven = relief["forgiven"].to_numpy()
    history.refuse(
        (deferred > MOST_OF_AMOUNT * funded) | (forgiven > funded),
        at,
        lambda row: (
            f"has {money(deferred[row])} deferred and {money(forgiven[row])} forgiven, though "
            f"it began at {money(funded[row])}. A figure is mistyped, or in another unit. "
            "Correct it."
        ),
    )


def _check_loss_dates(history: Performance, loans: Mortgages, endings: pl.DataFrame) -> None:
    at = endings["at"].to_numpy()
    ended = history.rows.month[at]
    originated = loans.originated[history.loan_of(at)]
    for name, what, earliest, latest in (
        ("last_paid", "last paid instalment", originated, ended + MOST_MONTHS_PAID_AHEAD),
        ("foreclosure", "foreclosure", originated, ended + MOST_MONTHS_TO_SALE),
        ("disposition", "disposition", ended, ended + MOST_MONTHS_TO_SALE),
    ):
        month = endings[name].cast(pl.Float64).to_numpy()
        for row in np.flatnonzero((month < earliest - SLACK_MONTHS) | (month > latest)):
            raise history.error(
                at[row],
                f"ends, but its {what} is dated {spelled(month[row])}, outside "
                f"{spelled(earliest[row])} to {spelled(latest[row])}. That date or the period is "
                "mistyped. Correct it.",
            )


def _check_loss_amounts(history: Performance, loans: Mortgages, endings: pl.DataFrame) -> None:
    at = endings["at"].to_numpy()
    loan = history.loan_of(at)
    amount = loans.amount[loan] / 100
    home_value = amount / np.where(loans.ltv[loan] > 0, loans.ltv[loan], 1)
    most_spent = amount + SMALL_LOAN_DOLLARS
    most_fetched = np.maximum(MOST_OF_AMOUNT * amount, MOST_OF_HOME_VALUE * home_value)
    for what, name, least, most in (
        ("a balance at removal", "removal_balance", 0, MOST_OF_AMOUNT * amount),
        ("costs", "costs", -most_spent, most_spent),
        ("proceeds", "proceeds", -SMALL_LOAN_DOLLARS, most_fetched + SMALL_LOAN_DOLLARS),
    ):
        dollars = endings[name].to_numpy()
        for row in np.flatnonzero((dollars < least) | (dollars > most)):
            raise history.error(
                at[row],
                f"ends with {what} of {dollars[row]:,.2f}, on {amount[row]:,.2f} lent. A figure "
                "is mistyped, has the wrong sign or is in another unit. Correct it.",
            )
