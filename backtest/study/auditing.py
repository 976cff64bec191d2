"""The look-ahead audit: rerun without the future, and with another one, and compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from backtest import memory
from backtest import workers as pools
from backtest.config import Config
from backtest.config.frames import as_frame
from backtest.features.derived import with_features
from backtest.features.function import FeatureFunction, FunctionError, with_function
from backtest.portfolio.picks import Picks
from backtest.portfolio.pricing import price
from backtest.portfolio.selection import Rule
from backtest.results.folder import as_parquet
from backtest.results.ledger import Ledger
from backtest.study import futures, screening
from backtest.study.checking import checked
from backtest.study.forecasting import forecast
from backtest.study.loading import (
    ConfigSource,
    DataSource,
    Overrides,
    check_function,
    check_rule,
    filled,
    prepared,
    tape_for,
)
from backtest.study.original import Original, wait_for_memory
from backtest.study.parts import Parts
from backtest.study.price_columns import carried_over
from backtest.tape.core import Tape, as_text
from backtest.walk.forecasts import Forecasts

PLACES = np.linspace(0.2, 0.9, 3)  # of the audit's dates, among those with a decision
LOANS_NAMED = 3
LIMITS = (
    "The audit cannot prove how outside scores or a file's own columns were made, that a Python "
    "object holds no knowledge of the future, or that the settings were not chosen with hindsight."
)


@dataclass(frozen=True, repr=False)
class Audit:
    """The verdict, what it rests on, and the dates after which the future was changed."""

    verdict: str  # "passed", "look-ahead", "not repeatable" or "nothing to compare"
    findings: tuple[str, ...] = ()
    dates: tuple[date, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether something was compared, and nothing depended on its future."""
        return self.verdict == "passed"

    def __repr__(self) -> str:
        heading = "Audit passed." if self.passed else f"Audit FAILED: {self.verdict}."
        return "\n".join([heading, *self.findings, LIMITS])


@dataclass(frozen=True)
class _Decided:
    """What one run decided, by loan. The tables are packed, to leave room for the next run."""

    features: bytes
    predictions: bytes
    picks: bytes
    first_offered: date


def _issue_dates(packed: bytes) -> pl.Series:
    return pl.read_parquet(packed, columns=["issued"]).to_series()


@dataclass(frozen=True)
class _Trials:
    """Runs one strategy's stages on any tape."""

    config: Config
    estimator: Any
    rule: Rule | None
    function: FeatureFunction | None
    workers: pools.Workers

    def on(self, tape: Tape, until: date | None = None) -> _Decided:
        memory.release(len(tape))
        decided = self._decided(tape, until)
        memory.release(len(tape))
        return decided

    def _decided(self, tape: Tape, until: date | None) -> _Decided:
        config = _ending(self.config, until) if until else self.config
        tape = with_function(tape, self.function, until=until or date.max)
        forecasts = forecast(tape, config.walk_spec, Ledger(None), self.workers, self.estimator)
        wait_for_memory(len(forecasts.frozen))
        featured = with_features(tape, config.features)
        picks, first_offered = self._picks(featured, forecasts, config)
        memory.release(len(tape))
        loans = tape.listings.select("loan_id", "issued")
        derived = featured.listings.drop(set(tape.listings.columns) - set(tape.layout.computed))
        return _Decided(
            features=as_parquet(loans.with_columns(derived)),
            predictions=as_parquet(forecasts.predictions.drop("snapshot")),
            picks=as_parquet(loans[picks.rows].with_columns(invested=picks.dollars)),
            first_offered=first_offered,
        )

    def _picks(self, tape: Tape, forecasts: Forecasts, config: Config) -> tuple[Picks, date]:
        """With the first day of the offer. The book that priced them is freed."""
        priced = price(tape, forecasts, config.strategy, self.rule)
        return priced.picks, priced.desk.dates[0]


def _ending(config: Config, day: date) -> Config:
    """The config up to a day. Later listings may be scrambled, so they are priced at par."""
    changes: dict[str, object] = {"walk.end": day}
    if isinstance(sql := config.purchase.price, str):
        changes["purchase.price"] = f"CASE WHEN issued > '{day}' THEN 1 ELSE ({sql}\n) END"
    return Config.load(config, changes)


