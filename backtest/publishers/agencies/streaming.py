"""Streams one of an agency's files into pieces, and keeps the few rows that listings need."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.publishers.agencies.agency import Agency
from backtest.publishers.agencies.files import File, ids_in
from backtest.publishers.agencies.listings import MONTH, listing_rows
from backtest.publishers.agencies.performance import (
    MONTHLY,
    listing_fields,
    rows_of,
)
from backtest.publishers.monthly_cache import Parsed
from backtest.tables.base import Details
from backtest.tables.cells import ROW, Cells
from backtest.tape.monthly import Piece, Roll, id_runs
from backtest.tape.storing import Store
from backtest.workers import in_turn

LOAN, RATE = "#loan", "#rate"
AS_TEXT = ("id", "amount")  # listing fields that may differ for every loan


@dataclass(frozen=True)
class FileLoans:
    """All that is kept of a file besides its monthly rows. A frame that it lacks is empty."""

    loans: pl.DataFrame  # by their numbers in the file: `loan_id`, `rows`, and the first month's
    listed: pl.DataFrame  # the cells of its listings
    decimal_comma: bool = False
    mark_in_doubt: bool = False

    def cells(self, source: str) -> Cells:
        """The listings, under the name that the file now has."""
        return Cells(source, self.listed, self.decimal_comma, mark_in_doubt=self.mark_in_doubt)


def parse(agency: Agency, store: Store | None, file: File) -> Parsed[FileLoans]:
    """Read a file, refusing any cell of its months that cannot be read."""
    if not file.kind.has_months:
        cells = listing_rows(agency, file)
        listed = _compact(cells.frame)
        return Parsed(
            FileLoans(pl.DataFrame(), listed, cells.decimal_comma, cells.mark_in_doubt), []
        )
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
        self.marks = (False, False)  # the cells' `decimal_comma` and `mark_in_doubt`

    def add(self, block: tuple[Cells, Details]) -> Piece | None:
        cells, details = block
        if cells.frame.is_empty():
            return None
        self.marks = cells.decimal_comma, cells.mark_in_doubt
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
        source = self.file.table.name
        ids = ids_in(Cells(source, self.roll.ids().to_frame("id")))
        first = first.with_columns(id=ids.gather(first[LOAN]))
        Cells(source, first).refuse(first["id"].is_null(), "id", "Every row needs a loan id.")
        first_rate = np.empty(len(ids), np.int16)
        first_rate[first[LOAN].to_numpy()] = first[RATE].to_numpy()
        loans = {
            "loan_id": ids,
            "rows": self.roll.counts,
            "first_month": self.roll.earliest,
            "first_rate": first_rate,
        }
        listed = first.drop(LOAN, RATE) if self.file.kind.has_listings else pl.DataFrame()
        return FileLoans(pl.DataFrame(loans), listed, *self.marks)


def _compact(cells: pl.DataFrame) -> pl.DataFrame:
    """A category takes a quarter of the room of a text."""
    return cells.with_columns(pl.selectors.string().exclude(AS_TEXT).cast(pl.Categorical))
