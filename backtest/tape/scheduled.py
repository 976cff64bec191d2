"""Cash totals for a tape that has none: each loan paid as agreed until it ended."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.money.amortisation import LEAST_RATE, instalment
from backtest.months import Array
from backtest.tape.accounts import Accounts
from backtest.tape.checks.misfits import LEAST_FOR_A_PATTERN
from backtest.tape.core import DEFAULTED, PAID
from backtest.tape.dating import is_month, plus_months
from backtest.tape.part import Part
from backtest.tape.snapshots import latest_supported

MONTHS_UNPAID = np.array([0, 1, 1, 3, 5])  # by Late
NOTE = (
    "The file has no cash totals, so its loans are priced on their schedules: each is taken to "
    "have paid as agreed until it was repaid, or stopped with the amount charged off still owing. "
    "Late fees, extra payments and arrears are not counted."
)


def on_schedule(loans: Part, snapshot: date | None) -> Part:
    """The loans with the `paid` and `principal` that their dates and charge-offs imply."""
    accounts = Accounts(loans)
    contracts = accounts.contracts
    _check_days_are_given(accounts)
    funded = accounts.funded
    stated = accounts.stated("principal")
    principal = np.where(accounts.status == PAID, funded, accounts.amount("principal"))
    principal = np.clip(principal, 0, funded)

    seen = loans.facts["closed"].fill_null(loans.facts["dated"])
    seen = seen.fill_null(snapshot or latest_supported(loans.facts["latest"]))
    made = _periods_paid(accounts, seen)
    # A level loan's balance shows how far it got, where no date does.
    by_balance = contracts.is_level & stated & (accounts.status != PAID)
    by_balance &= ~accounts.stated("last_payment")
    needed = _level_payments_to_repay(accounts, principal)
    made = np.where(by_balance, np.clip(needed, 0, contracts.periods_until(seen)), made)

    interest = contracts.interest(funded, made)
    if_level = contracts.instalment(funded) * made - interest
    unstated = np.where(contracts.is_level, np.rint(if_level), 0)
    principal = np.where(stated | (accounts.status == PAID), principal, unstated)
    interest = np.where(contracts.is_bullet, contracts.interest(principal, made), interest)
    paid = np.rint(principal + interest).astype(np.int64)
    facts = loans.facts.with_columns(paid=paid, principal=principal.astype(np.int64))
    headings = {**loans.headings, "paid": "on its schedule"}
    return replace(loans, facts=facts, headings=headings, notes=(*loans.notes, NOTE))


def _check_days_are_given(accounts: Accounts) -> None:
    """A month does not say how many weekly payments were made, nor how long a short loan ran."""
    ended = accounts.part.facts["closed"].filter(accounts.contracts.by_day).drop_nulls()
    if len(ended) >= LEAST_FOR_A_PATTERN and is_month(ended).all():
        raise DataError(
            f"{accounts.part.facts['source'][0]} has loans that keep to days or weeks, but gives "
            "only the month in which each ended, so their schedules cannot price them. Give those "
            "dates to the day, or map a cash total in data.columns.paid."
        )


def _periods_paid(accounts: Accounts, seen: pl.Series) -> Array:
    """Up to the last payment. Without its date, the status says how long ago that was."""
    facts = accounts.part.facts
    contracts = accounts.contracts
    delay = accounts.part.economics.default_delay_months
    unpaid = np.where(accounts.status == DEFAULTED, delay, MONTHS_UNPAID[facts["late"].to_numpy()])
    last_payment = facts["last_payment"].fill_null(plus_months(seen, -unpaid))
    made = accounts.periods_to_end(last_payment)
    if accounts.part.headings.get("last_payment"):  # then an empty cell means that none was made
        made = np.where(accounts.stated("last_payment") | (accounts.status == PAID), made, 0)
    # The last payment of a loan that has not been repaid is still to come.
    most = np.where(accounts.status == PAID, contracts.periods, contracts.periods - 1)
    return np.clip(made, 0, most)


def _level_payments_to_repay(accounts: Accounts, principal: Array) -> Array:
    """How many instalments repay so much principal."""
    contracts = accounts.contracts
    rate = np.maximum(contracts.rate, LEAST_RATE) / 12
    level = instalment(accounts.funded, contracts.rate, contracts.periods)
    first_principal = np.maximum(level - accounts.funded * rate, LEAST_RATE)
    needed: Array = np.log1p(principal * rate / first_principal) / np.log1p(rate)
    return needed
