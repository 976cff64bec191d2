"""The look-ahead audit: rerun without the future, and with another one, and compare."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.errors import BacktestError, DataError
from backtest.portfolio.selection import Rule, named_by
from backtest.publishers.reading import read_files, read_tables, tables_of
from backtest.publishers.recognising import Recognised, recognise
from backtest.publishers.rewriting import with_later_rows_respelled, without_later_rows
from backtest.publishers.screen import giveaways
from backtest.results.ledger import Ledger
from backtest.study.loading import ConfigSource, DataSource, Overrides, as_frame, tape_for
from backtest.study.predicting import Frozen, predict
from backtest.study.pricing import Desk, book_for, check_pricing, rows_forecast
from backtest.study.setting import Setting
from backtest.tape.core import Tape, as_text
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
        raw = _raw_rows(data, setting.plain, workers)
        reader = (
            "The reader was not covered, since the tape's rows are gone. Pass files or a frame."
        )
        for day in dates:
            # Reading is slow, so the raw rows are changed at one date.
            rows = raw if day == dates[len(dates) // 2] else None
            try:
                found = _leak_at(day, setting, whole, rows, rule, workers)
                reader = (
                    f"At {day} the files' own rows were changed, and read again."
                    if rows
                    else reader
                )
            except _ChangedRowsError as error:
                found = _leak_at(day, setting, whole, None, rule, workers)
                reader = f"The reader was not covered, since it refused the changed rows: {error}"
            if not found:
                continue
            if again := _difference(whole, _trial(replace(setting), rule, workers), date.max):
                advice = "Seed it: until it repeats, a leak cannot be told from chance."
                findings = (f"In two runs on the same tape, {again}", advice, *leaks)
                return Audit("not repeatable", findings, dates)
            return Audit("look-ahead", (found, *leaks), dates)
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
    return Audit("passed", (done, reader), dates)


class _ChangedRowsError(Exception):
    """The reader refused the rows that the audit changed."""


def _leak_at(
    day: date,
    setting: Setting,
    whole: _Trial,
    raw: Recognised | None,
    rule: Rule | None,
    workers: pools.Workers,
) -> str | None:
    for how, changed in _other_futures(setting, day, raw, workers):
        if found := _difference(whole, _trial(changed, rule, workers), day):
            return f"With the future after {day} {how}, {found}"
    return None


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


def _other_futures(
    setting: Setting, day: date, raw: Recognised | None, workers: pools.Workers
) -> Iterator[tuple[str, Setting]]:
    """The future removed, and rewritten: on the tape, and first in the `raw` rows if given."""
    config = setting.config.model_copy(
        update={"walk": setting.config.walk.model_copy(update={"end": day})}
    )
    tape = _reread(without_later_rows(raw, day), setting, workers) if raw else setting.plain
    known = [series.known_on(day) for series in setting.published]
    tape = tape.cut(day, offered=True)
    yield "removed", replace(setting, config=config, plain=tape, published=known)
    tape = _reread(with_later_rows_respelled(raw, day), setting, workers) if raw else setting.plain
    rewritten = [series.rewritten_after(day) for series in setting.published]
    tape = with_another_future(tape, day)
    yield "rewritten", replace(setting, config=config, plain=tape, published=rewritten)


def _raw_rows(data: DataSource, tape: Tape, workers: pools.Workers) -> Recognised | None:
    """The tables that a tape was read from, if they can still be had."""
    options = tape.read_with
    if (frame := as_frame(data)) is not None:
        return recognise(tables_of(frame), options)
    with suppress(DataError):
        given = isinstance(data, Tape)
        if options.paths and (
            not given or read_files(options, workers).fingerprint == tape.fingerprint
        ):
            return recognise(tables_of(options), options)
    return None


def _reread(raw: Recognised, setting: Setting, workers: pools.Workers) -> Tape:
    """The tape of changed rows. The survivor guard must look ahead, so its verdict is kept."""
    try:
        tape = read_tables(raw, workers)
    except BacktestError as error:
        raise _ChangedRowsError(str(error)) from error
    left_out = setting.plain.outcomes.filter("unfinished")["key"]
    outcomes = tape.outcomes.with_columns(unfinished=pl.col("key").is_in(left_out.implode()))
    return replace(tape, outcomes=outcomes).assuming(setting.config.costs, setting.plain.lag_months)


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