def audit(
    config: ConfigSource = "safe-high-yield",
    data: DataSource = None,
    *,
    overrides: Overrides = None,
    model: Any = None,
    rule: Rule | None = None,
    features: FeatureFunction | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
) -> Audit:
    """Check that no feature, prediction or pick depends on its future. Arguments as for `run`.

    >>> assert audit("expected-return", "data/").passed
    """
    settings = Config.load(config, overrides)
    parts = Parts(model, rule, features)
    check_rule(settings, parts)
    check_function(settings, parts)
    with pools.start(jobs, scheduler) as workers:
        original = Original(
            partial(_read, data, settings, parts, workers),
            can_read_again=as_frame(data) is None and not isinstance(data, Tape),
        )
        settings = filled(settings, original.look(), parts)
        checked(original.look(), [settings], model)
        leaks = _leaks(original.look(), settings, parts)
        trials = _Trials(settings, model, rule, features, workers)
        whole = trials.on(original.look())
        dates = _dates(whole, original.look())
        vouched = screening.vouching_notes(settings, original.look())
        difference, reader = _first_difference(trials, whole, dates, original, data)
        if difference and (again := _difference(whole, trials.on(original.look()), date.max)):
            advice = "Seed it: until it repeats, a leak cannot be told from chance."
            findings = (f"In two runs on the same tape, {again}", advice, *leaks)
            return Audit("not repeatable", findings, dates)
    if difference or leaks:
        return Audit("look-ahead", (*filter(None, [difference]), *leaks), dates)
    if not dates:
        finding = "No prediction or pick comes before the tape's last issue date."
        return Audit("nothing to compare", (finding,))
    return Audit("passed", (_what_held(whole, dates), reader, *vouched), dates)


def _read(data: DataSource, config: Config, parts: Parts, workers: pools.Workers) -> Tape:
    return prepared(tape_for(data, config, workers), config, parts)


def _leaks(tape: Tape, config: Config, parts: Parts) -> list[str]:
    featured = with_features(tape, config.features)
    return screening.in_words(screening.leaks(featured, [config], parts, every_feature=True))


def _dates(whole: _Decided, tape: Tape) -> tuple[date, ...]:
    """Issue dates spread over those that have a prediction or a pick, and a future."""
    days = pl.concat(map(_issue_dates, (whole.predictions, whole.picks))).unique().sort()
    days = days.filter((days >= whole.first_offered) & (days < tape.listings["issued"][-1]))
    if days.is_empty():
        return ()
    return tuple(days.gather((PLACES * len(days)).astype(int)).unique().sort())


def _first_difference(
    trials: _Trials, whole: _Decided, dates: Sequence[date], original: Original, data: DataSource
) -> tuple[str | None, str]:
    """What a changed future first changes, if anything, and whether that covered the reader."""
    config = trials.config
    stub = futures.stub_of(original.look(), config)
    reader = ""

    def source(change: futures.Change, day: date) -> Tape:
        """No variable may hold this tape, or it could not be freed as it is changed."""
        nonlocal reader
        if day == dates[len(dates) // 2]:  # reading is slow, so it is done at one date
            original.let_go()
            memory.release(len(stub))
            try:
                tape = futures.reread(change, day, stub, data, config, trials.workers)
                reader = reader or f"At {day} the files' own rows were changed, and read again."
                return carried_over(stub, tape, config.purchase)
            except futures.NotRereadError as error:
                reader = f"The reader was not covered, since {error}"
        return original.take() if change.copies_listings else original.look()

    for day in dates:
        for change in futures.CHANGES:
            try:
                decided = trials.on(change.of_tape(source(change, day), day), day)
                found = _difference(whole, decided, day)
                del decided
            except FunctionError as error:
                found = f"the feature function no longer works. {error}"
            if found:
                return f"With the future after {day} {change.done}, {found}", reader
    return None, reader


def _difference(whole: _Decided, other: _Decided, until: date) -> str | None:
    """All that was decided by `until` and is not bit-identical, in words."""
    found = []
    for what, ours, theirs in (
        ("predictions differ", whole.predictions, other.predictions),
        ("picks differ", whole.picks, other.picks),
        ("the feature {} differs", whole.features, other.features),
    ):
        rows, columns = _differing(_issued_by(ours, until), _issued_by(theirs, until))
        if len(rows):
            loans = ", ".join(rows["loan_id"].head(LOANS_NAMED))
            found.append(
                f"{what.format(', '.join(map(repr, columns)))} for {len(rows):,} loans, first on "
                f"{rows['issued'][0]} (loans {loans})"
            )
    return "; ".join(found) + "." if found else None


def _differing(ours: pl.DataFrame, theirs: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The loans whose rows differ, and the columns in which they do."""
    if ours.equals(theirs):
        return ours.clear(), []
    both = ours.join(theirs, ["loan_id", "issued"], "full", coalesce=True, suffix="#")
    compared = [name for name in ours.columns if f"{name}#" in both.columns]
    differs = {name: pl.col(name).ne_missing(pl.col(f"{name}#")) for name in compared}
    rows = both.filter(pl.any_horizontal(False, *differs.values())).sort("issued", "loan_id")
    return rows, [name for name, test in differs.items() if rows.select(test.any()).item()]


def _issued_by(packed: bytes, day: date) -> pl.DataFrame:
    return as_text(pl.scan_parquet(packed).filter(pl.col("issued") <= day).collect())


def _what_held(whole: _Decided, dates: Sequence[date]) -> str:
    predictions = (_issue_dates(whole.predictions) <= dates[-1]).sum()
    picks = (_issue_dates(whole.picks) <= dates[-1]).sum()
    return (
        f"{predictions:,} predictions and {picks:,} picks stayed bit-identical with the future "
        f"removed, and with it rewritten, at {', '.join(map(str, dates))}. The leak screen "
        "stopped no feature or score."
    )
