"""Ranks a batch that is too small to rank alone against the loans on offer just before it."""

import math
from dataclasses import dataclass

import numpy as np

from backtest.months import Array

RECENT_DAYS = np.timedelta64(21, "D")  # less than any gap between the batches of a monthly tape
FEW_PICKS = 10  # a batch that would give fewer is tiny
PICKS_COMPARED = 20  # it is ranked against as many earlier loans as would give so many picks,
MOST_LOANS_COMPARED = 2000  # up to this many


@dataclass(frozen=True)
class Standing:
    """Where a tiny batch's qualifying loans stand among its own and the recent loans."""

    ranks: Array  # from 1, best first
    compared: int  # the loans in all,
    qualifying: int  # those that could have been bought,
    places: float  # and the picks that they are worth
    allowed_before: float  # the picks that all earlier tiny batches were worth
    allowed: float  # and the same with this one


def follows_closely(days: Array) -> Array:
    """For each batch's day, whether another batch was on offer in the days just before."""
    return np.concatenate([[False], np.diff(days) <= RECENT_DAYS])[: len(days)]


class Recent:
    """The loans on offer in date order, each with its merit and the part of a pick it is worth."""

    def __init__(self, merit: Array, worth: Array, share: float) -> None:
        """`merit` is from `merits`, and `share` is about the mean of `worth`."""
        self._merit = merit
        self._worth = worth
        self._loans_compared = min(math.ceil(PICKS_COMPARED / share), MOST_LOANS_COMPARED)
        self._allowed = 0.0

    def standing(self, start: int, stop: int) -> Standing:
        """That of the batch between these places. Batches must come in order."""
        compared = slice(max(start - self._loans_compared, 0), stop)
        own = np.sort(_qualifying(self._merit[start:stop]))
        rivals = _qualifying(self._merit[compared])
        first_beaten = np.searchsorted(own, rivals, "right")
        ahead = np.cumsum(np.bincount(first_beaten, minlength=len(own)))[: len(own)]
        allowed_before = self._allowed
        self._allowed += float(self._worth[start:stop].sum())
        return Standing(
            ranks=ahead + 1,
            compared=compared.stop - compared.start,
            qualifying=len(rivals),
            places=float(self._worth[compared].sum()),
            allowed_before=allowed_before,
            allowed=self._allowed,
        )


def merits(rank: Array, tie_break: Array) -> Array:
    """One number that sorts the best loan first. A rank of NaN marks one that does not qualify.

    numpy orders complex numbers by their real part, and then by their imaginary part.
    """
    merit = np.empty(len(rank), np.complex128)
    merit.real = -rank
    merit.imag = tie_break
    return merit


def _qualifying(merit: Array) -> Array:
    qualifying: Array = merit[~np.isnan(merit.real)]
    return qualifying
