"""Streams a lender's monthly tables into pieces, and keeps the few rows that listings need."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from uuid import uuid4

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import Array, month_of
from backtest.publishers import cache
from backtest.publishers.monthly_cache import Parsed, fetch, keep
from backtest.publishers.servicing.mapping import Mapping, month_in_name
from backtest.publishers.servicing.streaming import ServicingRows, rows_of
from backtest.tables import Table, dates, notes
from backtest.tables.base import Details
from backtest.tables.cells import ROW, Cells
from backtest.tape.monthly import Groups, Piece, Roll, Shelved, grouped, id_runs
from backtest.tape.storing import Store

# Every row of the first loans, and of a sample of the others, is read in full.
WATCHED_LOANS = 1000
WATCHED_ONE_IN = 256
LOAN, MONTH = "#loan", "#month"


@dataclass(frozen=True)
class Read:
    """The monthly tables. In the cells, LOAN is a loan's number in `groups`."""

    groups: Groups[ServicingRows]
    first_rows: list[Cells]  # each loan's, with the listing columns as text
    watched: list[Cells]  # the same columns of all the rows of some loans
    currencies: dict[str, str]  # the signs that amounts carried


@dataclass(frozen=True)
class NewInFile:
    """What a table adds to those before it, besides its monthly rows."""

    loans: pl.DataFrame  # their `id`
    in_full: pl.DataFrame  # the listing columns of some rows
    currencies: dict[str, str]  # of all the tables so far
    decimal_comma: bool
    mark_in_doubt: bool


@dataclass(frozen=True)
class _Block:
    table: Table
    cells: Cells
    details: Details
    rows: ServicingRows


