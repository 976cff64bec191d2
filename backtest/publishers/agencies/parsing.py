"""Parses each of an agency's files by itself, or takes it from the cache, and numbers the loans."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import Array
from backtest.publishers import monthly_cache
from backtest.publishers.agencies.agency import Agency
from backtest.publishers.agencies.files import File, ids_in
from backtest.publishers.agencies.listings import MONTH, listing_rows
from backtest.publishers.agencies.performance import (
    MONTHLY,
    MortgageRows,
    listing_fields,
    rows_of,
)
from backtest.publishers.monthly_cache import Parsed
from backtest.tables.base import Details
from backtest.tables.cells import ROW, Cells
from backtest.tape.monthly import Groups, Piece, Roll, Shelved, grouped, id_runs
from backtest.tape.storing import Store
from backtest.workers import Workers, in_threads, in_turn

LOAN, RATE = "#loan", "#rate"
AS_TEXT = ("id", "amount")  # listing fields that may differ for every loan


@dataclass(frozen=True)
class FileLoans:
    """All that is kept of a file besides its monthly rows. A frame that it lacks is empty."""

    loans: pl.DataFrame  # by their numbers in the file: `loan_id`, `rows`, and the first month's
    listed: pl.DataFrame  # the cells of its listings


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
    listed = [_cells(file, own.value.listed) for file, own in parsed if len(own.value.listed)]
    monthly = [(file, own) for file, own in parsed if own.pieces]
    if not monthly:
        raise DataError(f"{files[0].table.name} has no monthly rows.")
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
    """A cluster's workers need no cache of ours: they send their rows here."""
    keys = [agency.name]
    found = in_threads(lambda file: monthly_cache.fetch(FileLoans, file.table, keys, store), files)
    done = {id(file): own for file, own in zip(files, found, strict=True) if own}
    missing = [file for file in files if id(file) not in done]
    remote = workers is not None and workers.remote
    work = partial(parse, agency, None if remote else store)
    results = (
        workers.each(work, missing, "Reading")
        if workers
        else zip(missing, map(work, missing), strict=True)
    )
    for file, own in results:
        if remote:
            own.pieces[:] = [piece.kept_in(store) for piece in own.pieces]
        monthly_cache.keep(own, file.table, keys)
        done[id(file)] = own
    return [done[id(file)] for file in files]


def parse(agency: Agency, store: Store | None, file: File) -> Parsed[FileLoans]:
    """Read a file, refusing any cell of its months that cannot be read."""
    if not file.kind.has_months:
        return Parsed(FileLoans(pl.DataFrame(), _compact(listing_rows(agency, file).frame)), [])
    stream = _Stream(agency, file, store)
    # Each block is parsed while the one before it is added.
    pieces = in_turn(stream.add, file.table.blocks(file.header, MONTHLY), threads=1)
    kept = list(filter(None, pieces))
    return Parsed(stream.loans() if kept else FileLoans(pl.DataFrame(), pl.DataFrame()), kept)


class _Stream:
    """Takes a file's blocks in order. Only a loan's earliest row so far is read in full."""

    def __init__(self, agency: Agency, file: File, store: Store | None) -> None:
        self.agency = agency
        self.file = file
        self.store = store
        self.roll = Roll()
        self.first_rows: list[pl.DataFrame] = []

    def add(self, block: tuple[Cells, Details]) -> Piece | None:
        cells, details = block
        if cells.frame.is_empty():
            return None
        rows = rows_of(self.agency, self.file, cells, details)
        loan = self.roll.add(id_runs(cells["id"]), rows.month)
        at = np.flatnonzero(self.roll.is_earliest(loan, rows.month))
        first = pl.DataFrame(
            {ROW: rows.line[at], LOAN: loan[at], MONTH: rows.month[at], RATE: rows.rate[at]}
        )
        if self.file.kind.has_listings:
            listed = details(rows.line[at], listing_fields(self.agency, self.file))
            first = first.hstack(_compact(listed))
        self.first_rows.append(first)
        if sum(map(len, self.first_rows)) > 2 * len(self.roll):  # months run backwards
            self.first_rows = [self._earliest()]
        return Piece.of(rows, loan).kept_in(self.store)

    def _earliest(self) -> pl.DataFrame:
        rows = pl.concat(self.first_rows, rechunk=True)
        return rows.filter(self.roll.is_earliest(rows[LOAN].to_numpy(), rows[MONTH].to_numpy()))

    def loans(self) -> FileLoans:
        first = self._earliest()
        ids = ids_in(Cells(self.file.table.name, self.roll.ids().to_frame("id")))
        first = first.with_columns(id=ids.gather(first[LOAN]))
        _cells(self.file, first).refuse(first["id"].is_null(), "id", "Every row needs a loan id.")
        first_rate = np.empty(len(ids), np.int16)
        first_rate[first[LOAN].to_numpy()] = first[RATE].to_numpy()
        loans = {
            "loan_id": ids,
            "rows": self.roll.counts,
            "first_month": self.roll.earliest,
            "first_rate": first_rate,
        }
        listed = first.drop(LOAN, RATE) if self.file.kind.has_listings else pl.DataFrame()
        return FileLoans(pl.DataFrame(loans), listed)


def _compact(cells: pl.DataFrame) -> pl.DataFrame:
    """A category takes a quarter of the room of a text."""
    return cells.with_columns(pl.selectors.string().exclude(AS_TEXT).cast(pl.Categorical))


def _cells(file: File, frame: pl.DataFrame) -> Cells:
    table = file.table
    return Cells(table.name, frame, table.decimal_comma, mark_in_doubt=table.mark_in_doubt)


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
