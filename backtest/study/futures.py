"""Tapes with the same past as another and a different future, for the audit to rerun on."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from backtest.config import Config
from backtest.config.frames import as_frame
from backtest.errors import BacktestError, DataError
from backtest.portfolio.purchase import named_in
from backtest.publishers.reading import read_files, read_tables, tables_of
from backtest.publishers.recognising import Recognised, recognise
from backtest.publishers.rewriting import with_later_rows_respelled, without_later_rows
from backtest.study.loading import DataSource
from backtest.tape.core import Tape
from backtest.tape.partitions import Partitions
from backtest.tape.rewriting import with_another_future, without_future
from backtest.workers import Workers


@dataclass(frozen=True)
class Change:
    """One way to change the future: in a file's own rows, and on a tape."""

    done: str
    of_rows: Callable[[Recognised, date], Recognised]
    of_tape: Callable[[Tape, date], Tape]
    copies_listings: bool


CHANGES = (
    Change("removed", without_later_rows, without_future, copies_listings=False),
    Change("rewritten", with_later_rows_respelled, with_another_future, copies_listings=True),
)


class NotRereadError(Exception):
    """The reader cannot be covered. The message ends a sentence that says why."""


def stub_of(tape: Tape, config: Config) -> Tape:
    """The little of a tape that `reread` needs, with the columns that only the price reads."""
    priced_by = named_in(config.purchase)
    names = [name for name in tape.listings.columns if name == "loan_id" or name in priced_by]
    return replace(
        tape,
        listings=tape.listings.select(names),
        outcomes=tape.outcomes.select("key", "unfinished"),
        cash=Partitions(),
        recoveries=tape.recoveries.clear(),
        arrears=tape.arrears.clear(),
    )


def reread(
    change: Change, day: date, tape: Tape, data: DataSource, config: Config, workers: Workers
) -> Tape:
    """The tape read again from its changed rows, under the config's assumptions.

    The survivor guard has to look ahead, so its verdict is carried over.
    """
    rows = change.of_rows(_raw_rows(data, tape, workers), day)
    try:
        changed = read_tables(rows, workers)
    except BacktestError as error:
        raise NotRereadError(f"it refused the changed rows: {error}") from error
    left_out = tape.outcomes.filter("unfinished")["key"]
    outcomes = changed.outcomes.with_columns(unfinished=pl.col("key").is_in(left_out.implode()))
    changed = replace(changed, outcomes=outcomes, series=tape.series, read_with=tape.read_with)
    return changed.assuming(config.costs, tape.lag_months)


def _raw_rows(data: DataSource, tape: Tape, workers: Workers) -> Recognised:
    options = tape.read_with
    frame = as_frame(data)
    if frame is not None:
        return recognise(tables_of(frame), options)
    if not isinstance(data, Tape):
        return recognise(tables_of(options), options)
    with suppress(DataError):
        if options.paths and read_files(options, workers).fingerprint == tape.fingerprint:
            return recognise(tables_of(options), options)
    raise NotRereadError("the tape's rows are gone. Pass files or a frame.")
