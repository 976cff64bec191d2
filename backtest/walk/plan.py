"""When to fit, when to start an epoch and when to tune. Each choice depends only on the past."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.models.protocol import Learner
from backtest.models.training import Labels
from backtest.months import Array
from backtest.walk.clock import period_number, ticks

EPOCH_GROWTH = 0.5


@dataclass(frozen=True)
class Step:
    as_of: date
    fitted: date  # the last step at which something new was known
    model_id: str
    rows: Array  # the loans to score


@dataclass(frozen=True)
class Epoch:
    """Steps that share a base model. Epochs are independent: the unit of parallel work."""

    start: date
    tuned: date
    steps: list[Step] = field(default_factory=list)


def plan(labels: Labels, learner: Learner, config: Config) -> pl.DataFrame:
    """A row for each step: its training counts, its rows, and the dates its model comes from.

    `fitted`, `epoch` and `tuned` are null during the warm-up.
    """
    edges = ticks(labels.tape.issue_days, config.walk.step)
    days, rows = edges[:-1], np.searchsorted(labels.tape.issue_days, edges)
    (left, joined), defaults = labels.bounds(days), labels.defaults(days)
    loans, months = joined - left, period_number(days, "1mo")
    knowledge = np.stack([left, joined, months * learner.survival], axis=1).tolist()
    seasons = period_number(days, config.tuning.every) * bool(config.tuning.grid)
    # A top-up cannot forget the loans that leave a rolling window.
    always = config.walk.refit == "always" or config.model.window is not None

    dates: list[tuple[int, int, int]] = []
    fitted = epoch = tuned = -1
    for step in range(len(days)):
        both_classes = 0 < defaults[step] < loans[step]
        if fitted < 0:
            enough = (
                loans[step] >= config.model.min_loans
                and defaults[step] >= config.model.min_defaults
            )
            if enough and both_classes:
                fitted = epoch = tuned = step
        elif both_classes and knowledge[step] != knowledge[fitted]:
            fitted = step
            tuned = step if seasons[step] != seasons[tuned] else tuned
            grown = joined[step] - joined[epoch] >= EPOCH_GROWTH * loans[epoch]
            small = loans[step] < learner.refit_below and months[step] != months[epoch]
            epoch = step if always or grown or small or tuned == step else epoch
        dates.append((fitted, epoch, tuned))

    at = np.array(dates).T
    calendar = np.append(days, np.datetime64("NaT", "D"))
    return pl.DataFrame(
        {"as_of": days, "train_loans": loans, "train_defaults": defaults}
        | {"first_row": rows[:-1], "stop_row": rows[1:], "fitted_loans": loans[at[0]]}
        | {"fitted": calendar[at[0]], "epoch": calendar[at[1]], "tuned": calendar[at[2]]}
    ).with_columns(model_id=pl.format("{}/{}", "fitted", "fitted_loans"))


def epochs(steps: pl.DataFrame, unscored: Array) -> list[Epoch]:
    """The work that would score the loans marked `unscored`, in order of date."""
    found: dict[date, Epoch] = {}
    for step in steps.filter(
        pl.col("fitted").is_not_null(), pl.col("stop_row") > pl.col("first_row")
    ).iter_rows(named=True):
        rows = step["first_row"] + np.flatnonzero(unscored[step["first_row"] : step["stop_row"]])
        if len(rows):
            epoch = found.setdefault(step["epoch"], Epoch(step["epoch"], step["tuned"]))
            epoch.steps.append(Step(step["as_of"], step["fitted"], step["model_id"], rows))
    return list(found.values())
