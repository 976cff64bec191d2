"""Applies a stored run's latest model and its selection to loans on offer now."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.config.strategy import FORECASTS
from backtest.disk import write_atomically
from backtest.errors import ConfigError, DataError
from backtest.features import series
from backtest.features.derived import with_features
from backtest.models.protocol import Model
from backtest.portfolio.selection import Offer, Rule, on_offer, shortlist, shortlist_by_rule
from backtest.publishers.reading import read_offered
from backtest.results import folder as stored
from backtest.results.ledger import Ledger
from backtest.study.loading import DataSource, as_frame, tape_for
from backtest.study.predicting import walk_of
from backtest.study.pricing import no_forecasts
from backtest.study.result import open_run
from backtest.study.setting import Setting
from backtest.tables import find
from backtest.tape.core import Tape
from backtest.walk import plan
from backtest.walk.loop import StepRecord, freeze


@dataclass(frozen=True)
class Scored:
    """`table` has each listing's forecasts, whether it is `picked`, and the dollars to `invest`."""

    table: pl.DataFrame
    unseen: dict[str, int]  # for each category, the listings with a value that the model never met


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

    A model that is not stored is refitted from the run's files, or from `data`. A run that used
    a `model` object or a `rule` needs it again here.

    >>> score("results/mine", "data/InFunding.csv").table.filter("picked")
    """
    path = Path(folder)
    summary, config = open_run(path)
    if summary["python_rule"] and rule is None:
        raise ConfigError(f"{path} picked with a Python rule. Pass it to score() as `rule`.")
    frame = as_frame(listings)
    inputs = [
        *stored.files_of(path),
        *map(Path, config.data.paths),
        *([] if frame is not None else find([listings])),
    ]
    if out and Path(out).resolve() in [each.resolve() for each in inputs]:
        raise ConfigError(
            f"--out would overwrite {out}, the listings or a file of the run. Name another."
        )
    tape = read_offered(listings if frame is None else frame, config.data).assuming(config.costs, 0)
    if tape.terms.source != summary["data"]["source"]:
        raise DataError(
            f"These are {tape.terms.source} listings, but {path} is of "
            f"{summary['data']['source']} loans."
        )
    tape = with_features(tape, config.features, series.load(config.features, tape.terms))
    forecasts, unseen = no_forecasts(len(tape)), dict[str, int]()
    if predicts := summary["model"]["kind"] != "none":
        fitted, step = _latest(path, summary, config, data, model)
        unseen = _check_columns(fitted, tape)
        now = plan.Step(step.as_of, step.as_of, step.model_id, np.arange(len(tape)))
        forecasts = freeze(fitted, step.cutoff, [now], tape).select(*FORECASTS, "model_id")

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
    table = tape.listings.select("loan_id", "amount", "annual_rate", "term_months")
    table = table.with_columns(*forecasts, picked=invest > 0, invest=invest)
    if out:
        parquet = Path(out).suffix.lower() == ".parquet"
        write_atomically(
            Path(out),
            stored.as_parquet(table)
            if parquet
            else stored.as_csv(table.columns, table.iter_rows()),
        )
    return Scored(table, unseen)


def _latest(
    path: Path, summary: dict[str, Any], config: Config, data: DataSource, estimator: Any
) -> tuple[Model, StepRecord]:
    """The model of the run's last step: as stored, or fitted again by the walk's own code."""
    if config.model.scores:
        raise ConfigError(f"{path} used outside scores, so it has no model to score listings with.")
    steps = pl.read_parquet(stored.read_file(path, "steps.parquet")).filter(
        pl.col("scored_loans") > 0
    )
    if latest := Ledger(path / "ledger").model_of(steps["as_of"][-1]):
        return latest.model, latest.step
    if summary["model"]["kind"].startswith("object") and estimator is None:
        raise ConfigError(f"{path} learned with a model object. Pass it to score() as `model`.")
    with pools.start() as workers:
        setting = Setting.of(config, tape_for(data, config, workers), estimator)
        if setting.plain.fingerprint != summary["data"]["fingerprint"]:
            raise DataError(
                f"The model must be refitted, but the loan files have changed since {path} was "
                "made."
            )
        last = np.arange(len(setting.plain)) == setting.scored.stop - 1
        (epoch,), walk = plan.epochs(setting.schedule, last), walk_of(setting)
        walked = walk.run(
            epoch, walk.tune(epoch.tuned) if config.tuning.grid else config.model.params
        )
    assert walked.model is not None
    return walked.model, walked.record.steps[-1]


def _check_columns(model: Model, tape: Tape) -> dict[str, int]:
    """Refuse listings that lack a column of the model's, and count categories new to it."""
    if missing := [name for name in model.cleaning.names if name not in tape.listings.columns]:
        raise DataError(
            f"The listings lack columns that the model needs: {', '.join(missing)}. Add them (or "
            "those they are derived from), or run again with them in features.exclude."
        )
    counts = {
        column.name: int(np.isnan(column.read(cells := tape.listings[column.name])).sum())
        - cells.null_count()
        for column in model.cleaning.columns
        if column.levels
    }
    return {name: count for name, count in counts.items() if count}
