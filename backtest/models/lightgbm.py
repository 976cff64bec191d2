"""Boosted trees on loans whose outcome is known."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from backtest.config.specs import WalkSpec
from backtest.models import classifiers
from backtest.models import params as allowed
from backtest.models.classifiers import Classifier, Sampling
from backtest.models.protocol import Base, Learner, Model, Params
from backtest.models.risk import Score, shares
from backtest.models.training import TrainingSet
from backtest.models.trees import renumbered
from backtest.months import Array

TOP_UP_TREES = 4
TOP_UP_COLUMNS = 12
BINNED_LOANS = 5_000  # about this many of the base's loans set the top-ups' bin edges


@dataclass(frozen=True)
class LightGBMLearner:
    """A base of many trees, topped up with a few that read only its strongest columns."""

    spec: WalkSpec
    survival: ClassVar[bool] = False
    refit_below: ClassVar[float] = classifiers.REFIT_BELOW_LOANS
    stored_as: ClassVar[type[Model] | None] = Classifier

    def check(self, params: Params) -> None:
        """Refuse any parameter but those that shape trees."""
        allowed.check(params, allowed.TREES, "lightgbm")

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        """Grow trees from the training set's default rate."""
        from backtest.models import boosting

        cleaning = training.cleaning(self.spec.cleaning)
        sampling = Sampling.of(training, self.spec)
        sample = sampling.draw(training, cleaning)

        defaults = sample.label.sum()
        rarer_class = min(defaults, len(sample) - defaults)
        settings = allowed.tree_settings(rarer_class, allowed.given(params), sampling.seed)
        settings["objective"] = "binary"
        level = classifiers.log_odds_of(training.default_rate)
        start = np.full(len(sample), level + sampling.log_odds)
        fitted = boosting.boost(sample.matrix, sample.label, start, settings, sample.weight)
        importance = shares(cleaning, fitted.gains)

        # From here on only the columns that a tree splits on are read.
        used = _strongest_first(fitted.gains)
        cleaning = cleaning.only(used)
        base = Score(level, trees=renumbered(fitted.trees, used))
        stride = max(len(sample) // BINNED_LOANS, 1)
        to_bin = sample.matrix[used[:TOP_UP_COLUMNS], ::stride]
        edges = cache(lambda: boosting.bins(to_bin, settings))

        def top_up(added: TrainingSet) -> tuple[Score, ...]:
            """A few trees on the new loans, damped by their share: the base fits the others."""
            new = sampling.draw(added, cleaning)
            if not new.matrix.size:
                return (base,)
            share = len(added) / (len(added) + len(training))
            few = settings | {"n_estimators": TOP_UP_TREES, "learning_rate": share / TOP_UP_TREES}
            start = base.of(cleaning, new.matrix) + sampling.log_odds
            strongest = new.matrix[:TOP_UP_COLUMNS]
            more = boosting.boost(strongest, new.label, start, few, new.weight, edges())
            return base, Score(0.0, trees=more.trees)

        model = Classifier(
            cleaning, (base,), training.default_rate, importance, training.prepayment
        )
        return classifiers.base_with_top_ups(training, model, top_up)


def _strongest_first(gains: Array) -> list[int]:
    """The columns with any gain. If none has, the first is kept, for a top-up to split on."""
    count = max(np.count_nonzero(gains), 1)
    return np.argsort(-gains, kind="stable")[:count].tolist()


LEARNER: type[Learner] = LightGBMLearner
