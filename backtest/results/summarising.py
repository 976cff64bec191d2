"""Assembles a run's `summary.json` and its tables from the priced strategy."""

import json
import platform
from contextlib import suppress
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from backtest.config import Config, reading
from backtest.errors import LedgerError
from backtest.models.metrics import Ranking
from backtest.portfolio import measures, yardsticks
from backtest.portfolio.desk import Desk
from backtest.portfolio.pool import Pool
from backtest.portfolio.pricing import Priced
from backtest.portfolio.uncertainty import Bootstrap
from backtest.results import folder as stored
from backtest.results import ledger_summary, portfolio_summary
from backtest.results.folder import FORMAT_VERSION
from backtest.results.ledger import Ledger
from backtest.results.model_summary import ModelSummary
from backtest.tables.series import read_series
from backtest.tape.core import DEFAULTED, Tape
from backtest.walk.forecasts import Forecasts
from backtest.workers import in_threads

LIBRARIES = (
    "loan-backtest",
    "polars",
    "numpy",
    "lightgbm",
    "scikit-learn",
    "pyarrow",
    "pyspellchecker",
)


def provenance(config: Config, tape: Tape, desk: Desk) -> dict[str, Any]:
    """What a run and a comparison both record: the data, the dates and the assumptions."""
    terms = tape.terms
    first, last = desk.dates
    return {
        "format_version": FORMAT_VERSION,
        "data": {
            "source": terms.source,
            "synthetic": terms.synthetic,
            "currency": terms.currency,
            "fingerprint": tape.fingerprint,
            "loans": len(tape),
            "snapshot": str(tape.snapshot),
            "as_of": config.data.as_of and str(config.data.as_of),
            "set_aside": tape.set_aside,
        },
        "period": {
            "first_issued": str(first),
            "last_issued": str(last),
            "months": len(desk.months),
            "offered_loans": len(desk.offer.rows),
        },
        "assumptions": {
            **config.costs.model_dump(),
            "recorded_fees": bool(tape.outcomes["fee_share"].count()),
            "default_delay_months": terms.default_delay_months,
            "publication_lag": tape.lag_months,
            "write_downs": terms.write_downs[1:],
            "valuation": desk.book.method,
            "fee_capped_loans": tape.outcomes.get_column("fee_cap", default=pl.Series()).count(),
            "rebuilt_loans": int(tape.outcomes["rebuilt"].sum()),
        },
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
    }


def shareable(config: Config) -> dict[str, Any]:
    """The settings by dotted key, with files by name only: a report is sent to others."""
    table = config.model_dump(mode="json", exclude_none=True, exclude={"out", "sweep"})
    reading.change_paths(table, lambda _, path: Path(path).name)
    settings: dict[str, Any] = reading.dotted(table)
    return {key: value for key, value in settings.items() if value != []}


def data_notes(config: Config, tape: Tape, forecasts: Forecasts, desk: Desk) -> list[str]:
    book = desk.book
    unfinished = int(tape.outcomes["unfinished"][forecasts.rows.start : forecasts.rows.stop].sum())
    notes = [
        "These loans are synthetic: the figures say nothing of real ones."
    ] * tape.terms.synthetic
    notes += [
        f"Loans set aside as {reason}: {count:,}." for reason, count in tape.set_aside.items()
    ]
    if unfinished:
        what = (
            "are kept as asked, so every figure is biased"
            if config.data.unfinished == "keep"
            else "are left out"
        )
        notes.append(
            f"The file's open loans were removed, so its young vintages hold only loans that ended "
            f"early. {unfinished:,} loans still within their term, or the months that a charge-off "
            f"takes after it, {what}."
        )
    if config.valuation.method == "projected" and book.too_young:
        notes.append(
            "The tape is too young to give curves, so open loans are valued with write-downs."
        )
    if forecasts.learned and tape.terms.state and not config.features.unemployment:
        notes.append("The unemployment feature is off: features.unemployment names no file.")
    if forecasts.learned and config.features.text and not tape.terms.description:
        notes.append("Text features are off: this tape has no descriptions.")
    return [*notes, *tape.notes]


