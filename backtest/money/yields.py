"""The yearly return of loans' expected cash, and how it moves with their price.

Discounted at its own return, a dollar of a loan is a distribution over the months to come. Its
mean is the duration, and its mean square the convexity. The gamma distribution with those two
gives the price at any other return in closed form, and so the return at any other price.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from backtest.money.expected import Assumptions, Expected, net_cash
from backtest.months import Array

GAMMA_STEPS = 2  # which every loan takes, and which settle nearly all
MOST_NEWTON_STEPS = 40
SETTLED_WITHIN = 0.01  # what the last step may change the log of a loan's value by
LEAST_VALUE = 1e-12  # a loan that is sure to pay nothing still needs a logarithm
LEAST_SPREAD_MONTHS = 1e-9  # the closed forms divide by it, and a single payment has none
LEAST_STRETCH = 1e-3
LARGEST_EXPONENT = 50
WIDEST_MONTHLY_LOG_RATE = 0.5


@dataclass(frozen=True)
class Yields:
    """Each loan's effective yearly return at a price of 1, and the timing of its cash."""

    yearly_return: Array
    duration_years: Array  # Macaulay's: the mean time to the cash, weighted by its present value
    convexity: Array  # the mean square of that time, in years squared

    @classmethod
    def of(cls, expected: Expected, annual_rate: Array, costs: Assumptions) -> Self:
        """Of each loan's expected net cash. A loan's steps depend on that loan alone."""
        cash = net_cash(expected, costs)
        first_guess = np.log1p(annual_rate / 24)
        found = _Step.taken(cash, first_guess, gamma=True)
        for _ in range(GAMMA_STEPS - 1):
            found = _Step.taken(cash, found.log_rate, gamma=True)
        # The log of the value is convex in the log rate, so Newton's method always gets there.
        for _ in range(MOST_NEWTON_STEPS):
            own = np.flatnonzero(found.size > SETTLED_WITHIN)
            if not len(own):
                break
            better = _Step.taken(cash[:, own], found.log_rate[own], gamma=False)
            for name, values in vars(better).items():
                getattr(found, name)[own] = values
        duration_years = found.duration_months / 12
        convexity = duration_years * (duration_years + found.spread_months / 12)
        return cls(np.expm1(12 * found.log_rate), duration_years, convexity)

    def return_at(self, price: Array) -> Array:
        """The yearly return of a buyer who pays this share of principal."""
        rise = _rise_in_log_rate(-np.log(price), 12 * self.duration_years, self._spread_months)
        return self.yearly_return + (1 + self.yearly_return) * np.expm1(12 * rise)

    def price_for(self, yearly_return: float) -> Array:
        """The share of principal at which each loan would return this."""
        growth = np.maximum(1 + self.yearly_return, LEAST_VALUE)
        rise = np.log((1 + yearly_return) / growth) / 12
        spread = self._spread_months
        log_stretch = np.log1p(np.maximum(spread * rise, LEAST_STRETCH - 1))
        price: Array = np.exp(-12 * self.duration_years * log_stretch / spread)
        return price

    @property
    def _spread_months(self) -> Array:
        """The variance of the time to the cash, over its mean: the gamma distribution's scale."""
        spread_years = self.convexity / self.duration_years - self.duration_years
        return np.maximum(12 * spread_years, LEAST_SPREAD_MONTHS)


@dataclass(frozen=True)
class _Step:
    """A monthly log rate nearer to each loan's return, and the timing of its cash at that rate."""

    log_rate: Array
    duration_months: Array
    spread_months: Array
    size: Array  # about how far the step moved the log of the value

    @classmethod
    def taken(cls, cash: Array, log_rate: Array, gamma: bool) -> Self:
        """With `gamma` the step allows for convexity: that is far closer, but it can overshoot."""
        log_value, duration, spread = _moments(cash, log_rate)
        rise = _rise_in_log_rate(log_value, duration, spread) if gamma else log_value / duration
        better = np.clip(log_rate + rise, -WIDEST_MONTHLY_LOG_RATE, WIDEST_MONTHLY_LOG_RATE)
        rise = better - log_rate
        stretch = np.maximum(1 + spread * rise, LEAST_STRETCH)
        size = np.abs(rise) * (duration + spread)
        return cls(better, duration / stretch, spread / stretch, size)


def _rise_in_log_rate(log_fall: Array, duration_months: Array, spread_months: Array) -> Array:
    """The rise in the monthly log rate that takes `log_fall` off the log of the value."""
    exponent = np.minimum(log_fall * spread_months / duration_months, LARGEST_EXPONENT)
    rise: Array = np.expm1(exponent) / spread_months
    return rise


def _moments(cash: Array, log_rate: Array) -> tuple[Array, Array, Array]:
    """The log of the cash's value at a monthly log rate, with its duration and spread in months."""
    discount = np.exp(-log_rate)
    # Horner's rule gives a polynomial in the discount, its slope and half its second derivative.
    sums = np.zeros((3, len(discount)))
    value, slope, bend = sums
    for row in cash[::-1]:
        bend *= discount
        bend += slope
        slope *= discount
        slope += value
        value *= discount
        value += row
    value = np.maximum(value, LEAST_VALUE)
    wait = np.maximum(slope * discount / value, 0)  # in months, from the first payment
    variance = 2 * bend * discount * discount / value + wait - wait * wait
    duration = 1 + wait
    return np.log(value) - log_rate, duration, np.maximum(variance / duration, LEAST_SPREAD_MONTHS)
