"""Applies a stored run's latest model and its selection to loans on offer now."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.config.strategy import FORECASTS
from backtest.disk import check_replaceable, write_atomically
from backtest.errors import ConfigError, DataError, LookAheadError
from backtest.features import series
from backtest.features.derived import with_features
from backtest.models.protocol import Model
from backtest.portfolio.selection import Offer, Rule, on_offer, shortlist, shortlist_by_rule
from backtest.publishers.reading import read_offered
from backtest.results import folder as stored
from backtest.results import recognising
from backtest.results.ledger import Ledger
from backtest.results.summary.run import RunSummary
from backtest.study import forecasting
from backtest.study.claiming import files_named
from backtest.study.loading import DataSource, as_frame, filled, load_for
from backtest.study.result import open_run
from backtest.tape.core import Tape
from backtest.walk import plan
from backtest.walk.forecasts import no_forecasts
from backtest.walk.loop import StepRecord, freeze
from backtest.walk.steps import dated_rows

LISTED = ("loan_id", "amount", "annual_rate", "term_months")


@dataclass(frozen=True)
class Scored:
    """`table` has each listing's forecasts, whether it is `picked`, and the dollars to `invest`."""

    table: pl.DataFrame
    unseen: dict[str, int]  # for each category, the listings with a value that the model never met
    notes: tuple[str, ...] = ()  # how the model differs from the one that the run stored


@dataclass(frozen=True)
class _Chosen:
    """The model to score with."""

    model: Model
    step: StepRecord
    blank: tuple[str, ...] = ()  # its columns that the listings must go without
    notes: tuple[str, ...] = ()


def score(
    folder: str | Path,
    listings: DataSource,
    out: str | Path | None = None,
    *,
    data: DataSource = None,
    model: Any = None,
    rule: Rule | None = None,
) -> Scored:
    """Score a listings file or frame as one batch, and write CSV or Parquet to `out`.

    A model that is not stored, or that needs a column that is no longer a feature, is refitted
    from the run's files, or from `data`. A run that used a `model` object or a `rule` needs it
    again here.

    >>> score("results/mine", "data/InFunding.csv").table.filter("picked")
    """
    path = Path(folder)
    summary, config = open_run(path)
    if summary.python_rule and rule is None:
        raise ConfigError(f"{path} picked with a Python rule. Pass it to score() as `rule`.")
    frame = as_frame(listings)
    if out:
        check_replaceable([Path(out)], _is_ours, "a table of picks", files_named(listings))
    tape = read_offered(listings if frame is None else frame, config.data).assuming(config.costs, 0)
    if tape.layout.source != summary.data.source:
        raise DataError(
            f"These are {tape.layout.source} listings, but {path} is of "
            f"{summary.data.source} loans."
        )
    tape = with_features(series.with_series(tape, config.features), config.features)
    forecasts = no_forecasts(len(tape))
    unseen: dict[str, int] = {}
    notes: tuple[str, ...] = ()
    if predicts := summary.model.kind != "none":
        chosen = _latest(path, summary, config, data, model, tape)
        blanks = dict.fromkeys(chosen.blank, pl.lit(None, pl.String))
        seen = replace(tape, listings=tape.listings.with_columns(**blanks))
        unseen = _check_columns(chosen.model, seen)
        notes = chosen.notes
        step = chosen.step
        now = plan.Step(step.as_of, step.as_of, step.model_id, np.arange(len(tape)))
        forecasts = freeze(chosen.model, step.cutoff, [now], seen).select(*FORECASTS, "model_id")

    offered = on_offer(tape, range(len(tape)), config.market, keep_unfinished=True)
    offer = Offer(
        tape,
        forecasts.select(FORECASTS),
        offered,
        config.account.note_size,
        config.market,
        all_at_once=True,
    )
    wanted = (
        shortlist_by_rule(offer, rule, config.selection, predicts)
        if rule
        else shortlist(offer, config.selection)
    )
    picks = wanted.picks()
    invest = np.bincount(picks.rows, picks.dollars, len(tape)).astype(float)
    table = tape.listings.select(LISTED)
    table = table.with_columns(*forecasts, picked=invest > 0, invest=invest)
    if out:
        write_atomically(Path(out), _encoded(table, Path(out)))
    return Scored(table, unseen, notes)


def _is_parquet(out: Path) -> bool:
    return out.suffix.lower() == ".parquet"


def _encoded(table: pl.DataFrame, out: Path) -> bytes:
    if _is_parquet(out):
        return stored.as_parquet(table)
    return stored.as_csv(table.columns, table.iter_rows())


def _is_ours(out: Path) -> bool:
    """Whether a file is an earlier table of picks, made with a model or without."""
    without_model = (*LISTED, *FORECASTS, "picked", "invest")
    with_model = (*LISTED, *FORECASTS, "model_id", "picked", "invest")
    if _is_parquet(out):
        return recognising.is_parquet(out, without_model)
    return recognising.is_csv(out, with_model) or recognising.is_csv(out, without_model)


def _latest(
    path: Path,
    summary: RunSummary,
    config: Config,
    data: DataSource,
    estimator: Any,
    offered: Tape,
) -> _Chosen:
    """The model of the run's last step: as stored if that can still serve, else fitted again."""
    if config.model.scores:
        raise ConfigError(f"{path} used outside scores, so it has no model to score listings with.")
    steps = pl.read_parquet(stored.read_file(path, "steps.parquet")).filter(
        pl.col("scored_loans") > 0
    )
    ledger = Ledger(path / "ledger")
    latest = ledger.model_of(steps["as_of"][-1])
    fingerprint = summary.data.fingerprint
    if latest is None:
        if summary.model.kind.startswith("object") and estimator is None:
            raise ConfigError(f"{path} learned with a model object. Pass it to score() as `model`.")
        return _refitted(ledger, fingerprint, config, data, estimator)

    retired = _retired_columns(latest.model, offered)
    if not retired:
        return _Chosen(latest.model, latest.step)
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
        return _Chosen(latest.model, latest.step, blank, (note,))
    return replace(refitted, notes=(f"{needs} It was refitted without them.",))


def _retired_columns(model: Model, offered: Tape) -> list[str]:
    """A stored model's columns that a model may no longer use."""
    layout = offered.layout
    usable = {*layout.features, layout.description}
    barred = {*layout.known_later, *offered.listings.columns} - usable
    return [name for name in model.columns if name in barred]


def _refitted(
    ledger: Ledger, fingerprint: str, config: Config, data: DataSource, estimator: Any
) -> _Chosen:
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
    return _Chosen(walked.model, walked.record.steps[-1])


def _check_columns(model: Model, tape: Tape) -> dict[str, int]:
    """Refuse listings that lack a column of the model's, and count categories new to it."""
    if missing := [name for name in model.columns if name not in tape.listings.columns]:
        raise DataError(
            f"The listings lack columns that the model needs: {', '.join(missing)}. Add them (or "
            "those they are derived from), or run again with them in features.exclude."
        )
    return model.unseen(tape.listings)
