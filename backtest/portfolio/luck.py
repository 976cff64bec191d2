"""The standard error of a sum over issue months, where neighbouring months are alike.

Fast swings would understate it whenever a good month tends to follow a good month. So it is
measured on the slower cosines of the monthly series, and Student's t allows for how few they are.
"""

from dataclasses import dataclass

import numpy as np

from backtest.months import Array

# A gap's cosines, for each month count to the power of 2/3: 4 for 18 months, and 7 for 42.
SLOW_COSINES = 0.6
# Between one month and the next. The lifts of real loans show about 0.4.
ASSUMED_CORRELATION = 0.5
# One loan's return varies by some 25 points, and a whole month's by one. So in a month of this
# many loans, the two kinds of luck are equal.
BALANCING_LOANS = 25**2


@dataclass(frozen=True)
class Volumes:
    """How much was bought in each issue month."""

    money: Array  # as a share of all
    loans: Array

    @property
    def noise(self) -> Array:
        """In proportion to how far each month is expected to move the whole by luck."""
        noise: Array = self.money * np.sqrt(1 + BALANCING_LOANS / np.maximum(self.loans, 1))
        return noise


@dataclass(frozen=True)
class StandardError:
    """An estimated standard error, and the degrees of freedom that it rests on."""

    size: float
    freedom: float


def standard_error(shares: Array, volumes: Volumes, *, of_gap: bool) -> StandardError:
    """For the sum of each month's share of an error.

    An edge that comes and goes may be luck, so a gap is judged by its slowest swings. The trend in
    a rate itself is the economy's, which no interval covers, so its first cosine is passed over.

    The cosines run over the money, not over the calendar. Their mean square is scaled to be
    unbiased for months of these volumes and the assumed correlation, and the degrees of freedom
    are Satterthwaite's for the same months: a few large months count as few.
    """
    months = np.flatnonzero(volumes.money)
    money = volumes.money[months]
    noise = volumes.noise[months]
    if of_gap:
        numbers = np.arange(1, round(SLOW_COSINES * len(months) ** (2 / 3)) + 1)
    else:
        numbers = np.arange(2, len(months) // 2 + 1)
    middles = np.cumsum(money) - money / 2
    cosines = np.cos(np.pi * np.outer(numbers, middles))
    cosines -= (cosines @ money)[:, None]  # so that what all months share does not count

    apart = np.abs(months[:, None] - months)
    assumed = np.outer(noise, noise) * ASSUMED_CORRELATION**apart
    covariance = cosines @ assumed @ cosines.T
    expected_squares = np.trace(covariance)
    squares = np.square(cosines @ shares[months]).sum()
    return StandardError(
        size=float(np.sqrt(squares * assumed.sum() / expected_squares)),
        freedom=float(expected_squares**2 / np.square(covariance).sum()),
    )