class Reader:
    """Reads tables one after another, numbering loans as they appear.

    So a table is cached as it was read after the earlier ones, and a later month adds only itself.
    """

    def __init__(self, mapping: Mapping, names: list[str], date_order: str | None) -> None:
        """`names` are the listing columns to take from the monthly rows."""
        self.mapping = mapping
        self.names = names
        self.date_order = date_order
        self.roll = Roll()
        self.store = Store()
        self.files: list[Shelved] = []
        self.kept: list[Cells] = []
        self.currencies: dict[str, str] = {}

    def read(self, tables: Sequence[Table]) -> Read:
        """Early months come first, so that few rows are taken for a loan's first and then not."""
        tables = sorted(tables, key=self._first_month)
        keys = self._cache_keys(tables)
        cached = len(list(takewhile(self._restored, zip(tables, keys, strict=True))))
        blocks = _one_ahead(self._blocks(tables[cached:]))
        with ThreadPoolExecutor(1) as aside:
            saving = []
            for table, own in groupby(blocks, key=lambda block: block.table):
                parsed = self._parsed(table, own)
                self._add(table, parsed)
                saving.append(aside.submit(keep, parsed, table, keys[tables.index(table)]))
            for each in saving:
                each.result()
        if not self.files:
            raise DataError(f"{tables[0].name} has a header but no rows.")
        groups = grouped(ServicingRows, self.files, self.roll.ids(), self.roll.counts, self.store)
        watched = [cells.filter(pl.Series(_watched(cells[LOAN].to_numpy()))) for cells in self.kept]
        return Read(groups, self._first_rows(groups), watched, self.currencies)

    def _cache_keys(self, tables: Sequence[Table]) -> list[list[str]]:
        """For each table: how it is read, and the tables up to it."""
        settings = cache.settings_of(self.mapping.data)
        so_far = [settings, repr(self.mapping.history), *self.names, str(self.date_order)]
        keys = []
        for table in tables:
            content = table.origin.content if table.origin else uuid4().hex
            so_far = [*so_far, content, str(self._first_month(table))]
            keys.append(so_far)
        return keys

    def _restored(self, wanted: tuple[Table, list[str]]) -> bool:
        table, keys = wanted
        parsed = fetch(NewInFile, table, keys, self.store)
        if parsed is None:
            return False
        self.roll.numbers(parsed.value.loans["id"])
        for piece in parsed.pieces:
            self.roll.count(piece.loans(), piece.column("month"))
        self.currencies = parsed.value.currencies
        self._add(table, parsed)
        return True

    def _add(self, table: Table, parsed: Parsed[NewInFile]) -> None:
        self.files.append(Shelved(table.name, parsed.pieces))
        cells = Cells(
            table.name,
            parsed.value.in_full,
            parsed.value.decimal_comma,
            self.mapping.header(table).spelled,
            parsed.value.currencies,
            parsed.value.mark_in_doubt,
        )
        self.kept.append(cells)

    def _first_rows(self, groups: Groups[ServicingRows]) -> list[Cells]:
        """Of a loan's rows for its first month, the first in the file that runs latest."""
        taken = np.zeros(len(self.roll), np.bool_)
        first_rows = dict(enumerate(self.kept))
        for at in np.argsort(-groups.sources.last_months, kind="stable"):
            cells = self.kept[at]
            loan = cells[LOAN].to_numpy()
            is_first = self.roll.is_earliest(loan, cells[MONTH].to_numpy()) & ~taken[loan]
            cells = cells.filter(pl.Series(is_first))
            first_rows[at] = cells.filter(cells[LOAN].is_first_distinct())
            taken[loan[is_first]] = True
        return list(first_rows.values())

    def _first_month(self, table: Table) -> int:
        period = self.mapping.history.period
        if period is None:
            return month_of(month_in_name(table.name))
        header = self.mapping.header(table)
        with suppress(IndexError, ValueError, DataError):
            text = table.head[header.first_row][header.names.index(period)]
            return month_of(dates.parse(text, self.date_order))
        return 0

    def _blocks(self, tables: Sequence[Table]) -> Iterator[_Block]:
        kinds = self.mapping.kinds
        numeric = {name: kind for name, kind in kinds.items() if kind.is_numeric()}
        for table in tables:
            first_row: notes.Row = {}
            for cells, details in table.blocks(self.mapping.header(table), kinds):
                if not first_row and len(cells.frame):
                    first_row = cells.frame.drop(numeric).row(0, named=True)
                frame = _without_totals(cells.frame, first_row, self.mapping.history.id)
                if len(frame):
                    cells = replace(cells, frame=frame, currencies=self.currencies)
                    cells = cells.with_numbers(numeric)
                    self.currencies = dict(cells.currencies)
                    yield _Block(
                        table, cells, details, rows_of(cells, self.mapping, self.date_order)
                    )

    def _parsed(self, table: Table, blocks: Iterable[_Block]) -> Parsed[NewInFile]:
        names = [name for name in self.names if name in self.mapping.header(table).names]
        known = len(self.roll)
        pieces = []
        kept = []
        for block in blocks:
            loan = self.roll.add(self._runs(block.cells), block.rows.month)
            pieces.append(Piece.of(block.rows, loan).kept_in(self.store))
            kept.append(self._in_full(block, loan, names))
            if sum(map(len, kept)) > 2 * len(self.roll) + len(loan):  # months run backwards
                kept = [self._still_wanted(pl.concat(kept, how="vertical_relaxed"))]
        new_loans = self.roll.ids(known).to_frame("id")
        in_full = pl.concat(kept, how="vertical_relaxed")
        cells = block.cells
        marks = cells.decimal_comma, cells.mark_in_doubt
        return Parsed(NewInFile(new_loans, in_full, dict(cells.currencies), *marks), pieces)

    def _runs(self, cells: Cells) -> pl.DataFrame:
        name = self.mapping.history.id
        runs = id_runs(cells[name])
        ids = Cells(cells.source, runs).ids("value")
        if ids.has_nulls():
            cells.refuse(cells.ids(name).is_null(), name, "Every row needs a loan id.")
        return runs.with_columns(value=ids)

    def _in_full(self, block: _Block, loan: Array, names: list[str]) -> pl.DataFrame:
        """The listing columns of the rows that are watched, or are their loans' earliest so far."""
        month = block.rows.month
        at = np.flatnonzero(self._wanted(loan, month))
        rows = block.rows.line[at]
        frame = pl.DataFrame({ROW: rows, LOAN: loan[at], MONTH: month[at]})
        return frame.hstack(block.details(rows, names)) if names else frame

    def _wanted(self, loan: Array, month: Array) -> Array:
        wanted: Array = self.roll.is_earliest(loan, month) | _watched(loan)
        return wanted

    def _still_wanted(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.filter(self._wanted(frame[LOAN].to_numpy(), frame[MONTH].to_numpy()))


def _one_ahead(blocks: Iterator[_Block]) -> Iterator[_Block]:
    """Each block is parsed while the one before it is used."""
    with ThreadPoolExecutor(1) as aside:
        coming = aside.submit(next, blocks, None)
        while block := coming.result():
            coming = aside.submit(next, blocks, None)
            yield block


def _watched(loan: Array) -> Array:
    watched: Array = (loan < WATCHED_LOANS) | (loan % WATCHED_ONE_IN == 0)
    return watched


def _without_totals(frame: pl.DataFrame, first_row: notes.Row, id_name: str) -> pl.DataFrame:
    frame = notes.without_labelled_totals(frame, first_row)
    return notes.without_bare_totals(frame) if frame[id_name].has_nulls() else frame
