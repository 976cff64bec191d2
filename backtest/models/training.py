"""A training set: loans, and what was known of them on a date. Learners see nothing else."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from backtest.config import learning
from backtest.features import cleaning
from backtest.models import curves
from backtest.models.prepayment import ASSUMED, Prepayment
from backtest.money.terms import Terms
from backtest.months import Array
from backtest.tape.economics import Economics
from backtest.tape.hashing import scramble
from backtest.tape.layout import Layout
from backtest.tape.terms import AGE, terms_of

CENSORED, DEFAULT, PREPAYMENT = range(3)
HASH_RANGE = 2.0**64
Made = TypeVar("Made")


@dataclass(frozen=True)
class ByClass:
    """One number for the loans that defaulted, and one for all others."""

    others: float
    defaults: float

    def for_each(self, defaulted: Array) -> Array:
        """Each loan's number."""
        return np.where(defaulted, self.defaults, self.others)


@dataclass(frozen=True)
class TrainingSet:
    """Rows of `listings`, in the order that they joined the set, and what was known of them."""

    as_of: date
    listings: pl.DataFrame  # only those issued before `as_of`
    layout: Layout
    economics: Economics
    rows: Array
    event: Array  # CENSORED, DEFAULT or PREPAYMENT; to a classifier, any but DEFAULT is repaid
    exposure: Array  # months at risk, up to and including the event's
    horizon: Array  # months in view by which an event would have been known by now
    returns: Array = field(default_factory=lambda: np.empty(0))  # if they are the target
    # Where lateness is recorded: the chance that a loan which is late now has stopped for good.
    stopped: Array = field(default_factory=lambda: np.empty(0))
    prepayment: Prepayment = ASSUMED  # for a classifier: speeds from all loans, open ones too
    _made: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def defaulted(self) -> Array:
        """Whether each loan is known to have defaulted."""
        return self.event == DEFAULT

    @property
    def default_rate(self) -> float:
        """The share of the loans that are known to have defaulted."""
        return float(self.defaulted.mean())

    @property
    def term_months(self) -> Array:
        """Each loan's term."""
        return self.listings["term_months"].to_numpy()[self.rows]

    @property
    def terms(self) -> Terms:
        """Each loan's contract, and its age when it came into view."""
        return terms_of(self.listings).take(self.rows)

    @property
    def entry(self) -> Array | int:
        """The age from which each loan is at risk."""
        return self.terms.entry_months if AGE in self.listings.columns else 0

    @property
    def likely_defaults(self) -> Array:
        """1 for a known default, and for a loan that is late now the chance that it will be one."""
        return self.defaulted + self.stopped if len(self.stopped) else self.defaulted

    def lives(self, event: int, weight: Array) -> curves.Lives:
        """The loans, watched for DEFAULT or PREPAYMENT."""
        happened = self.likely_defaults if event == DEFAULT else self.event == event
        return curves.Lives(self.term_months, self.exposure, happened, weight, self.entry)

    def take(self, which: Array | slice) -> Self:
        """Some of the loans, by their places in the set, a mask or a slice."""
        return replace(
            self,
            rows=self.rows[which],
            event=self.event[which],
            exposure=self.exposure[which],
            horizon=self.horizon[which],
            returns=self.returns[which] if len(self.returns) else self.returns,
            stopped=self.stopped[which] if len(self.stopped) else self.stopped,
        )

    def thinned(self, keep: ByClass, seed: int) -> Self:
        """Keep these shares of the loans, in their order. A loan's draw never changes."""
        return self.take(self._drawn(keep, seed))

    def sample(self, keep: ByClass, seed: int) -> Self:
        """As `thinned`, in canonical order."""
        kept = self._drawn(keep, seed)
        return self.take(kept[np.argsort(self.rows[kept])])

    def _drawn(self, keep: ByClass, seed: int) -> Array:
        draw = scramble(self.rows.astype(np.uint64), seed) / HASH_RANGE
        return np.flatnonzero(draw <= keep.for_each(self.defaulted))

    def shares_to_keep(self, most_defaults: int, least_others: int) -> ByClass:
        """Shares for `sample`: up to `most_defaults`, and as many others or `least_others`."""
        defaults = int(self.defaulted.sum())
        others = len(self) - defaults
        wanted_others = max(least_others, min(defaults, most_defaults))
        return ByClass(
            others=min(1.0, wanted_others / max(others, 1)),
            defaults=min(1.0, most_defaults / max(defaults, 1)),
        )

    def once(self, make: Callable[[Self], Made]) -> Made:
        """`make(self)`, kept with the set: tuning fits each of its candidates to the same one."""
        if make not in self._made:
            self._made[make] = make(self)
        return self._made[make]

    def cleaning(self, limits: learning.CleaningSettings) -> cleaning.Cleaning:
        """The cleaning that these loans call for. A learner may read raw listings instead."""
        return cleaning.learn(self.listings, self.rows, self.defaulted, self.layout, limits)
