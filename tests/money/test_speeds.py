"""The speeds reproduce the worked pool of the Bond Market Association's Standard Formulas."""

import numpy as np
import pytest

from backtest.money import speeds


def test_a_yearly_rate_is_twelve_monthly_ones_compounded():
    assert speeds.yearly(0.01) == pytest.approx(0.113615, abs=1e-6)
    assert speeds.monthly(0.06) == pytest.approx(0.005143, abs=1e-6)


def test_150_psa_and_100_sda_give_the_published_totals_of_the_standard_pool():
    ages = np.arange(1, 361)
    smm = speeds.monthly(speeds.psa(ages, 1.5))
    mdr = speeds.monthly(speeds.sda(ages)) * (ages <= 348)
    scheduled = 1 - (1 + 0.08 / 12) ** (np.arange(361) - 360.0)
    balance = 100e6
    defaults = prepayments = 0
    for month in range(360):
        left = scheduled[month + 1] / scheduled[month]
        defaulted = balance * mdr[month]
        prepaid = balance * left * smm[month]
        balance = (balance - defaulted) * left - prepaid
        defaults += defaulted
        prepayments += prepaid
    assert defaults == pytest.approx(2_776_019, abs=1)
    assert prepayments == pytest.approx(76_052_023, abs=1)
