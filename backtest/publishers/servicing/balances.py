"""Each row's amounts for its own period, and its balance, from whichever columns a lender has."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from backtest.config.history import HistoryColumns
from backtest.money.terms import Repayment
from backtest.months import Array
from backtest.publishers.servicing.streaming import BLANK, ServicingRows
from backtest.tape.core import OPEN
from backtest.tape.monthly import Histories, Slice, carried, spelled

ROUNDING_CENTS = 100


@dataclass(frozen=True)
class Contracts:
    """What the listings say of each loan."""

    amount: Array  # cents lent at origination
    annual_rate: Array
    term_months: Array
    repayment: Array
    originated: Array  # the month

    def take(self, which: slice | Array) -> Self:
        """Some of the loans."""
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))


@dataclass(frozen=True)
class Periods:
    """A slice's rows. Amounts are cents in the period, and None where they are not mapped."""

    month: Array
    months: Array  # since the loan's row before; 1 on its first
    status: Array
    paid: Array | None
    principal: Array | None
    charged_off: Array
    recovered: Array
    owed: Array  # at the end of the row before, or as the first began
    closing: Array
    bought_after: Array  # for each loan: whether its first period is the seller's


def periods_of(
    history: Histories[ServicingRows], rows: Slice, loans: Contracts, columns: HistoryColumns
) -> Periods:
    """A loan is bought after its first period if that row does not show all that it did in it."""
    month = history.rows.month[rows.span]
    months = month - rows.before(month)
    months[rows.starts] = 1
    paid, principal, charged_off, recovered = (
        _in_period(getattr(history.rows, key), rows, key in columns.running_totals)
        for key in ("paid", "principal_paid", "charged_off", "recoveries")
    )
    nothing = np.zeros(len(month), np.int32)
    charged_off = nothing if charged_off is None else charged_off
    status = history.rows.status
    status = np.full(len(month), OPEN, np.int8) if status is None else status[rows.span]

    is_new = loans.originated >= month[rows.starts] - 1
    start = _first_opening(history, rows, loans, is_new)
    if history.rows.closing_balance is not None:
        closing = _or_zero(history.rows.closing_balance[rows.span])
    else:
        is_total = ("paid" if principal is None else "principal_paid") in columns.running_totals
        from_amount = is_total and principal is not None
        opening = _openings(history, rows, np.where(from_amount, loans.amount, start))
        if from_amount:
            opening[rows.starts] = loans.amount
        if principal is None:
            assert paid is not None
            closing = _amortised(rows, loans, opening, paid, charged_off, months)
        else:
            closing = _rolled(opening, principal + charged_off)
    owed = rows.before(closing).astype(np.result_type(closing, start))
    owed[rows.starts] = np.where(start == BLANK, closing[rows.starts], start)
    hides_first_cash = bool({"paid", "principal_paid"}.intersection(columns.running_totals))
    return Periods(
        month=month,
        months=months,
        status=status,
        paid=paid,
        principal=principal,
        charged_off=charged_off,
        recovered=nothing if recovered is None else recovered,
        owed=owed,
        closing=closing,
        bought_after=(start == BLANK)
        | (hides_first_cash & ~is_new)
        | columns.buy_after_first_period,
    )


def _or_zero(cents: Array) -> Array:
    return np.where(cents == BLANK, 0, cents)


def _in_period(given: Array | None, rows: Slice, is_running: bool) -> Array | None:
    if given is None or not is_running:
        return given if given is None else given[rows.span]
    total = given[rows.span].copy()
    total[rows.starts] = _or_zero(total[rows.starts])
    carried(total, total != BLANK)
    cents: Array = total - rows.before(total)
    cents[rows.starts] = total[rows.starts]
    return cents


def _first_opening(
    history: Histories[ServicingRows], rows: Slice, loans: Contracts, is_new: Array
) -> Array:
    """What each loan owed as its first period began, or BLANK. A new loan owed what was lent."""
    at = rows.span.start + rows.starts
    first_month = history.rows.month[at]
    history.refuse(
        first_month < loans.originated,
        at,
        lambda loan: (
            f"is before the loan was made, in {spelled(loans.originated[loan])}. The period or "
            "the issue date is mistyped. Correct it."
        ),
    )
    given = history.rows.opening_balance
    opening = np.full(len(at), BLANK) if given is None else given[at]
    just_lent = (is_new & (opening == BLANK)) | (first_month == loans.originated)
    return np.where(opening > 0, opening, np.where(just_lent, loans.amount, BLANK))


def _openings(history: Histories[ServicingRows], rows: Slice, start: Array) -> Array:
    """The opening balances that are known, where closing ones must be worked out from them."""
    given = history.rows.opening_balance
    if given is None:
        history.refuse(
            start == BLANK,
            rows.span.start + rows.starts,
            lambda _: (
                "was made before its first row, so what it owed then is unknown. Map "
                "data.history.opening_balance or closing_balance, or give its earlier rows."
            ),
        )
        opening = np.full(rows.counts.sum(), BLANK, np.int64)
    else:
        opening = given[rows.span].astype(np.int64)
    opening[rows.starts] = _or_zero(start)
    return opening


def _rolled(opening: Array, fall: Array) -> Array:
    """Closing balances: the last opening one that is known, less each fall since."""
    fallen = np.cumsum(fall)
    closing: Array = carried(opening + fallen - fall, opening != BLANK) - fallen
    closing[np.abs(closing) <= ROUNDING_CENTS] = 0
    return closing


def _amortised(
    rows: Slice, loans: Contracts, opening: Array, paid: Array, charged_off: Array, months: Array
) -> Array:
    """Closing balances where cash pays accrued interest first. Only a status ends such a loan."""
    closing = np.zeros(len(paid), np.int64)
    owed = opening[rows.starts]
    interest = np.zeros(len(owed))
    monthly_rate = loans.annual_rate / 12
    for turn in range(rows.counts.max()):
        own = np.flatnonzero(rows.counts > turn)
        at = rows.starts[own] + turn
        owed[own] = np.where(opening[at] == BLANK, owed[own], opening[at])
        unpaid = interest[own] + owed[own] * monthly_rate[own] * months[at] - paid[at]
        interest[own] = np.maximum(unpaid, 0)
        owed[own] = np.maximum(owed[own] + np.rint(np.minimum(unpaid, 0)) - charged_off[at], 1)
        closing[at] = owed[own]
    return closing


def is_level(loans: Contracts) -> Array:
    """Which loans repay principal with every instalment."""
    level: Array = loans.repayment == Repayment.LEVEL
    return level
