"""Assembles a run's `summary.json` and its tables from the priced strategy."""

import platform
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from backtest.config import Config, reading
from backtest.models.metrics import Ranking
from backtest.portfolio import measures, yardsticks
from backtest.portfolio.pool import Pool
from backtest.portfolio.selection import Rule
from backtest.portfolio.uncertainty import Bootstrap
from backtest.results import portfolio_summary
from backtest.results.folder import FORMAT_VERSION
from backtest.results.model_summary import ModelSummary
from backtest.study.predicting import shuffled_forecasts
from backtest.study.pricing import Desk, Holding
from backtest.study.setting import Setting
from backtest.tape.core import DEFAULTED, PAID
from backtest.walk.loop import EpochRecord

LIBRARIES = (
    "loan-backtest",
    "polars",
    "numpy",
    "lightgbm",
    "scikit-learn",
    "pyarrow",
    "pyspellchecker",
)


def provenance(setting: Setting, desk: Desk) -> dict[str, Any]:
    """What a run and a comparison both record: the data, the dates and the assumptions."""
    tape, terms, (first, last) = setting.plain, setting.plain.terms, desk.dates
    return {
        "format_version": FORMAT_VERSION,
        "data": {
            "source": terms.source,
            "synthetic": terms.synthetic,
            "currency": terms.currency,
            "fingerprint": tape.fingerprint,
            "loans": len(tape),
            "snapshot": str(tape.snapshot),
            "as_of": setting.config.data.as_of and str(setting.config.data.as_of),
            "set_aside": tape.set_aside,
        },
        "period": {
            "first_issued": str(first),
            "last_issued": str(last),
            "months": len(desk.months),
            "offered_loans": len(desk.offer.rows),
        },
        "assumptions": {
            **setting.config.costs.model_dump(),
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


def data_notes(setting: Setting, desk: Desk) -> list[str]:
    tape, config, book = setting.plain, setting.config, desk.book
    unfinished = int(tape.outcomes["unfinished"][setting.scored.start : setting.scored.stop].sum())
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
    if setting.learns and tape.terms.state and not config.features.unemployment:
        notes.append("The unemployment feature is off: features.unemployment names no file.")
    if setting.learns and config.features.text and not tape.terms.description:
        notes.append("Text features are off: this tape has no descriptions.")
    return [*notes, *tape.notes]


def strategy(
    setting: Setting, desk: Desk, holding: Holding, ours: portfolio_summary.Breakdown
) -> dict[str, Any]:
    """The portfolio beside its yardsticks."""
    book, picks, config = desk.book, holding.picks, setting.config
    portfolio, buy_all = ours.summary(), portfolio_summary.Breakdown(book, desk.buy_all).summary()
    mixed = measures.headline(Pool(book, yardsticks.same_mix(book, picks, desk.offer.rows)))
    flows = desk.by_month(picks), desk.by_month(desk.buy_all)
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
    if setting.yields is not None:
        name = Path(str(config.report.yield_series)).stem
        summary["yardsticks"]["yield_series"] = {
            "name": name,
            "irr": yardsticks.mean_yield(book, picks, setting.yields),
        }
    if holding.statement:
        theirs = desk.lasting_as_long(desk.buy_all_account, holding.statement)
        summary["account"] = portfolio_summary.account(book, holding.statement)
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


def model(
    setting: Setting, desk: Desk, epochs: Sequence[EpochRecord], rule: Rule | None
) -> dict[str, Any]:
    config = setting.config
    if not setting.predicts:
        return {"kind": "none", "auc": None}
    first, last = desk.dates
    used = [
        epoch
        for epoch in epochs
        if epoch.start <= last and epoch.steps[-1].as_of >= _step_of(setting, first)
    ]
    probabilities = not config.model.scores or config.model.score_kind == "probability"
    summary = {
        "kind": "outside scores" if config.model.scores else setting.spec["model.kind"],
        "balanced": config.model.balanced,
        **ModelSummary(desk.offer, desk.book, probabilities).summary(used),
    }
    if config.report.shuffled_check and setting.learns:
        summary["shuffled"] = _shuffled(setting, desk, rule)
    return summary


def _step_of(setting: Setting, day: date) -> date:
    if not setting.learns:
        return day
    step: date = setting.schedule.filter(pl.col("as_of") <= day)["as_of"][-1]
    return step


def _shuffled(setting: Setting, desk: Desk, rule: Rule | None) -> dict[str, Any]:
    forecasts = shuffled_forecasts(setting).head(len(desk.book.tape))
    seer = replace(desk, offer=replace(desk.offer, forecasts=forecasts))
    status = desk.book.tape.status
    rows = desk.offer.rows[np.isin(status[desk.offer.rows], (PAID, DEFAULTED))]
    return {
        "sees_the_future": True,
        "auc": Ranking.of(forecasts["p_default"].to_numpy()[rows], status[rows] == DEFAULTED).auc,
        "irr": measures.headline(Pool(desk.book, seer.hold(setting.config.selection, rule).picks))[
            "irr"
        ],
    }


def steps(
    setting: Setting, predictions: pl.DataFrame, epochs: Sequence[EpochRecord]
) -> pl.DataFrame:
    """A row for each step within the run's dates, the warm-up's included."""
    counts = predictions.group_by("as_of").agg(pl.col("model_id").first(), scored_loans=pl.len())
    timed = pl.DataFrame(
        [(step.as_of, step.cutoff, step.seconds) for epoch in epochs for step in epoch.steps],
        {"as_of": pl.Date, "cutoff": pl.Float64, "seconds": pl.Float64},
        orient="row",
    ).unique("as_of", keep="first")
    if setting.learns:
        rows, start = setting.dated, setting.config.walk.start
        days = setting.schedule.filter(pl.col("first_row") < rows.stop)
        days = (
            days.filter(pl.col("as_of") >= _step_of(setting, max(start, days["as_of"][0])))
            if start
            else days
        )
        days = days.select("as_of", "train_loans", "train_defaults", planned="model_id")
    else:
        unknown = pl.lit(None, pl.Int64)
        days = counts.select(
            "as_of", train_loans=unknown, train_defaults=unknown, planned="model_id"
        )
    return (
        days.join(counts, "as_of", "left")
        .join(timed, "as_of", "left")
        .sort("as_of")
        .select(
            *("as_of", "train_loans", "train_defaults"),
            pl.col("scored_loans").fill_null(0).cast(pl.Int64),
            pl.coalesce("model_id", "planned"),
            "cutoff",
            pl.col("seconds").fill_null(0),
        )
    )
