"""Months counted from January 2007, so that a list of flows has a place for each."""

from datetime import date

import numpy as np

from tests import oracle

FIRST_YEAR = 2007
MONTHS = 12 * 20
LOWEST_RATE = -1 + 1e-9
HIGHEST_RATE = 3.0
FLOAT_NOISE = 1e-12


def month(text):
    return oracle.month(text) - 12 * FIRST_YEAR


def month_of(day):
    return 12 * (day.year - FIRST_YEAR) + day.month - 1


def first_day(number):
    return date(FIRST_YEAR + number // 12, number % 12 + 1, 1)


def no_flows():
    return np.zeros(MONTHS)


def irr(flows):
    """The yearly rate of these flows, or None if there are none."""
    flows = np.trim_zeros(np.where(abs(flows) < FLOAT_NOISE, 0, flows)).tolist()
    return oracle.irr(flows, LOWEST_RATE, HIGHEST_RATE) if flows else None
