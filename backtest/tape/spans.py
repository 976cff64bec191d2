"""Tables in which each loan's rows stand together, as a tape's payments and arrears do."""

import numpy as np

from backtest.months import Array


def begins_a_loan(loan: Array) -> Array:
    """Which rows are their loan's first."""
    is_first = np.ones(len(loan), bool)
    is_first[1:] = loan[1:] != loan[:-1]
    return is_first


def ends_a_loan(loan: Array) -> Array:
    """Which rows are their loan's last."""
    return np.roll(begins_a_loan(loan), -1)