def strategy(config: Config, priced: Priced) -> dict[str, Any]:
    """The portfolio beside its yardsticks."""
    desk = priced.desk
    book = desk.book
    picks = priced.picks
    ours = portfolio_summary.Breakdown(book, picks)
    portfolio, buy_all = ours.summary(), portfolio_summary.Breakdown(book, desk.buy_all).summary()
    mixed = measures.headline(Pool(book, yardsticks.same_mix(book, picks, desk.offer.rows)))
    flows = desk.rows_of(priced.pool.net, desk.month_names), desk.by_month(desk.buy_all)
    summary = {
        "portfolio": portfolio,
        "buy_all": buy_all,
        "yardsticks": {
            "highest_rate": measures.headline(Pool(book, desk.highest_rate)),
            "random_same_mix": mixed | {"loans": len(picks.rows)},
        },
        "uncertainty": _uncertainty(Bootstrap(len(desk.months), config.selection.seed), *flows),
        "stress": measures.stressed(ours.pool, config.stress),
        "by_issue_month": {
            "months": desk.month_names,
            "profit": flows[0].sum(axis=1).round(2).tolist(),
            "buy_all_profit": flows[1].sum(axis=1).round(2).tolist(),
            "bought": portfolio_summary.bought_by_month(book, picks, desk.months),
        },
        "loss_curves": measures.loss_curves(ours.pool),
    }
    if config.report.yield_series:
        yields = read_series(config.report.yield_series, keyed=False)
        name = Path(str(config.report.yield_series)).stem
        summary["yardsticks"]["yield_series"] = {
            "name": name,
            "irr": yardsticks.mean_yield(book, picks, yields),
        }
    if priced.statement:
        theirs = desk.lasting_as_long(desk.buy_all_account, priced.statement)
        summary["account"] = portfolio_summary.account(book, priced.statement)
        summary["account"]["buy_all"] = portfolio_summary.account(book, theirs)
    return summary


def _uncertainty(bootstrap: Bootstrap, ours: np.ndarray, buy_all: np.ndarray) -> dict[str, Any]:
    draws = bootstrap.irrs(ours), bootstrap.irrs(buy_all)
    return {
        "irr": bootstrap.interval(draws[0]),
        "buy_all_irr": bootstrap.interval(draws[1]),
        "lift": bootstrap.interval(draws[0] - draws[1]),
        "p_value": bootstrap.p_value([(ours, buy_all)]),
    }


def model(config: Config, priced: Priced) -> dict[str, Any]:
    desk = priced.desk
    forecasts = desk.forecasts
    if not forecasts.predicts:
        return {"kind": "none", "auc": None}
    probabilities = not config.model.scores or config.model.score_kind == "probability"
    epochs = forecasts.epochs_between(*desk.dates)
    summary = {
        "kind": forecasts.kind,
        "balanced": config.model.balanced,
        **ModelSummary(desk.offer, desk.book, probabilities).summary(epochs),
    }
    if forecasts.shuffled is not None and priced.shuffled_picks is not None:
        tape = desk.book.tape
        rows = desk.offer.rows[tape.resolved[desk.offer.rows]]
        p_default = forecasts.shuffled["p_default"].to_numpy()[rows]
        summary["shuffled"] = {
            "sees_the_future": True,
            "auc": Ranking.of(p_default, tape.status[rows] == DEFAULTED).auc,
            "irr": measures.headline(Pool(desk.book, priced.shuffled_picks))["irr"],
        }
    return summary


def summarise(config: Config, priced: Priced, ledger: Ledger) -> dict[str, Any]:
    """The summarise stage: the content of a run's `summary.json`."""
    desk = priced.desk
    forecasts = desk.forecasts
    earned, judged = in_threads(lambda part: part(config, priced), [strategy, model])
    summary = {
        **provenance(config, priced.desk.tape, desk),
        "name": config.name,
        **earned,
        "model": judged,
        "ledger": _ledger_summary(ledger, priced),
        "python_rule": priced.by_rule,
        "config": shareable(config),
    }
    unscored = desk.offer.forecasts["p_default"].gather(desk.offer.rows).null_count()
    summary["period"] |= {
        "warm_up_loans": forecasts.warm_up_loans,
        "unscored_loans": unscored if forecasts.predicts else 0,
    }
    summary["notes"] = data_notes(config, desk.tape, forecasts, desk) + _run_notes(summary)
    return summary


def _ledger_summary(ledger: Ledger, priced: Priced) -> dict[str, Any]:
    predictions = priced.desk.forecasts.predictions
    snapshots = predictions["snapshot"].value_counts().sort("snapshot")
    summary: dict[str, Any] = {
        "new_predictions": ledger.added,
        "reused_predictions": len(predictions) - ledger.added,
        "predictions_by_snapshot": {str(day): count for day, count in snapshots.iter_rows()},
        **ledger_summary.outdated([ledger]),
    }
    if ledger.changes and ledger.folder:
        picks = priced.desk.tape.listings.select("loan_id", "issued")[priced.picks.rows]
        changed = _picks_changed(ledger.folder.parent, picks)
        summary |= ledger_summary.changed(ledger.changes, changed)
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
