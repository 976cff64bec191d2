"""Going down a ranked list, and passing over each loan that there is no room for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from backtest.months import Array

STRETCH = 2048  # loans that are tried at once, so that a misfit does not cost a whole batch's work


@dataclass(frozen=True)
class Ceiling:
    """How much each group of a batch's loans may take: of picks, of money or of principal."""

    groups: Array  # each loan's, numbered from 0
    sizes: Array  # what each loan takes
    room: Array  # for each group
    rounds_up: bool = False  # whether a loan fits into any room at all

    def used(self, places: Array) -> Array:
        """What these loans take in each group."""
        return np.bincount(self.groups[places], self.sizes[places], len(self.room))

    def fits(self, places: Array, used_before: Array) -> Array:
        """Whether each of these loans fits, after so much of its group's room was used."""
        left = self.room[self.groups[places]] - used_before
        fits: Array = left > 0 if self.rounds_up else left >= self.sizes[places]
        return fits

    def fitting_in_a_row(self, places: Array, used: Array) -> int:
        """How many of these loans can be taken before the first that does not fit."""
        groups = self.groups[places]
        crowded = np.flatnonzero((used + self.used(places) >= self.room)[groups])
        if not len(crowded):
            return len(places)
        ahead = _sums_ahead(groups[crowded], self.sizes[places[crowded]])
        misfits = crowded[~self.fits(places[crowded], used[groups[crowded]] + ahead)]
        return int(misfits[0]) if len(misfits) else len(places)

    def holds(self, taken: Array) -> bool:
        """Whether all these loans fit."""
        if self.rounds_up:  # it then depends on which of them comes last
            return self.fitting_in_a_row(taken, np.zeros(len(self.room))) == len(taken)
        return bool((self.used(taken) <= np.maximum(self.room, 0)).all())

    def left_for_each(self, is_taken: Array) -> Array:
        """The room in each loan's group, after the loans ahead of it that were taken."""
        left: Array = self.room[self.groups] - _sums_ahead(self.groups, self.sizes * is_taken)
        return left

    def stops(self, is_taken: Array) -> Array:
        """Which loans do not fit, after the loans ahead of them that were taken."""
        ahead = _sums_ahead(self.groups, self.sizes * is_taken)
        return ~self.fits(np.arange(len(self.groups)), ahead)


def in_turn(waiting: Array, most: int, ceilings: Sequence[Ceiling]) -> Array:
    """Up to `most` of the waiting places, in order, without those that a ceiling stops."""
    if not ceilings:
        return waiting[:most]
    used = [np.zeros(len(ceiling.room)) for ceiling in ceilings]
    taken = [waiting[:0]]
    for start in range(0, len(waiting), STRETCH):
        stretch = waiting[start : start + STRETCH]
        while most and len(stretch):
            for ceiling, own in zip(ceilings, used, strict=True):
                stretch = stretch[ceiling.fits(stretch, own[ceiling.groups[stretch]])]
            run = stretch[:most]
            for ceiling, own in zip(ceilings, used, strict=True):
                run = run[: ceiling.fitting_in_a_row(run, own)]
            for ceiling, own in zip(ceilings, used, strict=True):
                own += ceiling.used(run)
            taken.append(run)
            stretch = stretch[len(run) :]
            most -= len(run)
    return np.concatenate(taken)


def _sums_ahead(groups: Array, sizes: Array) -> Array:
    """For each entry, the sum of the sizes of the earlier entries in its group."""
    narrow = groups.astype(np.min_scalar_type(groups.max(initial=0)))  # which sorts in linear time
    order = np.argsort(narrow, kind="stable")
    running = np.concatenate([[0], np.cumsum(sizes[order])[:-1]])
    loans = np.bincount(groups)
    first_of_group = np.repeat(np.cumsum(loans) - loans, loans)
    ahead = np.empty(len(groups))
    ahead[order] = running[: len(groups)] - running[first_of_group]
    return ahead
