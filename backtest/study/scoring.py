"""Applies a stored run's latest model and its selection to loans on offer now."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.config.strategy import FORECASTS
from backtest.disk import check_replaceable, write_atomically
from backtest.errors import ConfigError, DataError
from backtest.features import series
from backtest.features.derived import with_features
from backtest.models.protocol import Model
from backtest.months import Array
from backtest.portfolio.selection import Offer, Rule, on_offer, shortlist, shortlist_by_rule
from backtest.publishers.reading import read_offered
from backtest.results import folder as stored
from backtest.results import recognising
from backtest.study.choosing import latest_model
from backtest.study.claiming import files_named
from backtest.study.loading import DataSource, as_frame
from backtest.study.result import open_run
from backtest.tape.core import Tape
from backtest.walk import plan
from backtest.walk.forecasts import no_forecasts
from backtest.walk.loop import freeze

LISTED = ("loan_id", "amount", "annual_rate", "term_months")


@dataclass(frozen=True)
class Scored:
    """`table` has each listing's forecasts, whether it is `picked`, and the dollars to `invest`."""

    table: pl.DataFrame
    unseen: dict[str, int]  # for each category, the listings with a value that the model never met
    notes: tuple[str, ...] = ()  # how the model differs from the one that the run stored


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
    tape = read_offered(listings if frame is None else frame, config.data)
    tape = tape.assuming(config.costs, lag_months=0)
    if tape.layout.source != summary.data.source:
        raise DataError(
            f"These are {tape.layout.source} listings, but {path} is of "
            f"{summary.data.source} loans."
        )
    tape = with_features(series.with_series(tape, config.features), config.features)
    forecasts = no_forecasts(len(tape))
    unseen: dict[str, int] = {}
    notes: tuple[str, ...] = ()
    predicts = summary.model.kind != "none"
    if predicts:
        chosen = latest_model(path, summary, config, data, model, tape)
        blanks = dict.fromkeys(chosen.blank, pl.lit(None, pl.String))
        seen = replace(tape, listings=tape.listings.with_columns(**blanks))
        unseen = _check_columns(chosen.model, seen)
        notes = chosen.notes
        step = chosen.step
        now = plan.Step(step.as_of, step.as_of, step.model_id, np.arange(len(tape)))
        forecasts = freeze(chosen.model, step.cutoff, [now], seen).select(*FORECASTS, "model_id")

    invest = _dollars_to_invest(tape, forecasts, config, rule, predicts)
    table = tape.listings.select(LISTED)
    table = table.with_columns(*forecasts, picked=invest > 0, invest=invest)
    if out:
        write_atomically(Path(out), _encoded(table, Path(out)))
    return Scored(table, unseen, notes)


def _dollars_to_invest(
    tape: Tape, forecasts: pl.DataFrame, config: Config, rule: Rule | None, predicts: bool
) -> Array:
    """For each listing, with all of them on offer as one batch. 0 is not picked."""
    offered = on_offer(tape, range(len(tape)), config.market, keep_unfinished=True)
    offer = Offer(
        tape,
        forecasts.select(FORECASTS),
        offered,
        config.account.note_size,
        config.market,
        all_at_once=True,
    )
    if rule:
        wanted = shortlist_by_rule(offer, rule, config.selection, predicts)
    else:
        wanted = shortlist(offer, config.selection)
    picks = wanted.picks()
    return np.bincount(picks.rows, picks.dollars, len(tape)).astype(float)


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


def _check_columns(model: Model, tape: Tape) -> dict[str, int]:
    """Refuse listings that lack a column of the model's, and count categories new to it."""
    if missing := [name for name in model.columns if name not in tape.listings.columns]:
        raise DataError(
            f"The listings lack columns that the model needs: {', '.join(missing)}. Add them (or "
            "those they are derived from), or run again with them in features.exclude."
        )
    return model.unseen(tape.listings)
