"""The look-ahead audit: rerun without the future, and with another one, and compare."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.portfolio.selection import Rule, named_by
from backtest.publishers.screen import giveaways
from backtest.results.ledger import Ledger
from backtest.study.loading import ConfigSource, DataSource, Overrides, tape_for
from backtest.study.predicting import Frozen, predict
from backtest.study.pricing import Desk, book_for, check_pricing, rows_forecast
from backtest.study.setting import Setting
from backtest.tape.core import as_text
from backtest.tape.rewriting import with_another_future

DATES = 3
LIMITS = (
    "The audit cannot prove how outside scores or a file's own columns were made, that a Python "
    "object holds no knowledge of the future, or that the settings were not chosen with hindsight."
)


@dataclass(frozen=True, repr=False)
class Audit:
    verdict: str  # "passed", "look-ahead", "not repeatable" or "nothing to compare"
    findings: tuple[str, ...] = ()
    dates: tuple[date, ...] = ()

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    def __repr__(self) -> str:
        heading = "Audit passed." if self.passed else f"Audit FAILED: {self.verdict}."
        return "\n".join([heading, *self.findings, LIMITS])


@dataclass(frozen=True)
class _Trial:
    """What one run decided, by loan."""

    features: pl.DataFrame
    predictions: pl.DataFrame
    picks: pl.DataFrame


def audit(
    config: ConfigSource = "safe-high-yield",
    data: DataSource = None,
    *,
    overrides: Overrides = None,
    model: Any = None,
    rule: Rule | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
) -> Audit:
    """Check that no feature, prediction or pick depends on its future. Arguments as for `run`.

    >>> assert audit("expected-return", "data/").passed
    """
    settings = Config.load(config, overrides)
    with pools.start(jobs, scheduler) as workers:
        setting = Setting.of(settings, tape_for(data, settings, workers), model)
        check_pricing(setting)
        whole = _trial(setting, rule, workers)
        dates = _dates(whole, setting)
        leaks = [
            f"The feature {evidence}: it looks like an outcome." for evidence in _screened(setting)
        ]
        for day in dates:
            for how, changed in _other_futures(setting, day):
                if found := _difference(whole, _trial(changed, rule, workers), day):
                    if again := _difference(
                        whole, _trial(replace(setting), rule, workers), date.max
                    ):
                        advice = "Seed it: until it repeats, a leak cannot be told from chance."
                        return Audit(
                            "not repeatable",
                            (f"In two runs on the same tape, {again}", advice, *leaks),
                            dates,
                        )
                    return Audit(
                        "look-ahead", (f"With the future after {day} {how}, {found}", *leaks), dates
                    )
    if leaks:
        return Audit("look-ahead", tuple(leaks), dates)
    if not dates:
        return Audit(
            "nothing to compare",
            ("No prediction or pick comes before the tape's last issue date.",),
        )
    counts = [
        len(table.filter(pl.col("issued") <= dates[-1]))
        for table in (whole.predictions, whole.picks)
    ]
    done = (
        f"{counts[0]:,} predictions and {counts[1]:,} picks stayed bit-identical with the future "
        f"removed, and with it rewritten, at {', '.join(map(str, dates))}. No feature gives the "
        "outcome away."
    )
    return Audit("passed", (done,), dates)


def _trial(setting: Setting, rule: Rule | None, workers: pools.Workers) -> _Trial:
    predict(setting, ledger := Ledger(None), workers)
    frozen, tape = Frozen.of(ledger, setting.plain), setting.tape
    desk = Desk.of(
        setting, frozen.forecasts, rows_forecast(setting, frozen.forecasts), book_for(setting), rule
    )
    picks = desk.hold(setting.config.selection, rule).picks
    return _Trial(
        tape.listings.select(
            "loan_id", "issued", *tape.listings.columns[setting.plain.listings.width :]
        ),
        frozen.predictions.drop("row", "snapshot"),
        tape.listings.select("loan_id", "issued")[picks.rows].with_columns(invested=picks.dollars),
    )


def _dates(whole: _Trial, setting: Setting) -> tuple[date, ...]:
    """Issue dates spread over those that have a prediction or a pick, and a future."""
    days = pl.concat([whole.predictions["issued"], whole.picks["issued"]]).unique().sort()
    tape, first = setting.plain, setting.scored.start
    if setting.config.data.unfinished != "keep":  # a rerun needs something that it may buy
        first += int(np.argmin(tape.outcomes["unfinished"].to_numpy()[first:]))
    days = days.filter(
        (days < tape.listings["issued"][-1]) & (days >= tape.listings["issued"][first])
    )
    places = np.unique(np.linspace(0.2, 0.9, DATES) * len(days)).astype(int)
    return tuple(days.gather(places).unique().sort()) if len(days) else ()


def _screened(setting: Setting) -> list[str]:
    tape = setting.tape
    read = {
        *tape.terms.features,
        *named_by(setting.config.selection).intersection(tape.listings.columns),
    }
    names = sorted(read - {"loan_id", "issued"})
    return list(giveaways(tape, names, setting.config.data.columns).values())


def _other_futures(setting: Setting, day: date) -> Iterator[tuple[str, Setting]]:
    config = setting.config.model_copy(
        update={"walk": setting.config.walk.model_copy(update={"end": day})}
    )
    known = [series.known_on(day) for series in setting.published]
    yield (
        "removed",
        replace(
            setting, config=config, plain=setting.plain.cut(day, offered=True), published=known
        ),
    )
    rewritten = [series.rewritten_after(day) for series in setting.published]
    yield (
        "rewritten",
        replace(
            setting,
            config=config,
            plain=with_another_future(setting.plain, day),
            published=rewritten,
        ),
    )


def _difference(whole: _Trial, other: _Trial, until: date) -> str | None:
    """The first thing decided by `until` that is not bit-identical, in words."""
    found = []
    for name in ("predictions", "picks", "features"):
        ours, theirs = (
            as_text(getattr(trial, name).filter(pl.col("issued") <= until))
            for trial in (whole, other)
        )
        if ours.equals(theirs):
            continue
        both = ours.join(theirs, ["loan_id", "issued"], "full", coalesce=True, suffix="#")
        differs = {
            column: pl.col(column).ne_missing(pl.col(f"{column}#"))
            for column in ours.columns
            if f"{column}#" in both.columns
        }
        rows = both.filter(pl.any_horizontal(differs.values())).sort("issued", "loan_id")
        if len(rows):
            columns = ", ".join(
                repr(column) for column, test in differs.items() if rows.select(test.any()).item()
            )
            what = f"the feature {columns} differs" if name == "features" else f"{name} differ"
            loans = ", ".join(rows["loan_id"].head(3))
            found.append(
                f"{what} for {len(rows):,} loans, first on {rows['issued'][0]} (loans {loans})"
            )
    return "; ".join(found) + "." if found else None
