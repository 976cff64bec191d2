"""Boosted trees on loans whose outcome is known, grown from the lender's own ranking."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from backtest.config.specs import WalkSpec
from backtest.features.cleaning import Cleaning
from backtest.models import classifiers, linear
from backtest.models import params as allowed
from backtest.models.classifiers import Classifier, Sample, Sampling
from backtest.models.protocol import Base, Learner, Model, Params
from backtest.models.risk import LENDER_SPREAD, Score, shares
from backtest.models.training import TrainingSet
from backtest.models.tree_columns import worth_trees
from backtest.models.trees import moved
from backtest.months import Array
from backtest.workers import once

if TYPE_CHECKING:
    from backtest.models import boosting

# The trees start from this share of the slope on the lender's ranking. From all of it, a small
# model would do little but repeat the lender.
HEAD_START = 0.5
TOP_UP_TREES = 4
TOP_UP_COLUMNS = 8
BINNED_LOANS = 5_000  # about this many of the base's loans set the top-ups' bin edges


@dataclass(frozen=True)
class LightGBMLearner:
    """A base of many trees, topped up with a few that read only its strongest columns."""

    spec: WalkSpec
    survival: ClassVar[bool] = False
    updates_cheaply: ClassVar[bool] = True
    stored_as: ClassVar[type[Model] | None] = Classifier

    def check(self, params: Params) -> None:
        """Refuse any parameter but those that shape trees."""
        allowed.check(params, allowed.TREES, "lightgbm")

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        """Grow trees on what the lender's ranking leaves unexplained."""
        start = training.once(self._start)
        sample = start.sample
        defaults = sample.label.sum()
        rarer_class = min(defaults, len(sample) - defaults)
        settings = allowed.tree_settings(rarer_class, allowed.given(params), start.sampling.seed)
        settings["objective"] = "binary"
        fitted = start.problem.boost(settings)
        strength = fitted.gains + start.gains

        # From here on only the columns that the score uses are read.
        used = _strongest_first(strength)
        cleaning = start.cleaning.only(used)
        weights = start.slopes[used][cleaning.owners]
        trees = moved(fitted.trees, {column: at for at, column in enumerate(used)})
        base = Score(start.level, tuple(weights.tolist()), trees)
        importance = shares(start.cleaning, strength)
        model = Classifier(
            cleaning, (base,), training.default_rate, importance, training.prepayment
        )
        to_bin = sample.matrix[used[:TOP_UP_COLUMNS], :: max(len(sample) // BINNED_LOANS, 1)]
        top_ups = _TopUps(model, len(training), start.sampling, settings, to_bin)
        return classifiers.base_with_top_ups(training, model, top_ups.scores)

    def _start(self, training: TrainingSet) -> "_Start":
        return _Start.of(training, self.spec)


@dataclass(frozen=True)
class _Start:
    """A sample on the columns that are worth trees, and its log odds by the lender's ranking."""

    cleaning: Cleaning
    sampling: Sampling
    sample: Sample
    level: float
    slopes: Array  # for each column: zero, but for the ranking
    gains: Array  # what those slopes took off the loss, on the scale of a tree's gains
    problem: "boosting.Problem"

    @classmethod
    def of(cls, training: TrainingSet, spec: WalkSpec) -> Self:
        from backtest.models import boosting

        cleaning = training.cleaning(spec.cleaning)
        sampling = Sampling.of(training, spec)
        sample = sampling.draw(training, cleaning)

        lender = cleaning.ordered_place(training.layout.risk_rank)
        ranking = cleaning.only(lender.tolist()).design(sample.matrix[lender])
        level = classifiers.log_odds_of(training.default_rate)
        prior = linear.ridge(np.full(len(lender), LENDER_SPREAD**-2), intercept=level)
        offset = np.full(len(sample), sampling.log_odds)
        fit = linear.fit(ranking, sample.label, offset, sample.weight, linear.binomial, prior)
        head_start = HEAD_START * fit.slopes
        raw = level + offset + head_start @ ranking
        slopes = np.zeros(len(cleaning.columns))
        slopes[lender] = head_start
        gains = np.zeros(len(cleaning.columns))
        precision = np.diag(fit.precision)[:-1]
        gains[lender] = precision * (fit.slopes**2 - (fit.slopes - head_start) ** 2)

        excess = sample.weight * (sample.label - linear.expit(raw))
        kept = worth_trees(cleaning, training.layout, sample.matrix, excess)
        narrow = replace(sample, matrix=sample.matrix[kept])
        return cls(
            cleaning=cleaning.only(kept),
            sampling=sampling,
            sample=narrow,
            level=level,
            slopes=slopes[kept],
            gains=gains[kept],
            problem=boosting.Problem(narrow.matrix, narrow.label, raw, narrow.weight),
        )


class _TopUps:
    """A few trees on the loans added since a base. It reads and scores each of them once."""

    def __init__(
        self,
        base: Classifier,
        base_loans: int,
        sampling: Sampling,
        settings: dict[str, Any],
        to_bin: Array,
    ) -> None:
        self._base = base
        self._base_loans = base_loans
        self._sampling = sampling
        self._settings = settings
        self._to_bin = to_bin
        self._read_loans = 0
        self._parts: list[tuple[Array, ...]] = []

    def scores(self, added: TrainingSet) -> tuple[Score, ...]:
        """The base's score and the trees', which are damped by the added loans' share."""
        from backtest.models import boosting

        self._read(added)
        matrix, label, start, weight = map(np.hstack, zip(*self._parts, strict=True))
        share = len(added) / (len(added) + self._base_loans)
        few = self._settings | {"n_estimators": TOP_UP_TREES, "learning_rate": share / TOP_UP_TREES}
        more = boosting.Problem(matrix, label, start, weight, self._edges).boost(few)
        return *self._base.scores, Score(0.0, trees=more.trees)

    def _read(self, added: TrainingSet) -> None:
        """Loans stay in the order that they joined, so the steps that came before do not matter."""
        sampling = self._sampling
        cleaning = self._base.cleaning
        unread = added.take(slice(self._read_loans, None))
        new = sampling.cleaned(unread.thinned(sampling.keep, sampling.seed), cleaning)
        start = self._base.scores[0].of(cleaning, new.matrix) + sampling.log_odds
        self._parts.append((new.matrix[:TOP_UP_COLUMNS].copy(), new.label, start, new.weight))
        self._read_loans = len(added)

    @once
    def _edges(self) -> Any:
        from backtest.models import boosting

        return boosting.bins(self._to_bin, self._settings) if self._to_bin.size else None


def _strongest_first(gains: Array) -> list[int]:
    """The columns with any gain. If none has, the first is kept, for a top-up to split on."""
    count = max(np.count_nonzero(gains), 1)
    return np.argsort(-gains, kind="stable")[:count].tolist()


LEARNER: type[Learner] = LightGBMLearner
