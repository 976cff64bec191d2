"""The yearly return of loans' expected cash."""

import numpy as np

from backtest.money.expected import Assumptions, Expected, net_cash
from backtest.months import Array

NEWTON_STEPS = 3
LEAST_VALUE = 1e-12  # a loan that is sure to pay nothing still needs a logarithm
WIDEST_MONTHLY_LOG_RATE = 0.5


def yearly_return(expected: Expected, annual_rate: Array, costs: Assumptions) -> Array:
    """The effective yearly rate at which each loan's expected net cash is worth its price."""
    cash = net_cash(expected, costs)
    # The log of the value is convex and nearly straight in the log of the discount factor, so
    # Newton's method is safe here, and a fixed number of steps keeps loans independent.
    first_guess = annual_rate / 2
    log_discount = -np.log1p(first_guess / 12)
    for _ in range(NEWTON_STEPS):
        value, slope = _value_at_first_payment(cash, np.exp(log_discount))
        value = np.maximum(value, LEAST_VALUE)
        log_value_today = np.log(value) + log_discount
        log_discount = log_discount - log_value_today / (1 + slope / value)
        log_discount = np.clip(log_discount, -WIDEST_MONTHLY_LOG_RATE, WIDEST_MONTHLY_LOG_RATE)
    return np.expm1(-12 * log_discount)


def _value_at_first_payment(cash: Array, discount: Array) -> tuple[Array, Array]:
    """The discounted cash by Horner's rule, and its slope in the log of the monthly discount."""
    value = np.zeros_like(discount)
    slope = np.zeros_like(discount)
    for row in cash[::-1]:
        slope = (slope + value) * discount
        value = value * discount + row
    return value, slope
