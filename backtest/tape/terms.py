"""The listing columns that hold a loan's contract."""

import numpy as np
import polars as pl

from backtest.money.terms import Terms

# Columns that a tape has only if it needs them.
AGE = "age_at_purchase"  # whole months of the term that had passed on the `issued` date
REPAYMENT = "repayment_kind"  # of the type REPAYMENTS
TERM_DAYS = "days_to_maturity"  # null where the term is counted in months
PAYMENT_DAYS = "days_between_payments"  # null where payments are monthly
RESERVED = (AGE, REPAYMENT, TERM_DAYS, PAYMENT_DAYS)  # a feature so named would change the loan
TERM_COLUMNS = ("annual_rate", "term_months", *RESERVED)
REPAYMENTS = pl.Enum(["level", "interest-only", "bullet"])  # in the order of Repayment
PURCHASE_BALANCE = "purchase_balance"  # dollars owed on the `issued` date, on a monthly tape


def terms_of(listings: pl.DataFrame) -> Terms:
    """Each loan's terms on the day that it was on offer. By default it is new, and level."""
    age = np.zeros(len(listings), np.int16)
    repayment = np.zeros(len(listings), np.uint8)
    if AGE in listings.columns:
        age = listings[AGE].to_numpy()
    if REPAYMENT in listings.columns:
        repayment = listings[REPAYMENT].cast(REPAYMENTS).to_physical().to_numpy()
    annual_rate = listings["annual_rate"].to_numpy()
    return Terms(annual_rate, listings["term_months"].to_numpy(), age, repayment)
