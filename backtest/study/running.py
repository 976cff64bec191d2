"""One strategy, from the loan files to a stored result."""

import json
import re
from contextlib import suppress
from datetime import date
from functools import partial
from itertools import chain
from operator import call
from pathlib import Path
from typing import Any

import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.disk import digest
from backtest.errors import ConfigError, LedgerError
from backtest.portfolio.selection import Rule
from backtest.results import folder as stored
from backtest.results import ledger_summary, portfolio_summary
from backtest.results.ledger import Ledger
from backtest.study import summarising
from backtest.study.claiming import edited_configs, files_read, holding
from backtest.study.loading import ConfigSource, DataSource, Overrides, tape_for
from backtest.study.predicting import Frozen, predict
from backtest.study.pricing import Desk, book_for, check_pricing, rows_forecast
from backtest.study.result import Result
from backtest.study.setting import Setting
from backtest.walk.loop import PREDICTIONS


def run(
    config: ConfigSource = "safe-high-yield",
    data: DataSource = None,
    out: str | Path | None = None,
    *,
    overrides: Overrides = None,
    model: Any = None,
    rule: Rule | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    under: Path | None = None,
) -> Result:
    """Walk forward through a tape and price a strategy.

    `out` is the results folder, whose ledger is reused, resumed or extended. With none, here or
    in the config, the result goes to a folder `under` the given one, or else is not stored.
    `model` is a scikit-learn classifier to learn with. `rule(batch, past)` picks loans in place of
    the config's selection. `scheduler` is a Dask address or client.

    >>> run("expected-return", "data/", overrides={"walk.start": "2010-01-01"}).irr
    """
    settings = Config.load(config, overrides)
    if settings.sweep:
        raise ConfigError(f"{settings.name} has a [sweep]. Run it with `backtest compare`.")

    def checked(place: str | Path) -> Path:
        inputs = chain(files_read([settings], data), edited_configs(Path(place), [config]))
        stored.check_claim(Path(place), "run", inputs)
        return Path(place)

    folder = checked(place) if (place := out or settings.out) else None
    with pools.start(jobs, scheduler) as workers:
        setting = Setting.of(settings, tape_for(data, settings, workers), model)
        check_pricing(setting)
        if under and not folder:
            identity = setting.spec_digest, setting.plain.fingerprint
            folder = checked(under / folder_name(settings.name, *identity))
        with holding(folder, "run"):
            ledger = Ledger(folder and folder / "ledger")
            predict(setting, ledger, workers)
            if rule is None and not settings.report.shuffled_check:
                setting = setting.without_features()
            result = _priced(setting, ledger, rule, folder)
            if folder:
                result.save(folder)
    return result


def folder_name(name: str, *identity: str) -> str:
    """A safe file name, with a tag that differs where the identity does."""
    safe = re.sub(r"[^A-Za-z0-9.]+", "-", name).strip("-.")[:60] or "strategy"
    return f"{safe}-{digest(' '.join(identity).encode())[:6]}"


def _priced(setting: Setting, ledger: Ledger, rule: Rule | None, folder: Path | None) -> Result:
    frozen = Frozen.of(ledger, setting.plain)
    config, rows = setting.config, rows_forecast(setting, frozen.forecasts)
    desk = Desk.of(setting, frozen.forecasts, rows, book_for(setting), rule)
    held = desk.hold(config.selection, rule)
    ours = portfolio_summary.Breakdown(desk.book, held.picks)
    parts = (
        partial(summarising.strategy, setting, desk, held, ours),
        partial(summarising.model, setting, desk, ledger.epochs, rule),
    )
    strategy, model = pools.in_threads(call, parts)
    predictions, positions = (
        _in_range(frozen, setting),
        portfolio_summary.positions(desk.offer, held.picks),
    )
    summary = {
        **summarising.provenance(setting, desk),
        "name": config.name,
        **strategy,
        "model": model,
        "ledger": _ledger_summary(ledger, predictions, positions, folder),
        "python_rule": rule is not None,
        "config": summarising.shareable(config),
    }
    unscored = (
        desk.offer.forecasts["p_default"].gather(desk.offer.rows).null_count() * setting.predicts
    )
    summary["period"] |= {
        "warm_up_loans": setting.scored.start - setting.dated.start,
        "unscored_loans": unscored,
    }
    summary["notes"] = summarising.data_notes(setting, desk) + _run_notes(summary)
    return Result(
        config,
        json.loads(stored.as_json(summary)),
        predictions.select(*PREDICTIONS),
        summarising.steps(setting, predictions, ledger.epochs),
        positions,
        portfolio_summary.cashflows(ours.pool, held.statement),
        folder,
    )


def _in_range(frozen: Frozen, setting: Setting) -> pl.DataFrame:
    """The ledger's predictions within the run's dates, those of loans since dropped included."""
    first, last = setting.config.walk.start or date.min, setting.last_day or date.max
    predictions = frozen.predictions.filter(pl.col("issued").is_between(first, last))
    if (
        not predictions["row"].has_nulls()
        and (by_row := predictions.sort("row"))["issued"].is_sorted()
    ):
        return by_row
    return predictions.sort("issued", "loan_id")


def _ledger_summary(
    ledger: Ledger,
    predictions: pl.DataFrame,
    positions: pl.DataFrame,
    folder: Path | None,
) -> dict[str, Any]:
    snapshots = predictions["snapshot"].value_counts().sort("snapshot")
    summary: dict[str, Any] = {
        "new_predictions": ledger.added,
        "reused_predictions": len(predictions) - ledger.added,
        "predictions_by_snapshot": {str(day): count for day, count in snapshots.iter_rows()},
        **ledger_summary.outdated([ledger]),
    }
    if ledger.changes and folder:
        summary |= ledger_summary.changed(ledger.changes, _picks_changed(folder, positions))
    return summary


def _picks_changed(folder: Path, positions: pl.DataFrame) -> int | None:
    """Picks gained or lost within the dates of the folder's earlier result, if it can be read."""
    with suppress(LedgerError):
        period = json.loads(stored.read_file(folder, stored.SUMMARY))["period"]
        before = pl.read_parquet(stored.read_file(folder, "positions.parquet"))["loan_id"]
        first, last = (date.fromisoformat(period[key]) for key in ("first_issued", "last_issued"))
        now = positions.filter(pl.col("issued").is_between(first, last))["loan_id"]
        return int(pl.concat([before, now]).is_unique().sum())
    return None


def _run_notes(summary: dict[str, Any]) -> list[str]:
    notes = []
    if unscored := summary["period"]["unscored_loans"]:
        notes.append(f"{unscored:,} loans on offer have no score, and were not bought.")
    notes += ledger_summary.run_notes(summary["ledger"])
    if summary["yardsticks"].get("yield_series", {"irr": 0})["irr"] is None:
        notes.append("The yield series does not cover every month in which loans were bought.")
    return notes
