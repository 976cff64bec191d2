"""What each loan had paid and lost by the valuation day, for each dollar lent."""

from dataclasses import dataclass

import numpy as np

from tests import oracle
from tests.summary_oracle.months import first_day, month, month_of, no_flows

MONTHS_TO_CHARGE_OFF = 5  # from the last payment
MONTHS_TO_RECOVERY = 6  # from the charge-off
WRITE_DOWNS = {"Current": 0, "Late (16-30 days)": 0.59, "Late (31-120 days)": 0.77}
WRITE_DOWNS_BY_MISSED = (0, 0.59, 0.77, 0.77, 0.77)  # a loan that misses one more is charged off


@dataclass(frozen=True, kw_only=True)
class Day:
    """The valuation day. A snapshot shows its own month's cash, and an `as_of` does not."""

    month: int
    first_unseen: int
    snapshot: int
    is_as_of: bool

    @property
    def last_seen(self):
        return self.first_unseen - 1


@dataclass(frozen=True, kw_only=True, eq=False)
class Loan:
    """Amounts are shares of the loan, and arrays have one for each month."""

    row: dict
    id: str
    issued: int
    term: int
    annual_rate: float
    grade: str
    last_paid: int
    closed: int | None
    defaulted: bool
    payments: np.ndarray
    fees: np.ndarray
    recoveries: np.ndarray
    charged_off: np.ndarray
    owed: float
    interest: float
    principal_months: float  # the sum of each month's opening principal
    write_down: float
    given_up: bool  # still open, but taken to default

    @property
    def is_open(self):
        return self.closed is None

    @property
    def vintage(self):
        return str(first_day(self.issued).year)


def valuation_day(rows, as_of):
    snapshot = max(month(row["last_credit_pull_d"]) for row in rows)
    if as_of:
        now = month_of(as_of)
        return Day(month=now, first_unseen=now, snapshot=snapshot, is_as_of=True)
    return Day(month=snapshot, first_unseen=snapshot + 1, snapshot=snapshot, is_as_of=False)


def loans_on(day, rows):
    return [_loan(row, day) for row in rows if month(row["issue_d"]) < day.first_unseen]


def _loan(row, day):
    funded = row["funded_amnt"]
    issued = month(row["issue_d"])
    annual_rate = float(row["int_rate"].strip(" %")) / 100
    last_ever_paid = month(row["last_pymnt_d"] or row["issue_d"])
    last_paid = min(last_ever_paid, day.last_seen)
    closed = _closed(row, last_ever_paid, day)
    defaulted = closed is not None and row["loan_status"] == "Charged Off"

    payments = no_flows()
    fees = no_flows()
    to_oracles_months = oracle.month(row["issue_d"]) - issued
    for when, cents in oracle.payments(row).items():
        if when - to_oracles_months <= last_paid:
            payments[when - to_oracles_months] = cents / 100
            fees[when - to_oracles_months] = oracle.fee(row, when, cents) / 100

    unpaid = funded
    principal_months = 0
    last_held = day.last_seen if closed is None else closed
    for when in range(issued + 1, last_held + 1):
        principal_months += unpaid
        if when < last_ever_paid:
            unpaid += unpaid * annual_rate / 12 - payments[when]
        else:
            unpaid = funded - row["total_rec_prncp"]

    charged_off = no_flows()
    recoveries = no_flows()
    if defaulted:
        charged_off[closed] = unpaid
        recovered_in = min(closed + MONTHS_TO_RECOVERY, day.snapshot)
        if recovered_in < day.first_unseen:
            recoveries[recovered_in] = row["recoveries"] - row["collection_recovery_fee"]

    missed = day.last_seen - last_paid
    write_down = 0
    if closed is None and day.is_as_of:
        write_down = WRITE_DOWNS_BY_MISSED[missed]
    elif closed is None:
        write_down = WRITE_DOWNS[row["loan_status"]]

    return Loan(
        row=row,
        id=str(row["id"]),
        issued=issued,
        term=int(row["term"].split()[0]),
        annual_rate=annual_rate,
        grade=row["grade"],
        last_paid=last_paid,
        closed=closed,
        defaulted=defaulted,
        payments=payments / funded,
        fees=fees / funded,
        recoveries=recoveries / funded,
        charged_off=charged_off / funded,
        owed=float(unpaid / funded) if closed is None else 0.0,
        interest=(payments.sum() - (funded - unpaid)) / funded,
        principal_months=principal_months / funded,
        write_down=write_down,
        given_up=day.is_as_of and closed is None and missed > 0,
    )


def _closed(row, last_paid, day):
    endings = {"Fully Paid": last_paid, "Charged Off": last_paid + MONTHS_TO_CHARGE_OFF}
    ended = endings.get(row["loan_status"])
    return ended if ended is not None and ended < day.first_unseen else None


def grouped(items, key):
    """Lists of the items by their key, in the order of the keys."""
    groups = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return dict(sorted(groups.items()))
