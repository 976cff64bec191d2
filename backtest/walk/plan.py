"""When to fit, when to start an epoch and when to tune. Each choice depends only on the past."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import polars as pl

from backtest.config.specs import WalkSpec
from backtest.models.labels import Labels
from backtest.models.protocol import Learner
from backtest.months import Array
from backtest.walk.clock import period_number, ticks

# A new base is fitted once the loans or their defaults have grown by a share. It rises with the
# defaults, since a base on few of them is cheap to fit and soon improved on.
GROWTH_BY_DEFAULTS = {1_000: 0.25, 30_000: 0.8}
# A survival model's updates learn nothing about the features, but its sets have many more loans.
SURVIVAL_GROWTH_BY_DEFAULTS = {300: 0.0, 1_000: 0.08, 10_000: 0.8}
NOT_YET = -1  # in place of a step's number, during the warm-up


@dataclass(frozen=True)
class Step:
    """One tick of the clock, and the loans that its model is to score."""

    as_of: date
    fitted: date  # the last step at which something new was known
    model_id: str
    rows: Array  # the loans to score


@dataclass(frozen=True)
class Epoch:
    """Steps that share a base model. Epochs are independent: the unit of parallel work."""

    start: date
    tuned: date  # when its parameters were chosen
    steps: list[Step] = field(default_factory=list)


def plan(labels: Labels, learner: Learner, spec: WalkSpec) -> pl.DataFrame:
    """A row for each step: its training counts, its rows, and the dates its model comes from.

    `fitted`, `epoch` and `tuned` are null during the warm-up.
    """
    edges = ticks(labels.tape.issue_days, spec.walk.step)
    days = edges[:-1]
    rows = np.searchsorted(labels.tape.issue_days, edges)
    known = _Known(days, *labels.bounds(days), defaults=labels.defaults(days))
    fitted, epoch, tuned = np.array(_model_steps(known, learner, spec)).T
    calendar = np.append(days, np.datetime64("NaT", "D"))  # NOT_YET reads the last
    columns = {
        "as_of": days,
        "train_loans": known.loans,
        "train_defaults": known.defaults,
        "first_row": rows[:-1],
        "stop_row": rows[1:],
        "fitted_loans": known.loans[fitted],
        "fitted": calendar[fitted],
        "epoch": calendar[epoch],
        "tuned": calendar[tuned],
    }
    return pl.DataFrame(columns).with_columns(model_id=pl.format("{}/{}", "fitted", "fitted_loans"))


@dataclass(frozen=True)
class _Known:
    """The training set at each step, in numbers of loans."""

    days: Array
    left: Array  # a rolling window, so far
    joined: Array  # so far
    defaults: Array

    @property
    def loans(self) -> Array:
        """How many are in the set."""
        return self.joined - self.left


def _model_steps(known: _Known, learner: Learner, spec: WalkSpec) -> list[tuple[int, int, int]]:
    """For each step, the steps at which its model was last fitted, given a base, and tuned."""
    loans = known.loans
    defaults = known.defaults
    table = SURVIVAL_GROWTH_BY_DEFAULTS if learner.survival else GROWTH_BY_DEFAULTS
    sizes, shares = zip(*table.items(), strict=True)
    growth = np.interp(np.log1p(defaults), np.log(sizes), shares)
    months = period_number(known.days, "1mo")
    seasons = period_number(known.days, spec.tuning.every)
    both_classes = (defaults > 0) & (defaults < loans)
    enough = (loans >= spec.model.min_loans) & (defaults >= spec.model.min_defaults)
    # A top-up cannot forget the loans that leave a rolling window.
    always = spec.walk.refit == "always" or spec.model.window is not None

    def has_news(step: int, since: int) -> bool:
        if learner.survival and months[step] != months[since]:  # open loans have aged
            return True
        return known.joined[step] != known.joined[since] or known.left[step] != known.left[since]

    def outgrows_base(step: int, epoch: int) -> bool:
        if not learner.updates_cheaply:
            return months[step] != months[epoch]
        grown = max(loans[step] / loans[epoch], defaults[step] / defaults[epoch]) - 1
        return grown >= growth[epoch]

    found = []
    fitted = epoch = tuned = NOT_YET
    for step in range(len(known.days)):
        if fitted == NOT_YET:
            if enough[step] and both_classes[step]:
                fitted = epoch = tuned = step
        elif both_classes[step] and has_news(step, since=fitted):
            fitted = step
            if spec.tuning.grid and seasons[step] != seasons[tuned]:
                tuned = step
            if always or tuned == step or outgrows_base(step, epoch):
                epoch = step
        found.append((fitted, epoch, tuned))
    return found


def epochs(steps: pl.DataFrame, unscored: Array) -> list[Epoch]:
    """The work that would score the loans marked `unscored`, in order of date."""
    has_model = pl.col("fitted").is_not_null()
    has_loans = pl.col("stop_row") > pl.col("first_row")
    found: dict[date, Epoch] = {}
    for step in steps.filter(has_model, has_loans).iter_rows(named=True):
        rows = step["first_row"] + np.flatnonzero(unscored[step["first_row"] : step["stop_row"]])
        if len(rows):
            epoch = found.setdefault(step["epoch"], Epoch(step["epoch"], step["tuned"]))
            epoch.steps.append(Step(step["as_of"], step["fitted"], step["model_id"], rows))
    return list(found.values())
