"""Chooses the model for each listing: the walk's on its date, or else the one that was stored."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.config.specs import WalkSpec
from backtest.errors import DataError, LedgerError, LookAheadError
from backtest.models import learner_for
from backtest.models.labels import Labels
from backtest.models.protocol import Learner, Model
from backtest.months import Array, month_of
from backtest.portfolio.selection import Rule
from backtest.results.ledger import WAY_FORWARD, Ledger
from backtest.study import forecasting
from backtest.study.loading import DataSource, load_for
from backtest.study.parts import Parts
from backtest.tape.core import Tape
from backtest.walk import plan
from backtest.walk.loop import StepRecord
from backtest.workers import Workers

GIVE_FILES = "Give the run's loan files, or a later download, as `data` (--data)."
FILES_LAG_MONTHS = 1  # even the newest download is about this far behind the listings


@dataclass(frozen=True)
class Serving:
    """A model, and the listings that it scores."""

    model: Model
    step: StepRecord
    rows: Array


@dataclass(frozen=True)
class Chosen:
    """The models to score with. A listing from the warm-up has none."""

    models: list[Serving]
    blank: tuple[str, ...] = ()  # their columns that the listings must go without
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Gone:
    """Stands in for loans that cannot be read. Whatever asks it about the past is refused."""

    why: str  # and what to do

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise DataError(f"past.{name} needs the run's loans. {self.why}")

    def given_to(self, function: Callable[[pl.DataFrame, Any], Any]) -> Rule:
        """A rule or a feature function that still works if it reads only its batch."""
        return lambda batch, _: function(batch, self)


def past_of(
    ledger: Ledger,
    fingerprint: str,
    config: Config,
    data: DataSource,
    parts: Parts,
    workers: Workers,
) -> Tape | Gone:
    """The loans to learn from: those of the run with this fingerprint, or a later download."""
    if data is None and not config.data.paths:
        return Gone(f"The run was made from a frame, so it names no files. {GIVE_FILES}")
    try:
        tape = load_for(config, data, workers, parts)
        _check_related(ledger, fingerprint, tape)
    except (DataError, OSError) as error:
        if data is not None:
            raise
        return Gone(f"The run's files cannot be used: {error} {GIVE_FILES}")
    return tape


def _check_related(ledger: Ledger, fingerprint: str, tape: Tape) -> None:
    """Refuse a tape that a run into the same folder would: an older or an unrelated one."""
    if tape.fingerprint == fingerprint:
        return
    trial = copy(ledger)  # it is never flushed, and with no spec it judges only the loans
    trial.manifest = replace(ledger.manifest, spec={})
    try:
        trial.admit({}, tape)
    except LedgerError as error:
        if not ledger.trained_on(fingerprint, tape):
            raise DataError(str(error).removesuffix(WAY_FORWARD).strip()) from None


def fitted(past: Tape, spec: WalkSpec, estimator: Any, offered: Tape, workers: Workers) -> Chosen:
    """For each listing, the model that the walk fits on all that was known as its date began."""
    # Past the files' end nothing more is known, though loans would seem to age without defaults.
    files_end = past.published(past.outcomes["seen"]).to_numpy().max()
    days = np.minimum(offered.issue_days, files_end)
    steps = _steps_on(np.unique(days), past, spec, learner_for(spec, estimator))
    if steps["fitted"].is_null().all():
        last = steps.row(-1, named=True)
        raise DataError(
            f"Too little was known by the listings' date, {offered.issue_days[-1]}, to fit a "
            f"model: {last['train_loans']:,} loans to learn from, with {last['train_defaults']:,} "
            "defaults. Check the listings' dates, or add earlier loan files."
        )

    served = steps.drop_nulls("fitted").group_by("epoch", "tuned", "fitted", "model_id").agg("day")
    epochs = []
    rows = {}
    for start, tuned, day, model_id, own_days in served.sort("fitted").iter_rows():
        # The walk scores some loan of the tape at each step. Only its model is wanted here.
        epochs.append(plan.Epoch(start, tuned, [plan.Step(day, day, model_id, np.arange(1))]))
        rows[start, day] = np.flatnonzero(np.isin(days, np.array(own_days, days.dtype)))
    models = []
    for walked in forecasting.walked(past, spec, epochs, workers, estimator):
        assert walked.model is not None
        (step,) = walked.record.steps
        models.append(Serving(walked.model, step, rows[walked.record.start, step.as_of]))

    behind = month_of(offered.listings["issued"][-1]) - month_of(files_end.item())
    if behind <= FILES_LAG_MONTHS:
        return Chosen(models)
    note = (
        f"The loan files show nothing from {files_end} on, so the model is {behind:,} months older "
        "than the listings. Give a later download as `data` (--data) for a newer one."
    )
    return Chosen(models, notes=(note,))


def _steps_on(days: Array, past: Tape, spec: WalkSpec, learner: Learner) -> pl.DataFrame:
    """The plan's row for each `day`, with the run's clock carried on past the tape's last loan.

    Where more became known between the clock's last step and the day, a daily clock's row serves.
    """
    labels = Labels(past, spec.model, learner.survival)
    span = np.sort([past.issue_days[0], *days])
    labels.tape = replace(past, listings=pl.DataFrame({"issued": span}))  # sets the plan's span
    daily = spec.model_copy(update={"walk": spec.walk.model_copy(update={"step": "1d"})})
    wanted = pl.DataFrame({"day": days})
    own, newest = (
        wanted.join_asof(plan.plan(labels, learner, each), left_on="day", right_on="as_of")
        for each in (spec, daily)
    )
    is_behind = (newest["fitted"] > own["as_of"]).fill_null(False)
    return pl.concat([own.filter(~is_behind), newest.filter(is_behind)]).sort("day")


def stored(ledger: Ledger, folder: Path, offered: Tape, gone: Gone) -> Chosen:
    """The newest stored model that knows nothing from after any listing's date."""
    first_listed: date = offered.listings["issued"][0]
    days = sorted((epoch.steps[-1].as_of for epoch in ledger.epochs), reverse=True)
    kept = list(filter(None, map(ledger.model_of, days)))
    if not kept:
        raise DataError(f"The model of {folder} is not stored, so it must be fitted. {gone.why}")
    latest = next((each for each in kept if each.step.as_of <= first_listed), None)
    if latest is None:
        raise LookAheadError(
            f"The model stored in {folder} is of {kept[-1].step.as_of}, so it knows what happened "
            f"after a listing of {first_listed}, and no earlier one can be fitted. {gone.why}"
        )

    age = month_of(offered.listings["issued"][-1]) - month_of(latest.step.as_of)
    months = "1 month" if age == 1 else f"{age:,} months"
    note = (
        f"No model could be fitted for the listings' date, so the stored one of "
        f"{latest.step.as_of} was used. It is {months} older than the listings."
    )
    retired = _retired_columns(latest.model, offered)
    blank = tuple(name for name in retired if name not in offered.listings.columns)
    if retired:
        how = f"with {', '.join(blank)} missing" if blank else "as it is"
        note += (
            f" It needs columns that are no longer features ({', '.join(retired)}) and was used "
            f"{how}, so its scores may be off."
        )
    serving = Serving(latest.model, latest.step, np.arange(len(offered)))
    return Chosen([serving], blank, (f"{note} {gone.why}",))


def _retired_columns(model: Model, offered: Tape) -> list[str]:
    """A stored model's columns that a model may no longer use."""
    layout = offered.layout
    usable = {*layout.features, layout.description}
    barred = {*layout.known_later, *offered.listings.columns} - usable
    return [name for name in model.columns if name in barred]
