"""Level-payment loans. Rates are yearly fractions, compounded monthly."""

import numpy as np

from backtest.months import Array

# The closed forms divide by the rate, so a rate of zero is taken as one of these.
LEAST_RATE = 1e-12
LEAST_RATE_FOR_DELAY = 1e-5  # that formula divides twice, and loses more digits


def accumulated(annual_rate: Array, months: Array | int) -> Array:
    """What 1 paid at the end of each month has grown to after `months`."""
    monthly = np.maximum(annual_rate, LEAST_RATE) / 12
    grown: Array = np.expm1(months * np.log1p(monthly)) / monthly
    return grown


def instalment(amount: Array | float, annual_rate: Array, term_months: Array | int) -> Array:
    """The level monthly payment that repays `amount` over the term."""
    payment: Array = amount * (annual_rate / 12 + 1 / accumulated(annual_rate, term_months))
    return payment


def balance_after(amount: Array, annual_rate: Array, payment: Array, months: Array) -> Array:
    """The principal still owed after `months` payments, from zero up to `amount`."""
    repaid = (payment - amount * annual_rate / 12) * accumulated(annual_rate, months)
    balance: Array = amount - np.clip(repaid, 0, amount)
    return balance


def mean_principal_delay(annual_rate: Array, months: Array) -> Array:
    """The mean months from the first of `months` level payments until their principal arrives.

    The principal in each payment grows at the loan's rate, so the later ones weigh more.
    """
    monthly = np.maximum(annual_rate, LEAST_RATE_FOR_DELAY) / 12
    total = accumulated(monthly * 12, months)
    delay: Array = months + (months / total - 1) / monthly - 1
    return delay
