"""Parses each of an agency's files by itself, or takes it from the cache, and numbers the loans."""

from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from backtest import memory
from backtest.errors import DataError
from backtest.months import Array
from backtest.publishers import monthly_cache
from backtest.publishers.agencies.agency import Agency
from backtest.publishers.agencies.files import File
from backtest.publishers.agencies.performance import (
    MortgageRows,
)
from backtest.publishers.agencies.streaming import FileLoans, parse
from backtest.publishers.helpers import Seats
from backtest.publishers.monthly_cache import Parsed
from backtest.tables.cells import Cells
from backtest.tape.monthly import Groups, Roll, Shelved, grouped
from backtest.tape.storing import Store
from backtest.workers import Workers, alone, cores, in_threads

BYTES_FOR_A_HELPER = 400_000_000  # take about as long to parse as a process takes to start
MOST_OF_A_CORES_SHARE = 1.25


@dataclass(frozen=True)
class Read:
    """All the files together."""

    groups: Groups[MortgageRows]
    loans: pl.DataFrame  # each one's `loan_id`, `first_month` and `first_rate`
    family: Array  # for each loan, a number that it shares with all those of linked files
    listed: list[Cells]


def read(agency: Agency, files: list[File], workers: Workers | None) -> Read:
    """`workers` share out the files that are not in the cache."""
    halves = [file for file in files if file.kind.has_listings != file.kind.has_months]
    if len({file.kind.has_listings for file in halves}) == 1:
        raise DataError(
            f"{halves[0].table.name} is half of a {agency.name} pair. "
            f"Give the {agency.listings_file} and performance files together."
        )
    store = Store()
    parsed = list(zip(files, _each_parsed(agency, files, workers, store), strict=True))
    listed = [own.value.cells(file.table.name) for file, own in parsed if len(own.value.listed)]
    monthly = [(file, own) for file, own in parsed if own.pieces]
    if not monthly:
        raise DataError(f"{files[0].table.name} has no monthly rows.")
    memory.release(sum(len(own.value.loans) for _, own in monthly))
    roll = Roll()
    shelved = []
    holdings = []
    for file, own in monthly:
        numbers = roll.numbers(own.value.loans["loan_id"])
        shelved.append(Shelved(file.table.name, own.pieces, numbers))
        holdings.append(own.value.loans.with_columns(loan=numbers, runs_to=shelved[-1].last_month))
    loans = _each_once(pl.concat(holdings, rechunk=True))
    family = _families([np.asarray(file.numbers) for file in shelved], len(loans))
    groups = grouped(MortgageRows, shelved, loans["loan_id"], loans["rows"].to_numpy(), store)
    return Read(groups, loans.select("loan_id", "first_month", "first_rate"), family, listed)


def _each_parsed(
    agency: Agency, files: list[File], workers: Workers | None, store: Store
) -> list[Parsed[FileLoans]]:
    found = in_threads(partial(_cached, agency, store), files)
    done = {id(file): own for file, own in zip(files, found, strict=True) if own}
    missing = sorted((file for file in files if id(file) not in done), key=_size, reverse=True)
    if workers is None:
        done |= {id(file): _parse_and_cache(agency, store, file) for file in missing}
    else:
        share_out = _on_cluster if workers.remote else _here
        done |= {id(file): own for file, own in share_out(agency, missing, workers, store)}
    return [done[id(file)] for file in files]


def _on_cluster(
    agency: Agency, files: list[File], workers: Workers, store: Store
) -> Iterator[tuple[File, Parsed[FileLoans]]]:
    """The workers send each file's rows back, and they are stored here as they come."""
    for file, parsed in workers.each(partial(parse, agency, None), files, "Reading"):
        parsed.pieces[:] = [piece.kept_in(store) for piece in parsed.pieces]
        monthly_cache.keep(parsed, file.table, [agency.name])
        yield file, parsed


def _here(
    agency: Agency, files: list[File], workers: Workers, store: Store
) -> Iterator[tuple[File, Parsed[FileLoans]]]:
    """Threads spend a third of their time handing over the interpreter, so a large load has help.

    A file keeps to one thread, unless it is so large that the others cannot fill the cores.
    """
    total = sum(map(_size, files))
    small = MOST_OF_A_CORES_SHARE * total / cores()
    seats = Seats(cores(), min(cores() - 1, total // BYTES_FOR_A_HELPER))

    def work(file: File) -> Parsed[FileLoans]:
        is_small = _size(file) < small
        with seats.taken() as helper:
            if helper:
                helper.attempt(partial(_parse_and_cache, agency, None, file, is_small))
                if parsed := _cached(agency, store, file):
                    return parsed
            return _parse_and_cache(agency, store, file, is_small)

    with closing(seats):
        yield from workers.each(work, files, "Reading")


def _size(file: File) -> int:
    return file.table.origin.size if file.table.origin else 0


def _cached(agency: Agency, store: Store, file: File) -> Parsed[FileLoans] | None:
    return monthly_cache.fetch(FileLoans, file.table, [agency.name], store)


def _parse_and_cache(
    agency: Agency, store: Store | None, file: File, in_one_thread: bool = False
) -> Parsed[FileLoans]:
    with alone() if in_one_thread else nullcontext():
        parsed = parse(agency, store or Store(), file)
        monthly_cache.keep(parsed, file.table, [agency.name])
    return parsed


def _each_once(holdings: pl.DataFrame) -> pl.DataFrame:
    """Each `loan`'s first month, as the file that runs latest has it, and its `rows` in all."""
    loan = holdings["loan"].to_numpy()
    if loan.max() + 1 == len(loan):
        return holdings.sort("loan")
    rows = np.bincount(loan, holdings["rows"].to_numpy()).astype(np.int64)
    best_first = holdings.sort("loan", "first_month", -pl.col("runs_to"), maintain_order=True)
    return best_first.filter(pl.col("loan").is_first_distinct()).with_columns(rows=rows)


def _families(holdings: list[Array], loans: int) -> Array:
    """Files are linked if they share a loan. `holdings` are the loans of each."""
    first_file = np.empty(loans, np.int32)
    for file, own in reversed(list(enumerate(holdings))):
        first_file[own] = file
    family = np.arange(len(holdings))
    for file, own in enumerate(holdings):
        linked = family[np.flatnonzero(np.bincount(first_file[own]))]
        family[np.isin(family, linked)] = family[file]
    of_loans: Array = family[first_file]
    return of_loans
