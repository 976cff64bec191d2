"""Speeds of prepayment and default, as in the Bond Market Association's Standard Formulas (1999).

Rates are fractions. SMM and MDR are a month's rates of prepayment and default, and CPR and CDR are
the same compounded over a year. A loan's first month is its month of age 1.
"""

import numpy as np

from backtest.money.amortisation import accumulated
from backtest.money.terms import Repayment, Terms
from backtest.months import Array

# The corners of the benchmark curves: months of age, and the yearly rate at each.
PSA_CORNERS = (0, 30), (0, 0.06)
SDA_CORNERS = (0, 30, 60, 120), (0, 0.006, 0.006, 0.0003)


def yearly(monthly_rate: Array | float) -> Array:
    """The CPR of an SMM, or the CDR of an MDR."""
    rate: Array = 1 - np.power(1 - monthly_rate, 12)
    return rate


def monthly(yearly_rate: Array | float) -> Array:
    """The SMM of a CPR, or the MDR of a CDR."""
    rate: Array = 1 - np.power(1 - yearly_rate, 1 / 12)
    return rate


def psa(age_months: Array, multiple: float = 1) -> Array:
    """The CPR in each month of age. 150 PSA is a `multiple` of 1.5."""
    rate: Array = np.minimum(multiple * np.interp(age_months, *PSA_CORNERS), 1)
    return rate


def sda(age_months: Array, multiple: float = 1) -> Array:
    """The CDR in each month of age. 200 SDA is a `multiple` of 2.

    The standard also lets no loan default in the last months of its term, as many as the recovery
    lag. That depends on the loan, so it is left to the caller.
    """
    rate: Array = np.minimum(multiple * np.interp(age_months, *SDA_CORNERS), 1)
    return rate


def scheduled_balance(terms: Terms, months: Array | int) -> Array:
    """The share of its balance that each loan is to owe after so many more months."""
    left = terms.months_left
    level = 1 - accumulated(terms.annual_rate, months) / accumulated(terms.annual_rate, left)
    return np.where(months < left, np.where(terms.repayment == Repayment.LEVEL, level, 1), 0)
