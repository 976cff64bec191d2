"""Chooses the model that scores new listings: a run's stored one, or the same fitted again."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.errors import ConfigError, DataError, LookAheadError
from backtest.models.protocol import Model
from backtest.results import folder as stored
from backtest.results.ledger import Ledger
from backtest.results.summary.run import RunSummary
from backtest.study import forecasting
from backtest.study.loading import DataSource, filled, load_for
from backtest.tape.core import Tape
from backtest.walk import plan
from backtest.walk.loop import StepRecord
from backtest.walk.steps import dated_rows


@dataclass(frozen=True)
class Chosen:
    """The model to score with."""

    model: Model
    step: StepRecord
    blank: tuple[str, ...] = ()  # its columns that the listings must go without
    notes: tuple[str, ...] = ()


def latest_model(
    path: Path,
    summary: RunSummary,
    config: Config,
    data: DataSource,
    estimator: Any,
    offered: Tape,
) -> Chosen:
    """The model of the run's last step: as stored if that can still serve, else fitted again."""
    if config.model.scores:
        raise ConfigError(f"{path} used outside scores, so it has no model to score listings with.")
    steps = pl.read_parquet(stored.read_file(path, "steps.parquet"))
    steps = steps.filter(pl.col("scored_loans") > 0)
    ledger = Ledger(path / "ledger")
    latest = ledger.model_of(steps["as_of"][-1])
    fingerprint = summary.data.fingerprint
    if latest is None:
        if summary.model.kind.startswith("object") and estimator is None:
            raise ConfigError(f"{path} learned with a model object. Pass it to score() as `model`.")
        return _refitted(ledger, fingerprint, config, data, estimator)

    retired = _retired_columns(latest.model, offered)
    if not retired:
        return Chosen(latest.model, latest.step)
    needs = f"The stored model needs columns that are no longer features: {', '.join(retired)}."
    try:
        refitted = _refitted(ledger, fingerprint, config, data, None)
    except (ConfigError, DataError, LookAheadError, OSError) as error:
        if data is not None:
            raise
        blank = tuple(name for name in retired if name not in offered.listings.columns)
        how = f"with {', '.join(blank)} missing" if blank else "as it is"
        note = (
            f"{needs} It could not be refitted from the run's files, so it was used {how}, and its "
            f"scores may be off. Run the strategy into a new folder, and score from that. {error}"
        )
        return Chosen(latest.model, latest.step, blank, (note,))
    return replace(refitted, notes=(f"{needs} It was refitted without them.",))


def _retired_columns(model: Model, offered: Tape) -> list[str]:
    """A stored model's columns that a model may no longer use."""
    layout = offered.layout
    usable = {*layout.features, layout.description}
    barred = {*layout.known_later, *offered.listings.columns} - usable
    return [name for name in model.columns if name in barred]


def _refitted(
    ledger: Ledger, fingerprint: str, config: Config, data: DataSource, estimator: Any
) -> Chosen:
    """The last step's model, fitted by the walk's own code on the loans that the run had."""
    with pools.start() as workers:
        tape = load_for(config, data, workers)
        if not ledger.trained_on(fingerprint, tape):
            raise DataError(
                f"The loan files have changed since {ledger.folder} was made, and the model can be "
                "refitted only on the same loans."
            )
        spec = filled(config, tape).walk_spec
        last_loan = np.arange(len(tape)) == dated_rows(tape, spec)[-1]
        epochs = plan.epochs(forecasting.schedule_of(tape, spec, estimator), last_loan)
        (walked,) = forecasting.walked(tape, spec, epochs, workers, estimator)
    assert walked.model is not None
    return Chosen(walked.model, walked.record.steps[-1])
