"""The reading that is the same for every layout with one row for each loan."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import polars as pl

from backtest import memory
from backtest.config.data import Data
from backtest.publishers import cache, payments
from backtest.tables import Table, dates
from backtest.tables.base import Header
from backtest.tables.cells import Cells
from backtest.tables.narrowing import widened
from backtest.tape import checks, snapshots
from backtest.tape.accounts import Accounts
from backtest.tape.core import Tape
from backtest.tape.merging import merge, packed
from backtest.tape.ordering import with_each_column
from backtest.tape.part import Part
from backtest.tape.rebuilding import from_totals
from backtest.tape.sealing import HEAD_START
from backtest.workers import Workers


@dataclass(frozen=True)
class RowForEachLoan(ABC):
    """A Publisher, given how to read one table's rows. All else is judged on the merged loans."""

    data: Data
    name: ClassVar[str]

    @property
    def caches_each_file(self) -> bool:
        """A table of payments costs more than the loans do, so then the whole tape is kept."""
        return not self.data.payments

    @property
    @abstractmethod
    def date_columns(self) -> Sequence[str | None]:
        """The issue date's column, and then those of the loan's later dates."""

    @abstractmethod
    def header(self, table: Table) -> Header:
        """The table's header, as this layout names its columns."""

    @abstractmethod
    def part(self, table: Table, offered: bool = False) -> Part:
        """One table's loans. Those that are `offered` need no outcome columns, and are all open."""

    def finish(self, tape: Tape) -> Tape:
        """Whatever the layout can do only once it has all the loans."""
        return tape

    def read(self, tables: Sequence[Table], workers: Workers) -> Tape:
        """Merge the tables' rows, date them, check that they add up, and rebuild their cash."""
        return self.finish(_widened(self._checked(merge(self._parts(tables, workers)))))

    def read_offered(self, table: Table) -> Tape:
        """Loans on offer. Whatever the table says of their outcomes is not read."""
        loans = merge([self.part(table, offered=True)])
        return self.finish(_widened(unchecked_tape(loans, Data())))

    def dates(self, cells: Cells) -> list[pl.Series]:
        """The issue date, and the loan's later dates."""
        return cells.dates(self.date_columns, self.data.date_order)

    def _checked(self, loans: Part) -> Tape:
        if not self.data.payments or loans.layout.lacks:
            tape = self._tape(loans)
            hashes = [column for column in loans.facts if column.name in HEAD_START]
            return replace(tape, outcomes=tape.outcomes.hstack(hashes))
        records = payments.records_of(unchecked_tape(loans, self.data), self.data)
        if not loans.facts["paid"].count():
            loans = payments.with_totals(loans, records)
        return payments.with_payments(self._tape(loans), records, self.data)

    def _tape(self, loans: Part) -> Tape:
        accounts = Accounts(loans)
        seen = snapshots.find(accounts, self.data.snapshot)
        if loans.layout.lacks or not loans.layout.has_outcomes:
            return from_totals(accounts, seen)
        with ThreadPoolExecutor(1) as aside:  # the cash is rebuilt while it is checked
            rebuilt = aside.submit(from_totals, accounts, seen)
            notes = checks.check(accounts, seen, timing_is_real=bool(self.data.payments))
        tape = rebuilt.result()
        return replace(tape, notes=(*tape.notes, *notes))

    def _parts(self, tables: Sequence[Table], workers: Workers) -> list[Part]:
        """A file that does not show its order of day and month takes that of all the files."""
        try:
            read = partial(self._packed_part, None if workers.remote else workers.meanwhile)
            done = {id(table): part for table, part in workers.each(read, tables, "Reading")}
        except dates.DateOrderError:
            order = self.date_order_in(tables) if len(tables) > 1 else None
            if order is None:
                raise
            told = replace(self, data=self.data.model_copy(update={"date_order": order}))
            return told._parts(tables, workers)
        return [done.pop(id(table)) for table in tables]

    @property
    def _keys(self) -> tuple[str, str]:
        return self.name, cache.settings_of(self.data)

    def has_read(self, table: Table) -> bool:
        """Whether the table's loans are in the cache, which tells without opening it."""
        return cache.has(Part, table, *self._keys)

    def _packed_part(self, later: cache.Later | None, table: Table) -> Part:
        def unnamed() -> Part:
            part = self.part(table)
            part.facts.drop_in_place("source")
            memory.release(len(part))
            return packed(part)

        if self.caches_each_file:
            part = cache.remembered(Part, unnamed, table, *self._keys, later=later)
        else:
            part = unnamed()
        source = pl.repeat(table.name, len(part), dtype=pl.Categorical, eager=True)
        return replace(part, facts=part.facts.with_columns(source=source))

    def date_order_in(self, tables: Sequence[Table]) -> str | None:
        """The order of day and month that these tables show together."""
        kinds = dict.fromkeys(filter(None, self.date_columns), pl.Categorical)
        texts = set()
        for table in tables:
            texts.update(table.read(self.header(table), kinds).date_texts(self.date_columns))
        return dates.order_of(texts)


def _widened(tape: Tape) -> Tape:
    """This comes last, so that the listings take the memory that the checks have done with."""
    memory.release(len(tape))
    return replace(tape, listings=with_each_column(tape.listings, widened))


def unchecked_tape(loans: Part, data: Data) -> Tape:
    """Merged loans as a tape, with no check of their cash."""
    accounts = Accounts(loans)
    return from_totals(accounts, snapshots.find(accounts, data.snapshot))
