"""From files or a frame to a Tape: recognise the tables, read them, and cache the result."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from backtest.config.data import Data
from backtest.errors import DataError
from backtest.publishers import cache
from backtest.publishers.recognising import Recognised, pointing_to_history, recognise
from backtest.tables import FrameTable, Table, find, find_named, tables
from backtest.tables.sources import Origin
from backtest.tape.core import Tape
from backtest.tape.sealing import sealed
from backtest.workers import Workers, in_threads

APPLIED_LATER = cache.APPLIED_LATER


def read_files(data: Data, workers: Workers) -> Tape:
    """The tape of the files that `data.paths` names: from the cache, if their content is there."""
    found = find_named(data.paths)
    payments = find([data.payments] if data.payments else [])
    files = _without(found.files, payments)
    started = time.time()
    contents = _by_content(files)
    paid = list(map(cache.origin_of, payments))
    keys = [*sorted(contents), *(each.content for each in paid), cache.settings_of(data)]
    # A tape that passed over a table names it, so it serves only files with the same names.
    named = cache.entry(*keys, *sorted(f"{each.file.name} {key}" for key, each in contents.items()))
    dated_by_name = data.history is not None and data.history.period is None
    unnamed = named if dated_by_name else cache.entry(*keys)
    tape = cache.restore(unnamed) or cache.restore(named)
    if tape is None:
        loans = recognise(_tables_from(contents.values()), data)
        tape = read_tables(loans, workers)
        for origin in (*contents.values(), *paid):
            origin.check_unchanged()
        if not getattr(loans.publisher, "caches_each_file", False):
            workers.meanwhile(partial(cache.keep, tape, named if loans.passed_over else unnamed))
        workers.meanwhile(partial(cache.trim, started))
    passed_over = [_by_name(phrase, data.paths) for phrase in found.passed_over]
    return replace(tape, notes=(*tape.notes, *_note(passed_over)), read_with=data)


def read_frame(frame: pl.DataFrame, data: Data, workers: Workers) -> Tape:
    """The tape of a frame in a publisher's layout, or in the one that `data` maps."""
    return replace(read_tables(recognise(tables_of(frame), data), workers), read_with=data)


def read_offered(source: str | Path | pl.DataFrame, data: Data) -> Tape:
    """Loans on offer. Whatever the table says of their outcomes is not read."""
    loans = recognise(tables_of(source), data)
    if len(loans.tables) > 1:
        raise DataError(f"{source} holds {len(loans.tables)} tables of loans, where one is needed.")
    return sealed(loans.publisher.read_offered(loans.tables[0]))


def read_tables(loans: Recognised, workers: Workers) -> Tape:
    """The tape of one publisher's tables. Nothing is cached."""
    with pointing_to_history(loans.publisher, loans.tables):
        tape = sealed(loans.publisher.read(loans.tables, workers))
    return replace(tape, notes=(*tape.notes, *_note(loans.passed_over)))


def tables_of(source: str | Path | pl.DataFrame | Data) -> list[Table]:
    """The tables of a frame, at a path, or in a config's loan files."""
    if isinstance(source, pl.DataFrame):
        return [FrameTable("The frame", source.lazy())]
    if not isinstance(source, Data):
        return _tables_in(find([source]))
    files = _without(find(source.paths), find([source.payments] if source.payments else []))
    return _tables_in(origin.file for origin in _by_content(files).values())


def _by_content(files: list[Path]) -> dict[str, Origin]:
    """Copies of a file count once."""
    return {origin.content: origin for origin in in_threads(cache.origin_of, files)}


def _tables_from(origins: Iterable[Origin]) -> list[Table]:
    """The files' tables, each with the origin by which it is cached."""
    found = []
    for origin in origins:
        for at, table in enumerate(tables(origin.file)):
            table.origin = replace(origin, content=f"{origin.content} {at}")
            found.append(table)
    return found


def _tables_in(files: Iterable[Path]) -> list[Table]:
    return [table for file in files for table in tables(file)]


def _without(files: list[Path], payments: list[Path]) -> list[Path]:
    """The payments table may lie in the loans' folder."""
    return [file for file in files if not any(map(file.samefile, payments))] or files


def _by_name(phrase: str, paths: Sequence[str]) -> str:
    """A phrase that starts with a path, without the folders above those given: notes are shared."""
    for path in paths:
        for folder in Path(path).parents[:-1]:
            if phrase.startswith(str(folder)):
                return phrase.removeprefix(str(folder)).lstrip("/\\")
    return phrase


def _note(passed_over: list[str]) -> list[str]:
    return [f"Passed over: {'; '.join(passed_over)}."] if passed_over else []
