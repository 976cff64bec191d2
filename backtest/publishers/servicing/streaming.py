"""Streams a lender's monthly tables into compact rows, and keeps the few that listings need."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from typing import ClassVar
from uuid import uuid4

import numpy as np
import polars as pl

from backtest.config.data import Data
from backtest.errors import DataError
from backtest.months import Array, month_of, months_of
from backtest.publishers import sql_columns
from backtest.publishers.mapped_statuses import statuses_of
from backtest.publishers.monthly_cache import Parsed, fetch, keep
from backtest.publishers.servicing.mapping import AMOUNTS, BALANCES, Mapping, month_in_name
from backtest.tables import Table, dates, notes
from backtest.tables.base import Details
from backtest.tables.cells import ROW, Cells
from backtest.tape.monthly import Groups, Piece, Roll, Rows, Shelved, grouped, id_runs
from backtest.tape.storing import Store
from backtest.tape.totals import MAX_DOLLARS

BLANK = np.iinfo(np.int32).min  # an empty cell, where that is not the same as 0
NARROW_CENTS = 2**28  # amounts below this are kept in 32 bits, with room for their sums
UNKNOWN_DAYS = -1
MOST_DAYS_LATE = 30_000
# Every row of the first loans, and of a sample of the others, is read in full.
WATCHED_LOANS = 1000
WATCHED_ONE_IN = 256
LOAN, MONTH = "#loan", "#month"


@dataclass(frozen=True)
class ServicingRows(Rows):
    """Amounts are cents, as the file has them. A field is None where it is not mapped."""

    opening_balance: Array | None = None
    closing_balance: Array | None = None
    paid: Array | None = None
    principal_paid: Array | None = None
    charged_off: Array | None = None
    recoveries: Array | None = None
    days_late: Array | None = None
    status: Array | None = None
    late: Array | None = None  # the Late that the status word means
    day: Array | None = None  # of the period's date, where no balance would tell two rows apart

    WORDS: ClassVar = {
        "closing_balance": "closing balances",
        "opening_balance": "opening balances",
        "paid": "payments",
        "principal_paid": "amounts of principal",
        "charged_off": "charge-offs",
        "recoveries": "recoveries",
        "days_late": "counts of days late",
        "status": "statuses",
        "late": "statuses",
        "day": "rows",
    }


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
        settings = self.mapping.data.model_dump_json(exclude={"paths"})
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
            table.decimal_comma,
            self.mapping.header(table).spelled,
            parsed.value.currencies,
            table.mark_in_doubt,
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
                    yield _Block(table, cells, details, self._rows(cells))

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
        return Parsed(NewInFile(new_loans, in_full, dict(block.cells.currencies)), pieces)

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

    def _rows(self, cells: Cells) -> ServicingRows:
        history = self.mapping.history
        period = periods(cells, history.period, self.date_order)
        cells.refuse(period.is_null(), history.period, "Every row needs its month.")
        fields = {}
        for key in BALANCES:
            if name := getattr(history, key):
                fields[key] = _cents(cells, name, cells[name], BLANK)
        if not fields:
            fields["day"] = period.dt.day().to_numpy()
        for key in AMOUNTS:
            if names := getattr(history, key):
                blank = BLANK if key in history.running_totals else 0
                fields[key] = _cents(cells, names[0].removeprefix("-"), _sum(cells, names), blank)
        if history.days_late:
            days = cells[history.days_late]
            cells.refuse(days > MOST_DAYS_LATE, history.days_late, "No loan is that late.")
            fields["days_late"] = days.clip(0).fill_null(UNKNOWN_DAYS).cast(pl.Int16).to_numpy()
        if history.status:
            fields["status"], fields["late"] = statuses(cells, history.status, self.mapping.data)
        month = months_of(period).astype(np.int16)
        return ServicingRows(month, cells[ROW].to_numpy().astype(np.uint32), **fields)


def periods(cells: Cells, name: str | None, date_order: str | None) -> pl.Series:
    """Each row's period: from its column, or else from its file's name."""
    if name is None:
        return pl.repeat(month_in_name(cells.source), len(cells.frame), eager=True)
    return cells.each(name, lambda text: dates.parse(text, date_order), pl.Date)


def statuses(cells: Cells, name: str, data: Data) -> Array:
    """Two rows: each row's status, which is open if it is empty, and the Late that it means."""
    labelled = replace(cells, frame=cells.frame.with_columns(cells.labels(name)))
    words = statuses_of(labelled, name, sql_columns.statuses(data, name), offered=True)
    return np.ascontiguousarray(words)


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


def _sum(cells: Cells, names: tuple[str, ...]) -> pl.Series:
    """Null only where every one of the columns is empty."""
    parts = [-cells[name[1:]] if name.startswith("-") else cells[name] for name in names]
    if len(parts) == 1:
        return parts[0]
    return pl.select(pl.when(pl.coalesce(parts).is_not_null()).then(cells.total(names))).to_series()


def _cents(cells: Cells, name: str, dollars: pl.Series, blank: int) -> Array:
    cents = dollars.fill_null(0).to_numpy() * 100
    largest = max(cents.max(), -cents.min())
    if largest > MAX_DOLLARS * 100:
        cells.refuse(dollars.abs() > MAX_DOLLARS, name, "That is too large for a loan.")
    whole: Array = np.rint(cents, out=cents).astype(
        np.int32 if largest < NARROW_CENTS else np.int64
    )
    if blank and dollars.has_nulls():
        whole[dollars.is_null().to_numpy()] = blank
    return whole
