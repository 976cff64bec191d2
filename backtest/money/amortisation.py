"""Level-payment loans. Rates are yearly fractions, compounded monthly."""

import numpy as np

from backtest.months import Array


def accumulated(annual_rate: Array, months: Array | int) -> Array:
    """What 1 paid at the end of each month has grown to after `months`."""
    monthly = np.maximum(annual_rate, 1e-12) / 12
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
    """How long after the first of `months` level payments their principal arrives, on average.

    The principal in each payment grows at the loan's rate, so the later ones weigh more.
    """
    monthly = np.maximum(annual_rate, 1e-5) / 12
    total = accumulated(monthly * 12, months)
    delay: Array = months + (months / total - 1) / monthly - 1
    return delay
