"""Rebuilds a stored run's workings from its loan files and its ledger. Nothing is fitted."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.errors import ConfigError, DataError
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.pricing import Priced, desks_for
from backtest.portfolio.selection import Rule, for_selecting
from backtest.results import roster
from backtest.results.ledger import REVISION, Ledger
from backtest.results.summary.run import RunSummary
from backtest.study.loading import DataSource, check_function, load_for
from backtest.study.parts import Parts
from backtest.study.seal import forecasts_of, outside_seal
from backtest.study.workings import Workings
from backtest.tape.core import Tape
from backtest.walk.forecasts import NO_MODEL, OUTSIDE_SCORES, Forecasts, lined_up, scored_span
from backtest.walk.steps import dated_rows

CENT = 0.01
POINT_TO_THEM = "Give the files that it was run on as `data` (on the command line, --data)"


@dataclass(frozen=True, kw_only=True)
class StoredRun:
    """What a run's folder says of it."""

    folder: Path
    config: Config
    summary: RunSummary
    steps: pl.DataFrame


def reopen(run: StoredRun, data: DataSource, parts: Parts) -> tuple[Tape, Forecasts]:
    """The run's whole tape and its forecasts. `data` stands in for the files that it names."""
    ledger = Ledger(run.folder / "ledger")
    tape = _loaded(run, data, parts)
    if not _is_as_run(tape, run.summary.data.fingerprint, ledger):
        raise DataError(
            f"These loans differ from those that {run.folder} was run on. {POINT_TO_THEM}, or run "
            "the strategy again on these."
        )
    return tape, _forecasts(run, tape, ledger)


def rework(run: StoredRun, positions: pl.DataFrame, data: DataSource, parts: Parts) -> Workings:
    """The run's workings, with its stored picks. `data` is as for `reopen`."""
    config = run.config
    tape, forecasts = reopen(run, data, parts)
    tape = outside_seal(tape, config.sealed_from)
    try:
        selectable = for_selecting(tape, config.features, [config.strategy], parts.rule)
    except ConfigError:
        check_function(config, parts)  # the config's features may read the function's columns
        raise
    (desk,) = desks_for(selectable, forecasts_of(tape, forecasts), [config.strategy])
    statement = None
    if run.summary.account:
        _, statement = desk.buy(config.selection, _replaying(positions))
    priced = Priced(
        desk=desk,
        picks=_picks(positions, tape),
        statement=statement,
        by_rule=run.summary.python_rule,
        shuffled_picks=None,
    )
    _check_prices(run, priced)
    return Workings(tape, priced, parts)


def _check_prices(run: StoredRun, priced: Priced) -> None:
    """A column that only the price reads is no part of the fingerprint, so it is judged here."""
    stored = run.summary.purchase
    if stored is None or not run.config.purchase.words:
        return
    if abs(Pool(priced.desk.book, priced.picks).principal.sum() - stored.principal) > CENT:
        raise DataError(
            f"The loans' prices differ from those that {run.folder} was run on. {POINT_TO_THEM}, "
            "or run the strategy again on these."
        )


def _loaded(run: StoredRun, data: DataSource, parts: Parts) -> Tape:
    if data is None and not run.config.data.paths:
        raise DataError(
            f"{run.folder} was run on a frame, so it names no files. Pass it as `data`."
        )
    config = Config.load(run.config, {"rule": None})  # its picks are stored
    if parts.features is None:  # the picks and the money need none of a function's columns
        config = Config.load(config, {"features.function": None})
    try:
        with pools.start() as workers:
            return load_for(config, data, workers, parts)
    except DataError as error:
        if data is not None:
            raise
        raise DataError(
            f"The loan files of {run.folder} have moved or changed. {error} {POINT_TO_THEM}."
        ) from None


def _is_as_run(tape: Tape, fingerprint: str, ledger: Ledger) -> bool:
    """An earlier release gave the same files another fingerprint, so there the loans decide."""
    if tape.fingerprint == fingerprint:
        return True
    for download in ledger.manifest.downloads:
        if download.fingerprint == fingerprint and ledger.folder:
            before = pl.read_parquet(ledger.folder / Path(download.roster).name)
            same_reader = download.revision == REVISION
            found = roster.changes(before, roster.roster(tape), 0, same_reader)
            return found.trains_alike and not (found.restated or found.advanced or found.set_back)
    return False


def _forecasts(run: StoredRun, tape: Tape, ledger: Ledger) -> Forecasts:
    """The forecast stage's result, from the predictions that are frozen."""
    spec = run.config.walk_spec
    kind = run.summary.model.kind
    frozen = ledger.predictions.with_columns(ledger.rows_on(tape))
    by_loan = lined_up(frozen, tape)

    dated = dated_rows(tape, spec)
    warm_up_loans = run.summary.period.warm_up_loans
    rows = dated[warm_up_loans:]
    if kind == OUTSIDE_SCORES:
        rows = scored_span(tape, rows, by_loan)
    return Forecasts(
        kind=kind,
        rows=rows,
        warm_up_loans=warm_up_loans,
        by_loan=by_loan,
        frozen=frozen,
        dates=(spec.walk.start or date.min, spec.last_day or date.max),
        planned=None if kind in (NO_MODEL, OUTSIDE_SCORES) else run.steps,
        epochs=tuple(ledger.epochs),
    )


def _picks(positions: pl.DataFrame, tape: Tape) -> Picks:
    loans = tape.listings.select("loan_id").with_row_index("row")
    held = positions.select("loan_id", "invested").join(loans, "loan_id").sort("row")
    return Picks(held["row"].cast(pl.Int64).to_numpy(), held["invested"].to_numpy())


def _replaying(positions: pl.DataFrame) -> Rule:
    """A rule that picks what the run picked."""
    by_day = positions.select("issued", "loan_id").partition_by("issued", as_dict=True)
    return lambda batch, _: by_day.get((batch["issued"][0],), [])
