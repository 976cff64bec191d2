"""From files or a frame to a Tape: recognise each table, read it, merge, and cache."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from pathlib import Path

import polars as pl

from backtest.config.data import Data
from backtest.disk import file_digest
from backtest.errors import DataError, LookAheadError
from backtest.publishers import cache, mapped
from backtest.publishers.fannie_mae import layout as fannie_layout
from backtest.publishers.fannie_mae import loans as fannie_mae
from backtest.publishers.lending_club import loans as lending_club
from backtest.publishers.payments import with_payments
from backtest.publishers.screen import giveaways
from backtest.publishers.suggest import suggest_mapping
from backtest.tables import FrameTable, Table, find, one_table, tables
from backtest.tape.core import Tape
from backtest.tape.merging import fingerprint, merge
from backtest.workers import Workers

# Data options that take effect after the files are read.
APPLIED_LATER = {"paths", "as_of", "publication_lag", "unfinished"}


class UnknownLayoutError(DataError):
    """A table is in no known layout. `mapping` is TOML to start a config from."""

    def __init__(self, table: Table) -> None:
        self.mapping = suggest_mapping(table)
        super().__init__(
            f"{table.name} is not a Lending Club or Fannie Mae loan file. For another lender's "
            "file, give a config with [data.columns]; `backtest inspect` prints one to start from."
        )


def read_files(data: Data, workers: Workers) -> Tape:
    files = find(data.paths)
    contents = {file_digest(file): file for file in files}
    keys = [*sorted(contents), *map(file_digest, find([data.payments] if data.payments else []))]
    place = cache.entry(*keys, data.model_dump_json(exclude={*APPLIED_LATER, "payments"}))
    tape = cache.restore(place)
    if tape is None:
        tape = _read([table for file in contents.values() for table in tables(file)], data, workers)
        workers.meanwhile(partial(cache.keep, tape, place))
    return replace(tape, read_with=data)


def read_frame(frame: pl.DataFrame, data: Data, workers: Workers) -> Tape:
    tape = _read([FrameTable("The frame", frame.lazy())], data, workers)
    return replace(tape, read_with=data)


def read_offered(source: str | Path | pl.DataFrame, data: Data) -> Tape:
    """Loans on offer. Whatever the table says of their outcomes is not read."""
    frame = isinstance(source, pl.DataFrame)
    table = FrameTable("The frame", source.lazy()) if frame else one_table(source)  # type: ignore[union-attr, arg-type]
    if data.columns:
        return _finish(merge([mapped.read(table, data, offered=True)]))
    if header := lending_club.header_of(table):
        return _finish(merge([lending_club.read(table, header, data, offered=True)]))
    if (file := fannie_layout.recognise(table)) and file.positions != fannie_layout.PERFORMANCE:
        return _finish(merge([fannie_mae.read_offered(file, data)]))
    raise DataError(
        f"{table.name} is not a Lending Club listings file or a Fannie Mae acquisition file."
    )


def _read(found: Sequence[Table], data: Data, workers: Workers) -> Tape:
    readers, mortgages = _readers(found, data)
    parts = [part for _, part in workers.each(call, readers, "Reading")]
    if mortgages:
        parts.append(fannie_mae.read(mortgages, data, workers))
    tape = _finish(merge(parts, lending_club.IDENTITY if data.columns is None else ()))
    if data.payments:
        tape = with_payments(tape, one_table(data.payments), data)
    tape = mapped.check_cash(tape) if data.columns else tape
    own = [*tape.terms.features, *filter(None, [tape.terms.description])]
    if data.columns and (leaks := giveaways(tape, own, data.columns)):
        raise LookAheadError(
            f"A feature all but gives away the outcome: {'; '.join(leaks.values())}. Remove it "
            "from data.columns or, if it really was known at listing, add it to "
            "data.columns.vouched."
        )
    return replace(tape, fingerprint=fingerprint(tape))


def _readers(
    found: Sequence[Table], data: Data
) -> tuple[list[Callable[[], Tape]], list[fannie_layout.File]]:
    """A reader for each file of whole loans, and Fannie Mae's files, which are read together."""
    readers: list[Callable[[], Tape]] = []
    mortgages = []
    for table in found:
        if data.columns:
            readers.append(partial(mapped.read, table, data))
        elif header := lending_club.header_of(table):
            readers.append(partial(lending_club.read, table, header, data))
        elif file := fannie_layout.recognise(table):
            mortgages.append(file)
        else:
            raise UnknownLayoutError(table)
    return readers, mortgages


def _finish(tape: Tape) -> Tape:
    """Leave the tape's terms naming only the columns that it has."""
    if tape.terms.source == lending_club.TERMS.source:
        tape = lending_club.finish(tape)
    terms, present = tape.terms, tape.listings.schema
    roles = ("risk_band", "income", "credit_line", "description", "state", "whole_loan")
    terms = replace(
        terms,
        features=tuple(name for name in terms.features if name in present),
        profile=tuple(name for name in terms.profile if name in present),
        unused=tuple(name for name in terms.unused if name not in present),
        **{role: None for role in roles if getattr(terms, role) not in present},  # type: ignore[arg-type]
    )
    return replace(tape, terms=terms)
